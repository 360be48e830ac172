"""The answers of `selftest` and `bisect`."""

from dataclasses import dataclass

from speedgate.model import Culprit, Findings, Probe, Quantity, SuspectRange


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
class Bisection(Findings):
    """A search's findings. The other fields repeat the largest of them."""

    improvement: bool
    case: str
    culprit: str | None
    suspects: tuple[str, ...]
    """The culprit; or else the commits of a range, oldest first."""
    check: Probe | None
    """The last suspect measured against the commit before the first."""

    @classmethod
    def of(cls, found: Findings, *, improvement: bool) -> "Bisection":
        case, culprit, check = found.probes[0].case, None, None
        suspects: tuple[str, ...] = ()
        findings: list[Culprit | SuspectRange] = [*found.culprits, *found.ranges]
        if first := next(iter(findings), None):
            culprit = first.commit if isinstance(first, Culprit) else None
            suspects = (first.commit,) if isinstance(first, Culprit) else first.commits
            case, ends = first.case, (first.parent, suspects[-1])
            between = (p for p in found.probes if (p.against, p.commit) == ends and p.differs)
            check = next(each for each in between if each.case == case)
        return cls(
            **vars(found),
            improvement=improvement,
            case=case,
            culprit=culprit,
            suspects=suspects,
            check=check,
        )
