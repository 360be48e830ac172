"""What requests about runs may hold. None can contain code or a path."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from speedgate.model import (
    DEFAULT_BRANCH,
    DEFAULT_POOL,
    Direction,
    Preset,
    Quantity,
    Refused,
    Request,
    Result,
    Run,
    RunStatus,
    Standing,
    Status,
)
from speedgate.model.metrics import METRIC_NAMES, metric_named
from speedgate.model.runs import MAX_THREADS
from speedgate.model.validation import Name, Strict, Threshold, blank_is_unset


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


@dataclass(frozen=True)
class CommitRange:
    """The first-parent commits after `first`, up to `last`."""

    first: str
    last: str
    steps: int | None = None
    """Only so many of them, evenly spaced."""

    @classmethod
    def parse(cls, text: str, steps: int | None = None) -> "CommitRange":
        """Read A..B. As in git, a missing B is HEAD."""
        first, dots, last = text.partition("..")
        try:
            if not (first and dots) or last.startswith("."):
                raise ValueError
            return cls(_check_ref(first), _check_ref(last or "HEAD"), steps)
        except ValueError:
            raise Refused(f"write a range such as v1.0..main, not {text!r}", "commits") from None

    def put_in(self, request: Request) -> Request:
        """A queued request holds the ends as its two refs, and `steps` as a command's option."""
        options = () if self.steps is None else ("--steps", str(self.steps))
        return replace(request, base_ref=self.first, head_ref=self.last, options=options)

    @classmethod
    def held_by(cls, request: Request) -> "CommitRange | None":
        """The inverse of `put_in`."""
        match request.base_ref, request.head_ref, request.options:
            case str(first), str(last), ("--steps", steps):
                return cls(first, last, int(steps))
            case str(first), str(last), () if not request.paired:
                return cls(first, last)
        return None


def _thread_counts(given: Any) -> Any:
    """A form and the command line write 1,2."""
    if not isinstance(given, str):
        return given
    counts = given.replace(",", " ").split()
    if not all(re.fullmatch("[0-9]{1,9}", n) and 1 <= int(n) <= MAX_THREADS for n in counts):
        raise ValueError(f"give whole numbers from 1 to {MAX_THREADS}, as in 1,2")
    return counts


def _values(given: Any) -> Any:
    """One value may stand for a list. The suite reads each as text, as it does --set."""
    values = given if isinstance(given, list | tuple) else [given]
    return [str(each) if isinstance(each, int | float | None) else each for each in values]


Ref = Annotated[Name, AfterValidator(_check_ref)]
MetricNames = Annotated[
    tuple[Annotated[Name, AfterValidator(metric_named)], ...], Field(max_length=20)
]
ThreadCounts = Annotated[
    tuple[Annotated[int, Field(ge=1, le=MAX_THREADS)], ...],
    Field(max_length=20),
    BeforeValidator(_thread_counts),
]
ParameterValues = Annotated[
    tuple[Name, ...], Field(min_length=1, max_length=100), BeforeValidator(_values)
]


