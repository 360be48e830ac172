"""The evidence on how one row changed, and how a paired run provides it."""

import math
import re
from dataclasses import dataclass, replace

from speedgate.analysis.timing.estimates import Estimate, bounded_exp, estimate
from speedgate.model import SECONDS, Acceptance, Base, Direction, Result, Status, Verdict

LOOKS = 4
"""How many times a paired case's samples are examined, at most, to see whether they suffice."""
BOUNDLESS = 100.0
"""Stands in for the logarithm of a ratio that does not exist: from zero, to zero or across it."""
RATE = re.compile(r"(/|\bper )(s|sec|second|[mµun]s|min)$|^fps$|^hz$|flops$", re.IGNORECASE)


@dataclass(frozen=True)
class Change:
    """The logarithm of head over base, signed so that more is worse."""

    estimate: Estimate
    assumed: float = 0.0
    """The part of the standard error that is assumed, because the history is too short."""
    since_latest: float | None = None
    """The same change from the latest earlier run alone."""
    visited: bool = False
    """The base branch has had head's value before, and came back from it."""
    freak: int | None = None
    """How many runs ago the base branch had an outlier that the error leaves out."""
    runs: int = 0
    """How many earlier runs it was judged on."""

    def less(self, shift: float) -> "Change":
        moved = replace(self.estimate, mean=self.estimate.mean - shift)
        return replace(self, estimate=moved)


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """All that is known about one row."""

    result: Result
    base: float | None = None
    own: Change | None = None
    """The change in the result's own value."""
    speedup: Change | None = None
    """The loss of speedup over `baseline`, which cancels the machine's drift."""
    baseline: str | None = None
    machine: float = 0.0
    """Without baselines: the logarithm of how much slower the machine was than for the base."""
    looks: int = 1
    """How many times the samples may have been examined before they ended."""
    absent: Verdict = Verdict.NEW
    """The verdict when `own` is None: NEW or MISSING."""
    message: str | None = None
    caution: str | None = None
    reproduce: str | None = None
    acceptances: tuple[Acceptance, ...] = ()
    """The acceptances in force for this row, latest first."""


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
        return Evidence(result=head, message=f"the base has no timing: {base.message}")
    ratio = estimate(base.log_ratios)
    return Evidence(
        result=head,
        # Derived from the ratio, which is free of the machine's drift. Base's own median is not.
        base=head.value / bounded_exp(ratio.mean) if base.value is None else base.value,
        own=Change(replace(ratio, mean=ratio.mean * worse(head.direction))),
        looks=LOOKS,
        caution="returns another value than the base does: check that it is still right"
        if base.output_differs
        else head.message,
    )


def missing(result: Result, base: float | None, message: str | None = None) -> Evidence:
    absent = replace(result, status=Status.SKIPPED, value=None, baselines=())
    return Evidence(result=absent, base=base, absent=Verdict.MISSING, message=message)
