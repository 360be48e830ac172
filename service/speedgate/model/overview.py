"""How each suite stands on a branch, and what the workers are doing."""

from dataclasses import dataclass
from datetime import datetime

from speedgate.model.results import Direction
from speedgate.model.runs import Preset

SPEEDUP = "speedup"


@dataclass(frozen=True, kw_only=True)
class Summary:
    """One suite in one run, or in its shards too.

    A case counts once, with the worst status among its metrics.
    """

    suite: str
    testbed: str
    run: int
    shards: tuple[int, ...] = ()
    """The earlier runs of the commit that hold the suite's other cases."""
    commit: str | None
    dirty: bool
    date: datetime
    preset: Preset
    tool: str | None
    cases: int
    """Those that were not skipped."""
    incorrect: int
    failed: int
    compared: int
    """How many cases have a speedup."""
    speedup: float | None
    """The geomean of those cases' speedups."""

    @property
    def correct(self) -> int:
        return self.cases - self.incorrect - self.failed


@dataclass(frozen=True, kw_only=True)
class Level:
    run: int
    shards: tuple[int, ...]
    date: datetime
    value: float | None
    """Relative to the trend's first value; None if the run has nothing to add."""


@dataclass(frozen=True, kw_only=True)
class SuiteTrend:
    """A suite's geomean over its latest runs, chained over the cases that they share."""

    metric: str
    """`speedup` if the suite has any; else its time; else its commonest metric."""
    direction: Direction
    change: float | None
    """Last / first - 1; None if no two runs share a case."""
    levels: tuple[Level, ...]
    """Oldest first."""


@dataclass(frozen=True, kw_only=True)
class SuiteStanding(Summary):
    """A suite's latest whole run on one testbed, and how it got there."""

    trend: SuiteTrend | None


@dataclass(frozen=True, kw_only=True)
class WorkerStatus:
    id: str
    pool: str
    alive: bool
    seen: datetime
    suites: tuple[str, ...]
    """Those that it serves beside the built-in ones."""


@dataclass(frozen=True, kw_only=True)
class PoolStatus:
    name: str
    workers: int
    """Those that are alive."""
    running: int
    queued: int
