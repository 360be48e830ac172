"""The evidence on how one row changed, and how a paired run provides it."""

import math
import re
from dataclasses import dataclass, replace
from enum import Enum, auto

from speedgate.analysis.timing.estimates import Estimate, bounded_exp, estimate
from speedgate.model import (
    SECONDS,
    Acceptance,
    Base,
    Cause,
    Direction,
    Policy,
    Result,
    Status,
    Verdict,
)

LOOKS = 4
"""How many times a paired case's samples are examined, at most, to see whether they suffice."""
BOUNDLESS = 100.0
"""Stands in for the logarithm of a ratio that does not exist: from zero, to zero or across it."""
RATE = re.compile(r"(/|\bper )(s|sec|second|[mµun]s|min)$|^fps$|^hz$|flops$", re.IGNORECASE)


SENSITIVITY = 1.25
"""When the machine slows down, a case may slow down this many times more than the yardstick."""
FALSE_ALARMS = 0.01
"""The chance, for a whole run, that unchanged code is called significantly slower."""


class Movement(Enum):
    WORSE = auto()
    BETTER = auto()
    SUSPECT = auto()
    """Unusually bad, though unchanged code does that now and then. A rerun will tell."""
    UNSURE = auto()
    """No change is proven."""


@dataclass(frozen=True)
class Change:
    """The logarithm of head over base, signed so that more is worse.

    Pairs and exact counts give only `estimate`. The other fields come from a history.
    """

    estimate: Estimate
    movement: Movement | None = None
    cause: Cause | None = None
    machine: float = 0.0
    """The part of the change that is put down to the machine."""
    blocking: float = 0.0
    """The change beyond which one run blocks alone."""
    assumed: float = 0.0
    """The part of the standard error that is assumed, because the history is too short."""
    runs: int = 1
    """How many runs of head's commit were judged together."""

    @property
    def net(self) -> float:
        """The change without the machine's part, which may shrink it but never enlarges it."""
        return min(self.estimate.mean, self.estimate.mean - self.machine, key=abs)


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """All that is known about one row."""

    result: Result
    base: float | None = None
    base_run: int | None = None
    """The latest of the earlier runs that `base` comes from."""
    own: Change | None = None
    """The change in the result's own value."""
    speedup: Change | None = None
    """The loss of speedup over `baseline`, which cancels the machine's drift."""
    baseline: str | None = None
    looks: int = 1
    """How many times the samples may have been examined before they ended."""
    absent: Verdict = Verdict.NEW
    """The verdict when `own` is None: NEW or MISSING."""
    message: str | None = None
    caution: str | None = None
    broken_before: bool = False
    """The case is wrong or fails on the base too."""
    reproduce: str | None = None
    acceptances: tuple[Acceptance, ...] = ()
    """The acceptances in force for this row, latest first."""


def tail_for(rows: int, looks: int) -> float:
    """The false-alarm probability for one test, so that all tests together keep to FALSE_ALARMS."""
    return FALSE_ALARMS / (max(rows, 1) * looks)


def threshold_of(result: Result, base: float | None, policy: Policy) -> float:
    """The policy's threshold, unless the metric cannot resolve so small a change."""
    least = 0 if result.exact else result.resolution(min(base or 0, result.value or 0))
    return max(policy.threshold_for(result), least)


def timed(result: Result) -> bool:
    """Whether this is a time or a rate, which a slower machine makes worse."""
    return not result.exact and (result.unit == SECONDS or bool(RATE.search(result.unit)))


def worse(direction: Direction) -> int:
    """The sign of a change for the worse: 1 if lower is better, and otherwise -1."""
    return -1 if direction is Direction.HIGHER else 1


def worsening(base: float, head: float, direction: Direction) -> float:
    """The logarithm of the factor by which `head` is worse than `base`."""
    if head == base:
        return 0.0
    small, large = sorted((abs(base), abs(head)))
    has_ratio = small > 0 and (base > 0) == (head > 0)
    size = min(math.log1p((large - small) / small), BOUNDLESS) if has_ratio else BOUNDLESS
    return math.copysign(size, head - base) * worse(direction)


def from_pairs(head: Result, base: Base) -> Evidence:
    """Compare the two sides of a paired run."""
    if head.status is Status.SKIPPED:
        return Evidence(result=head, absent=Verdict.MISSING, message=f"skipped: {head.message}")
    if head.value is None or not base.log_ratios:
        message = f"the base could not be measured: {base.message}"
        return Evidence(result=head, message=message, broken_before=base.status.broken)
    ratio = estimate(base.log_ratios)
    cause = Cause.OUTPUT_DIFFERS if base.output_differs else None
    return Evidence(
        result=head,
        # Derived from the ratio, which is free of the machine's drift. Base's own median is not.
        base=head.value / bounded_exp(ratio.mean) if base.value is None else base.value,
        own=Change(replace(ratio, mean=ratio.mean * worse(head.direction)), cause=cause),
        looks=1 if head.extra_metric else LOOKS,  # An extra metric has a fixed number of pairs.
        caution=head.message,
    )


def missing(
    result: Result, base: float | None, base_run: int | None, message: str | None = None
) -> Evidence:
    absent = replace(result, status=Status.SKIPPED, value=None, baselines=())
    return Evidence(
        result=absent, base=base, base_run=base_run, absent=Verdict.MISSING, message=message
    )
