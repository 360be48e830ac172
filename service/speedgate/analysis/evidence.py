"""Estimate how a case changed, from its earlier runs or from pairs of processes."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from speedgate.analysis.estimates import Estimate, estimate
from speedgate.model import Base, Baseline, Result, Status, Verdict

WINDOW = 20
ENOUGH_RUNS = 5
"""From this many runs on, a series' own spread replaces the floors."""
TIME_FLOOR = 0.04
SPEEDUP_FLOOR = 0.02
"""Assumed standard deviations from run to run, beyond what a run's own interval shows."""
NORMAL = 1e6
"""Degrees of freedom at which Student's t is the normal distribution."""

LOOKS = 4
"""How many times a paired case's samples are examined, at most, to see whether they suffice."""

Timed = Result | Baseline


@dataclass(frozen=True)
class Change:
    """The logarithm of head over base, signed so that more is worse."""

    estimate: Estimate
    assumed: float = 0.0
    """The part of the standard error that is a floor, not a measurement."""
    since_latest: float | None = None
    """The same change from the latest earlier run alone."""

    def less(self, shift: float) -> "Change":
        moved = replace(self.estimate, mean=self.estimate.mean - shift)
        return replace(self, estimate=moved)


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """All that is known about one row."""

    result: Result
    base: float | None = None
    time: Change | None = None
    speedup: Change | None = None
    """The loss of speedup over `baseline`, which cancels the machine's drift."""
    baseline: str | None = None
    machine: float = 0.0
    """Without baselines: the logarithm of how much slower the machine was than for the base."""
    looks: int = 1
    """How many times the samples may have been examined before they ended."""
    absent: Verdict = Verdict.NEW
    """The verdict when `time` is None: NEW or MISSING."""
    message: str | None = None
    caution: str | None = None
    reproduce: str | None = None


def from_pairs(head: Result, base: Base) -> Evidence:
    """Compare the two sides of a paired run."""
    if head.status is Status.SKIPPED:
        return Evidence(result=head, absent=Verdict.MISSING, message=f"skipped: {head.message}")
    if head.status is not Status.OK or not base.log_ratios:
        return Evidence(result=head, message=f"the base has no timing: {base.message}")
    ratio = estimate(base.log_ratios)
    return Evidence(
        result=head,
        # Not base's own median: the ratio is free of the machine's drift, and medians are not.
        base=math.exp(_log(head.value) - ratio.mean),
        time=Change(ratio),
        looks=LOOKS,
        caution="returns another value than the base does: check that it is still right"
        if base.output_differs
        else head.message,
    )


def from_history(head: Result, past: Sequence[Result]) -> Evidence:
    """Compare a timing with comparable earlier ones, oldest first."""
    level = past[_level_start([_log(each.value) for each in past]) :]
    time = _change(_time(head), [_time(each) for each in level], TIME_FLOOR)
    evidence = Evidence(
        result=head, base=math.exp(_log(head.value) - time.estimate.mean), time=time
    )
    for baseline in head.baselines:
        shared = [old for each in level for old in each.baselines if old.name == baseline.name]
        if shared:
            loss = _change(_slowness(baseline), [_slowness(old) for old in shared], SPEEDUP_FLOOR)
            return replace(evidence, speedup=loss, baseline=baseline.name)
    yardsticks = [math.log(each.yardstick) for each in level if each.yardstick]
    if head.yardstick and yardsticks:
        slowed = math.log(head.yardstick) - statistics.median(yardsticks)
        return replace(evidence, machine=max(slowed, 0))
    return evidence


def _log(value: float | None) -> float:
    assert value is not None
    return math.log(value)


def _error(of: Timed) -> float:
    if of.low is None or of.high is None:
        return 0.0
    return (math.log(of.high) - math.log(of.low)) / (2 * 1.96)


def _time(of: Result) -> Estimate:
    return Estimate(_log(of.value), _error(of), NORMAL)


def _slowness(of: Baseline) -> Estimate:
    return Estimate(-math.log(of.speedup), _error(of), NORMAL)


def _change(head: Estimate, past: Sequence[Estimate], floor: float) -> Change:
    logs = _without_spike([each.mean for each in past])
    mean, since_latest = head.mean - statistics.median(logs), head.mean - past[-1].mean
    spread = statistics.stdev(logs) if len(logs) > 1 else 0.0
    both_sides = math.sqrt(1 + 1 / len(logs))
    typical = statistics.median(each.error for each in past)
    if len(logs) >= ENOUGH_RUNS:
        # The spread already holds a typical run's error, but not that of an unusually noisy head.
        excess = math.sqrt(max(0.0, head.error**2 - (2 * typical) ** 2))
        error = math.hypot(spread * both_sides, excess)
        return Change(Estimate(mean, error, len(logs) - 1), 0.0, since_latest)
    measured = math.hypot(head.error, typical / math.sqrt(len(logs)), spread * both_sides)
    assumed = floor * both_sides
    return Change(Estimate(mean, math.hypot(measured, assumed), NORMAL), assumed, since_latest)


def _without_spike(logs: list[float]) -> list[float]:
    """One freak run would otherwise blind the gate until it leaves the window."""
    if len(logs) <= ENOUGH_RUNS:
        return logs
    centre = statistics.median(logs)
    *rest, farthest = sorted(logs, key=lambda log: abs(log - centre))
    return rest if abs(farthest - centre) > max(10 * statistics.stdev(rest), 0.1) else logs


def _level_start(logs: Sequence[float]) -> int:
    """The first run after the latest clean step: three runs or more, all far from those before."""
    for start in range(len(logs) - 3, 0, -1):
        before, after = logs[max(0, start - 3) : start], logs[start:]
        gap = max(min(after) - max(before), min(before) - max(after))
        # A level that the series has been at before is flapping, until it has lasted.
        visited = any(abs(log - statistics.median(after)) < gap / 2 for log in logs[:start])
        lasting = not visited or len(after) >= ENOUGH_RUNS + 1
        if gap > max(3 * (max(after) - min(after)), 0.1) and lasting:
            return start
    return 0