class Submission(Strict):
    """What to measure. With a repository, its head is measured against its base."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"suites": ["symbolic"]}]})

    suites: list[Name] = Field(default=[], max_length=100)
    preset: Preset = Preset.QUICK
    filter: Name | None = Field(default=None, description="Only cases whose id contains this text")
    profile: bool = Field(default=False, description="Record where each variant's time goes")
    metrics: MetricNames = Field(
        default=(), description=f"Any of {', '.join(METRIC_NAMES)}. Default: time"
    )
    threads: ThreadCounts = Field(
        default=(), description="Measure each case at these thread counts"
    )
    set: dict[Name, ParameterValues] = Field(
        default={}, max_length=20, description="Values that replace those of the suites' parameters"
    )
    python: Name | None = Field(default=None, description="An interpreter that a worker registered")
    base_python: Name | None = Field(
        default=None, description="Another, to measure `python` against, interleaved"
    )
    budget: float | None = Field(
        default=None, gt=0, le=3600, description="The seconds for each suite of a comparison"
    )
    memory: bool = Field(default=False, description="The same as the metric peak_memory")
    pool: str = DEFAULT_POOL
    repository: Name | None = Field(default=None, description="As registered on a worker")
    head: Ref | None = None
    base: Ref | None = Field(default=None, description="Resolves to the merge base. Default: main")
    commits: Name | None = Field(
        default=None, description="A..B: measure each of these commits, not head against base"
    )
    steps: int | None = Field(default=None, ge=1, description="Only so many of `commits`")
    threshold: Threshold | None = Field(
        default=None, description="What to sample for. Default: the repository's policy"
    )

    def request(self) -> Request:
        plain = Request(
            suites=tuple(self.suites),
            preset=self.preset,
            filter=self.filter,
            profile=self.profile,
            metrics=self.metrics,
            threads=self.threads,
            overrides={key: tuple(dict.fromkeys(values)) for key, values in self.set.items()},
            python=self.python,
            base_python=self.base_python,
            budget=self.budget,
            threshold=self.threshold,
            memory=self.memory,
            pool=check_pool(self.pool),
        )
        if self.steps is not None and self.commits is None:
            raise Refused("it says how many of `commits` to measure: give those too", "steps")
        if self.repository is not None and self.commits is not None:
            if (
                self.head
                or self.base
                or self.base_python
                or self.budget
                or self.threshold is not None
            ):
                raise Refused("give either commits, or a head to compare with its base", "commits")
            span = CommitRange.parse(self.commits, self.steps)
            return span.put_in(replace(plain, repository=self.repository))
        if self.repository is not None:
            if self.head is None:
                raise Refused("name the branch or commit of the repository to measure", "head")
            return replace(
                plain,
                paired=True,
                repository=self.repository,
                head_ref=self.head,
                base_ref=self.base or (self.head if self.base_python else DEFAULT_BRANCH),
            )
        for name in ("head", "base", "commits"):
            if getattr(self, name) is not None:
                raise Refused("it is for a worker to fetch: name a repository too", name)
        for name in ("threshold", "budget"):
            if getattr(self, name) is not None and self.base_python is None:
                raise Refused(
                    "it is for a comparison: name a repository or `base_python` too", name
                )
        if not self.suites:
            raise Refused("name at least 1 suite: `speedgate suites` lists them", "suites")
        return replace(plain, paired=self.base_python is not None)


PLACE = {"branch", "commit", "base", "date", "testbed"}
"""The labels that give a run its place in history."""


class Labels(Strict):
    """What the caller says about an imported file. It overrides what the file says."""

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
        default=None, description="Which values are better, if the file and its units don't say"
    )
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="A table's decimal mark"
    )
    date_order: Literal["dmy", "mdy"] | None = Field(
        default=None, description="Whether a table's dates have the day or the month first"
    )

    _blank = blank_is_unset("*")

    @field_validator("date")
    @classmethod
    def _zoned(cls, date: datetime | None) -> datetime | None:
        if date and not 1 < date.year < 9999:
            raise ValueError("the year is out of range")
        return date.replace(tzinfo=UTC) if date and not date.tzinfo else date

    def applied(self, run: Run) -> Run:
        """Apply the labels to one of speedgate's own runs."""
        if self.suite:
            raise Refused("--suite is for other tools' files: speedgate's runs keep their suites")
        given = self.model_dump(include=PLACE, exclude_none=True)
        if self.base not in (None, run.base):
            given["base_date"] = None
        if self.commit not in (None, run.commit):
            given["ancestry"] = None
        return replace(run, **given)


class RunFilter(Strict):
    limit: int = Field(default=50, ge=1, le=500)
    before: int | None = Field(default=None, ge=1, description="Only runs with a lower id")
    branch: Name | None = None
    commit: Name | None = Field(default=None, description="The whole id")
    status: RunStatus | None = None
    hidden: bool = Field(default=False, description="List the hidden runs, and not the others")


PAGE_SIZE = 100

PageNumber = Annotated[int, Field(ge=1, le=1_000_000)]
Order = Literal["case", "-case", "value", "-value", "rsd", "-rsd", "speedup", "-speedup"]


def natural(result: Quantity) -> list[tuple[str, int, str]]:
    """A sort key that puts n=200 before n=1000."""
    parts = re.findall(r"([^0-9]*)0*([0-9]*)", result.title.casefold())
    return [(text, len(number), number) for text, number in parts]


def search(q: str | None) -> Callable[[str], bool]:
    """Whether a text has every word of `q`, in any letter case."""
    words = set((q or "").casefold().split())
    return lambda text: all(map(text.casefold().__contains__, words))


KEYS: dict[str, Callable[[Result], Any]] = {
    "case": natural,
    "value": lambda result: result.value,
    "rsd": lambda result: result.rsd,
    "speedup": lambda result: result.headline and result.headline.speedup,
}


class ResultFilter(BaseModel):
    q: Name | None = Field(default=None, description="Words that the case's id must all contain")
    suite: str | None = None
    metric: str | None = None
    status: Status | None = None
    standing: Standing | None = Field(default=None, description="Against the fastest baseline")
    sort: Order | None = Field(default=None, description="With -, descending. Default: as measured")
    across: Name | None = Field(
        default=None, description="A parameter whose values are spread across a table's columns"
    )

    _blank = blank_is_unset("q", "suite", "metric", "status", "standing", "sort", "across")

    @property
    def filters(self) -> dict[str, str]:
        """The fields of a result that must have a given value."""
        return self.model_dump(include={"suite", "metric", "status", "standing"}, exclude_none=True)

    @property
    def keeps_all(self) -> bool:
        """Whether it leaves the results as they are: all of them, in order and not spread."""
        return not (self.q or self.filters or self.sort or self.across)

    def of(self, results: Iterable[Result]) -> list[Result]:
        """Filter and sort results. Those without the sorted value always come last."""
        chosen = list(results)
        for name, wanted in self.filters.items():
            chosen = [each for each in chosen if getattr(each, name) == wanted]
        if self.q:
            matches = search(self.q)
            chosen = [each for each in chosen if matches(each.title)]
        if self.sort is None:
            return chosen
        keyed = [(KEYS[self.sort.removeprefix("-")](each), each) for each in chosen]
        ranked = [pair for pair in keyed if pair[0] is not None]
        ranked.sort(key=lambda pair: pair[0], reverse=self.sort.startswith("-"))
        return [each for _, each in ranked] + [each for key, each in keyed if key is None]
