"""One quantity on one testbed, across runs."""

from dataclasses import dataclass
from datetime import datetime

from speedgate.model.results import Baseline, Direction, Quantity, Result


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
    """The latest point's holds for the whole series."""
    exact: bool
    source: str | None
    """Points with different sources are not comparable."""
    baselines: tuple[Baseline, ...] = ()
    """Fastest first."""
