"""Read what a caller asks for. A request can hold no code and no path."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from pydantic import Field, field_validator

from speedgate.formats.policy import Name
from speedgate.formats.problems import Strict
from speedgate.model import DEFAULT_POOL, Preset, Refused, Request, Run


def check_pool(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise Refused(
            "a pool's name is up to 64 letters, digits, dots, dashes and underscores", "pool"
        )
    return name


class Submission(Strict):
    """What to measure."""

    suites: list[Name] = Field(min_length=1, max_length=100, examples=[["symbolic"]])
    preset: Preset = Preset.QUICK
    filter: Name | None = Field(
        default=None, description="Only cases whose id contains this text", examples=[None]
    )
    pool: str = DEFAULT_POOL

    def request(self) -> Request:
        check_pool(self.pool)
        return Request(suites=tuple(self.suites), **self.model_dump(exclude={"suites"}))


class Labels(Strict):
    """What the caller knows better than an imported file does."""

    branch: Name | None = None
    commit: Name | None = None
    base: Name | None = None
    date: datetime | None = Field(
        default=None, description="ISO 8601; in UTC unless it names a zone"
    )
    testbed: Name | None = None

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
        given = self.model_dump(exclude_none=True)
        if self.base not in (None, run.base):
            given["base_date"] = None
        return replace(run, **given)
