"""A series, which is one case and metric on one testbed, and its history on a branch."""

from dataclasses import dataclass
from datetime import datetime

from speedgate.model.results import Baseline, Direction, Quantity, Result, Status


@dataclass(frozen=True, kw_only=True)
class Series(Quantity):
    """One case and metric on one testbed."""

    id: int
    testbed: str


@dataclass(frozen=True, kw_only=True)
class StoredResult(Result):
    """A result, and the id of the series that it belongs to."""

    series: int


@dataclass(frozen=True, kw_only=True)
class Point:
    """A series' value in one run; low <= value <= high is its 95% interval, if it has one."""

    run: int
    commit: str | None
    dirty: bool
    date: datetime
    value: float
    low: float | None
    high: float | None
    direction: Direction
    """The whole series uses the direction of its latest point."""
    exact: bool
    source: str | None
    """Points with different sources are not comparable."""
    baselines: tuple[Baseline, ...] = ()
    """Fastest first."""


@dataclass(frozen=True, kw_only=True)
class Gap:
    """A run in which the case was incorrect, failed or skipped, and so has no value."""

    run: int
    commit: str | None
    dirty: bool
    date: datetime
    status: Status
    message: str | None
    """The first line of the result's message."""


@dataclass(frozen=True, kw_only=True)
class Step:
    """A change point: one level ends with the run `previous`, and the next begins with `run`."""

    previous: int
    run: int
    before: float
    """The median of the earlier level."""
    after: float
    change: float | None
    """(after - before) / |before|; None if before is 0."""
    better: bool


@dataclass(frozen=True, kw_only=True)
class VersionChange:
    """A fact of the environment that differs from the last run that stated it."""

    run: int
    name: str
    before: str
    after: str


@dataclass(frozen=True, kw_only=True)
class SeriesHistory(Series):
    """A stretch of a series' finished runs on one branch. Each list is in commit order."""

    branch: str
    points: tuple[Point, ...]
    gaps: tuple[Gap, ...]
    steps: tuple[Step, ...]
    versions: tuple[VersionChange, ...]
    earlier: int | None
    """The run before this stretch, if the limit left it out."""

    @property
    def entries(self) -> list[Point | Gap]:
        both: list[Point | Gap] = [*self.points, *self.gaps]
        return sorted(both, key=lambda each: (each.date, each.run))


@dataclass(frozen=True, kw_only=True)
class Trend(Series):
    """A series with its latest values on one branch."""

    branch: str | None = None
    """None if only paired runs have measured it."""
    run: int | None = None
    """The latest finished run, whose date and status follow."""
    date: datetime | None = None
    status: Status | None = None
    direction: Direction = Direction.LOWER
    exact: bool = False
    values: tuple[float | None, ...] = ()
    """Oldest first, since the benchmark's source last changed. None is a run without a value."""
