"""The answers of `selftest` and `bisect`."""

from dataclasses import dataclass

from speedgate.model import Quantity


@dataclass(frozen=True, kw_only=True)
class CaseNoise(Quantity):
    threshold: float
    false_alarms: int
    noise: float
    """The standard deviation of one pair's log ratio."""
    detectable: float
    """The smallest slowdown that a comparison catches 4 times in 5."""


@dataclass(frozen=True, kw_only=True)
class SelfTest:
    """What comparing the working tree with itself showed."""

    trials: int
    false_alarms: int
    at_most: float
    """The highest false-alarm rate that these trials leave plausible, at 95% confidence."""
    seconds: float
    """For one comparison."""
    cases: tuple[CaseNoise, ...]


@dataclass(frozen=True, kw_only=True)
class Probe:
    """One commit measured against another."""

    commit: str
    subject: str
    against: str
    change: float | None
    """None if it could not be measured; `message` then says why."""
    low: float | None
    high: float | None
    slower: bool
    noisy: bool = False
    """A slowdown of the threshold is neither proven nor ruled out."""
    message: str | None


@dataclass(frozen=True, kw_only=True)
class Bisection:
    case: str
    good: str
    bad: str
    probes: tuple[Probe, ...]
    """In the order taken, all against `good`; the first is `bad`."""
    suspects: tuple[str, ...] = ()
    """Oldest first. There are several if commits that cannot be measured hide the answer."""
    check: Probe | None = None
    """The last suspect measured afresh, against the fast commit before it."""
    culprit: str | None = None
    """The only suspect, if the check confirms it."""
