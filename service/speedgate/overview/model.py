"""How each suite stands on a branch, and what the workers are doing."""

from dataclasses import dataclass
from datetime import datetime

from speedgate.model import Direction, Preset

SPEEDUP = "speedup"


@dataclass(frozen=True, kw_only=True)
class Summary:
    """One suite in one run, including the run's shards.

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
    """How many cases were not skipped."""
    incorrect: int
    failed: int
    checked: int = 0
    """How many cases ran, and had their output checked."""
    unchecked_speedups: int = 0
    """How many of the speedups belong to a case whose output was not checked."""
    compared: int
    """How many cases have a speedup."""
    speedup: float | None
    """The geomean of those cases' speedups."""

    @property
    def broken(self) -> int:
        return self.incorrect + self.failed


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
    """A suite's latest complete run on one testbed, with its trend."""

    trend: SuiteTrend | None


@dataclass(frozen=True, kw_only=True)
class SuiteSoFar:
    """One suite in a run that is still being measured."""

    suite: str
    run: int
    cases: int
    broken: int
    speedup: str


@dataclass(frozen=True, kw_only=True)
class WorkerStatus:
    id: str
    pool: str
    alive: bool
    seen: datetime
    suites: tuple[str, ...]
    """The suites that it serves beside the built-in ones."""


@dataclass(frozen=True, kw_only=True)
class PoolStatus:
    name: str
    workers: int
    """How many of its workers are alive."""
    running: int
    queued: int
