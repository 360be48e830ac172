"""The search for the commits behind a change, and what it finds."""

from dataclasses import dataclass
from enum import StrEnum

from speedgate.model.breakdowns import Breakdown


class ProbeKind(StrEnum):
    """The question that a probe answers."""

    WHOLE = "whole"
    """Did the case change over the whole range?"""
    HALF = "half"
    """Which half of a range holds the change? This is a guess, from as few pairs as will do."""
    CHECK = "check"
    """Did the suspected commit change the case?"""
    REST = "rest"
    """Did the case also change before the suspected commit, or after it?"""


@dataclass(frozen=True, kw_only=True)
class Probe:
    """One case at one commit, measured against another commit."""

    kind: ProbeKind
    case: str
    commit: str
    subject: str
    against: str
    change: float | None = None
    """None if it could not be measured; `message` then says why."""
    low: float | None = None
    high: float | None = None
    """The 95% interval of `change`. Fewer than three pairs give none."""
    value: float | None = None
    """The case's median at `commit`."""
    log_ratios: tuple[float, ...] = ()
    """log(commit / against), one for each pair of processes."""
    differs: bool = False
    """A change of at least the threshold is proven, in the direction that is searched for."""
    slower: bool = False
    """It differs, and for the worse."""
    noisy: bool = False
    """Such a change is neither proven nor ruled out."""
    failed_at: str | None = None
    """The commit at which the case does not build, does not run or is wrong."""
    message: str | None = None


@dataclass(frozen=True, kw_only=True)
class Effect:
    """A proven change in one case, with its 95% interval."""

    case: str
    change: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class Culprit(Effect):
    """A commit that differs from its parent. The figures are those of the case that moved most."""

    commit: str
    subject: str
    parent: str
    effects: tuple[Effect, ...]
    """Every case that it moved, largest change first."""
    profile: Breakdown | None = None
    """Where the time of `case` went, in the parent and in the commit."""


@dataclass(frozen=True, kw_only=True)
class SuspectRange(Effect):
    """Commits that together changed a case, although none of them can be named."""

    commits: tuple[str, ...]
    """Oldest first."""
    parent: str
    """The commit before them."""
    hidden: bool
    """All but the last cannot be measured. If not, none alone is clearly the cause."""
    effects: tuple[Effect, ...]


@dataclass(frozen=True, kw_only=True)
class Findings:
    """How far a search has come."""

    good: str
    bad: str
    culprits: tuple[Culprit, ...] = ()
    """Largest change first."""
    ranges: tuple[SuspectRange, ...] = ()
    probes: tuple[Probe, ...] = ()
    """In the order taken. The first ones measure `bad` against `good`."""
