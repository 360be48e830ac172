"""Two profiles of a case side by side."""

from dataclasses import dataclass

from speedgate.model.profiles import Profiler
from speedgate.model.results import Case


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What an operator or a function costs in one call of one side."""

    share: float
    seconds: float
    calls: float


@dataclass(frozen=True, kw_only=True)
class Line:
    name: str
    before: Usage | None
    after: Usage | None
    difference: float
    """The seconds after, less the seconds before."""


@dataclass(frozen=True, kw_only=True)
class View:
    """Both sides as one profiler saw them."""

    profiler: Profiler
    before: float | None
    after: float | None
    """The timed seconds of a whole call; None for a side without this profile."""
    lines: tuple[Line, ...]
    """Largest difference first."""


@dataclass(frozen=True, kw_only=True)
class FrameChange:
    """One box of a flame graph on both sides. Its seconds include the frames that it calls."""

    depth: int
    name: str
    before: float
    after: float


@dataclass(frozen=True, kw_only=True)
class Contender:
    """One side of a breakdown."""

    name: str
    seconds: float
    """The timed median, which no profiler slowed down."""


@dataclass(frozen=True, kw_only=True)
class Breakdown(Case):
    before: Contender | None
    """None if there is nothing to compare with."""
    after: Contender
    views: tuple[View, ...] = ()
    """The most informative comes first."""
    frames: tuple[FrameChange, ...] = ()
    """Both sides' sampled stacks as one tree, callers first. Empty for older profiles."""
    baselines: tuple[str, ...] = ()
    """The variants of this run that could be chosen as `before`."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """Where a run's time went."""

    run: int
    against: int | None
    """The run that each `before` comes from, if it is not this one."""
    cases: tuple[str, ...]
    """The ids of all the run's cases that have profiles."""
    breakdowns: tuple[Breakdown, ...]
    notes: tuple[str, ...] = ()
