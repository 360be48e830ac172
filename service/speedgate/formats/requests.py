"""Read what a caller asks for. A request can hold no code and no path."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, field_validator

from speedgate.formats.policy import Name, Threshold
from speedgate.formats.problems import Strict
from speedgate.model import DEFAULT_BRANCH, DEFAULT_POOL, Direction, Preset, Refused, Request, Run


def check_pool(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise Refused(
            "a pool's name is up to 64 letters, digits, dots, dashes and underscores", "pool"
        )
    return name


def check_key(key: str | None) -> str | None:
    if key and not re.fullmatch(r"[!-~]([ -~]{0,248}[!-~])?", key):
        raise Refused(
            "an idempotency key is up to 250 printable ASCII characters", "Idempotency-Key"
        )
    return key or None


def _check_ref(ref: str) -> str:
    if ref.startswith("-") or re.search(r"[\s:]|\.\.|@\{", ref):
        raise ValueError("give a branch, a tag or a commit id")
    return ref


Ref = Annotated[Name, AfterValidator(_check_ref)]


class Submission(Strict):
    """What to measure. With a repository, its head is measured against its base."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"suites": ["symbolic"]}]})

    suites: list[Name] = Field(default=[], max_length=100)
    preset: Preset = Preset.QUICK
    filter: Name | None = Field(default=None, description="Only cases whose id contains this text")
    profile: bool = Field(default=False, description="Record where each variant's time goes")
    memory: bool = Field(default=False, description="Measure each case's peak memory too")
    pool: str = DEFAULT_POOL
    repository: Name | None = Field(default=None, description="As registered on a worker")
    head: Ref | None = None
    base: Ref | None = Field(default=None, description="Resolves to the merge base. Default: main")
    threshold: Threshold | None = Field(
        default=None, description="What to sample for. Default: the repository's policy"
    )

    def request(self) -> Request:
        plain = Request(
            suites=tuple(self.suites),
            preset=self.preset,
            filter=self.filter,
            profile=self.profile,
            memory=self.memory,
            pool=check_pool(self.pool),
        )
        if self.repository is not None:
            if self.head is None:
                raise Refused("name the branch or commit of the repository to measure", "head")
            return replace(
                plain,
                paired=True,
                repository=self.repository,
                threshold=self.threshold,
                head_ref=self.head,
                base_ref=self.base or DEFAULT_BRANCH,
            )
        for name in ("head", "base", "threshold"):
            if getattr(self, name) is not None:
                raise Refused("it applies to a comparison: name a repository too", name)
        if not self.suites:
            raise Refused("name at least 1 suite; GET /api/v1/suites lists them", "suites")
        return plain


class Inquiry(Strict):
    """Which profiles to set side by side."""

    case: str | None = Field(default=None, description="A case's id, or text that ids contain")
    baseline: str | None = Field(
        default=None, description="Default: a paired run's `(base)`, or else every baseline"
    )
    against: int | None = Field(default=None, ge=1, description="Another run, to compare with")

    @field_validator("case", "baseline", "against", mode="before")
    @classmethod
    def _blank_is_unset(cls, value: Any) -> Any:
        return None if value == "" else value


PLACE = {"branch", "commit", "base", "date", "testbed"}
"""The labels that say where a run stands."""


class Labels(Strict):
    """What the caller knows better than an imported file does."""

    branch: Name | None = None
    commit: Name | None = None
    base: Name | None = None
    date: datetime | None = Field(
        default=None, description="ISO 8601; in UTC unless it names a zone"
    )
    testbed: Name | None = None
    suite: Name | None = None
    unit: Name | None = Field(default=None, description="For values that have none")
    direction: Direction | None = Field(
        default=None, description="What is better, for metrics that are no times and do not say"
    )
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="A table's decimal mark"
    )
    date_order: Literal["dmy", "mdy"] | None = Field(
        default=None, description="Whether a table's dates have the day or the month first"
    )

    @field_validator("*", mode="before")
    @classmethod
    def _empty_is_unset(cls, value: Any) -> Any:
        return value or None

    @field_validator("date")
    @classmethod
    def _zoned(cls, date: datetime | None) -> datetime | None:
        if date and not 1 < date.year < 9999:
            raise ValueError("the year is out of range")
        return date.replace(tzinfo=UTC) if date and not date.tzinfo else date

    def applied(self, run: Run) -> Run:
        """For speedgate's own runs, which leave nothing to assume."""
        if self.suite:
            raise Refused("--suite is for other tools' files: speedgate's runs keep their suites")
        given = self.model_dump(include=PLACE, exclude_none=True)
        if self.base not in (None, run.base):
            given["base_date"] = None
        return replace(run, **given)
