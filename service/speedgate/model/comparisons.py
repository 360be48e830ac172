"""Two runs, commits or branches, side by side."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from speedgate.model.gate import Cause, Outcome, Unsettled, Verdict
from speedgate.model.results import Direction, Quantity


class SideKind(StrEnum):
    """What a side's name refers to. A name without a prefix is tried in this order."""

    RUN = "run"
    BRANCH = "branch"
    COMMIT = "commit"


@dataclass(frozen=True, kw_only=True)
class Side:
    """What one name in a comparison resolved to."""

    name: str
    kind: SideKind
    runs: tuple[int, ...]
    """The runs whose results are shown, oldest first."""
    branch: str | None
    """None for the base of a paired run."""
    commit: str | None
    dirty: bool
    date: datetime | None
    testbed: str | None

    @property
    def pinned(self) -> str:
        """A name for exactly these runs, such as run:4,5. Unlike a branch, it never moves."""
        return f"{SideKind.RUN}:{','.join(map(str, self.runs))}"


@dataclass(frozen=True, kw_only=True)
class Reading:
    """One side of a row."""

    run: int
    series: int
    value: float | None
    rsd: float | None
    speedup: float | None
    """Over the row's baseline."""
    profiled: bool


@dataclass(frozen=True, kw_only=True)
class Contrast(Quantity):
    """One case and metric on both sides. A side that lacks it is None."""

    direction: Direction
    exact: bool
    verdict: Verdict | None
    """None if the sides cannot be compared, because their testbeds or benchmark sources differ."""
    suspect: bool = False
    checked: bool | None = None
    warning: bool = False
    accepted: bool = False
    """It is worse, but no worse than what was accepted for head."""
    cause: Cause | None = None
    message: str | None = None
    base: Reading | None
    head: Reading | None
    change: float | None = None
    """head / base - 1."""
    detectable: float | None = None
    """The smallest slowdown that this row's noise and threshold let the gate catch 4 times in 5."""
    baseline: str | None = None
    """The fastest of head's baselines that base also has."""
    increased_performance: float | None = None
    """Head's speedup / base's speedup - 1."""

    @property
    def quiet(self) -> bool:
        return self.verdict is Verdict.UNCHANGED and not self.warning


@dataclass(frozen=True, kw_only=True)
class Geomean:
    """A geometric mean over the cases that have a positive value on both sides."""

    suite: str | None
    """None for all the suites together."""
    metric: str
    direction: Direction
    cases: int
    change: float
    with_baseline: int
    """How many of the cases the speedups cover."""
    speedup_old: float | None
    speedup_new: float | None
    increased_performance: float | None


@dataclass(frozen=True, kw_only=True)
class Mismatch:
    """A fact of the environment on which the sides differ."""

    name: str
    base: str | None
    head: str | None


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Two sides compared. A filter changes only `rows`; the other fields cover every row."""

    outcome: Outcome
    summary: str
    unsettled: Unsettled | None = None
    base: Side
    head: Side
    paired: bool
    """The sides were measured interleaved."""
    against_history: bool = False
    """Head was judged as the gate judges it, against the history of the base's branch."""
    testbeds: tuple[str, ...]
    """The testbeds that both sides have."""
    threshold: float
    total: int
    """How many rows there are without a filter."""
    rows: tuple[Contrast, ...]
    geomeans: tuple[Geomean, ...]
    environment: tuple[Mismatch, ...]
    notes: tuple[str, ...]
