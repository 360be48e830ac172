"""Decide each row's verdict and the run's outcome."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import NamedTuple

from speedgate.analysis.timing.estimates import bounded_exp
from speedgate.analysis.verdicts.acceptances import excused
from speedgate.analysis.verdicts.evidence import BOUNDLESS, Change, Evidence, timed, worse
from speedgate.analysis.verdicts.messages import message
from speedgate.model import Cause, Outcome, Policy, Row, Status, Verdict, threshold_text

FALSE_ALARMS = 0.01
"""The chance, for a whole run, that unchanged code is called significantly slower."""
BLAME = 0.05
"""The error rate in deciding whether a proven loss of speedup is the candidate's."""
POWER = 0.8
"""A change is detectable if it is caught with this probability."""
LUCKY = 0.15
"""A latest run this much faster than its history may be luck or a real gain."""
SENSITIVITY = 1.25
"""When the machine slows down, a case may slow down this many times more than the yardstick."""

ORDER = {verdict: place for place, verdict in enumerate(Verdict)}


class Movement(Enum):
    WORSE = auto()
    BETTER = auto()
    SAME = auto()
    UNSURE = auto()


class _Finding(NamedTuple):
    """The fields of a row that its evidence decides."""

    verdict: Verdict
    warning: bool = False
    cause: Cause | None = None
    change: float | None = None
    low: float | None = None
    high: float | None = None
    detectable: float | None = None


def tail_for(rows: int, looks: int) -> float:
    """The false-alarm probability for one test, so that all tests together keep to FALSE_ALARMS."""
    return FALSE_ALARMS / (max(rows, 1) * looks)


def movement(change: Change, threshold: float, tail: float) -> Movement:
    # Keep rounding from putting a change of exactly the threshold under it.
    estimate, bar = change.estimate, math.log1p(threshold) * (1 - 1e-9)
    if abs(estimate.mean) >= bar and abs(estimate.mean) > estimate.margin(tail):
        return Movement.WORSE if estimate.mean > 0 else Movement.BETTER
    if not estimate.error:
        return Movement.SAME
    measured = math.sqrt(max(0, 1 - (change.assumed / estimate.error) ** 2))
    suspect = estimate.mean > bar or estimate.mean + measured * estimate.margin(0.05) > 2 * bar
    return Movement.UNSURE if suspect else Movement.SAME


def judge(evidence: Sequence[Evidence], policy: Policy) -> tuple[list[Row], float | None]:
    """Return the rows, worst first, and how much the whole environment slowed down, if it did."""
    # A row without noise cannot raise a false alarm, so it does not count as a test.
    tested = sum(bool(each.own and each.own.estimate.error) for each in evidence)
    rows = [_row(each, policy, tested) for each in evidence]
    with_baselines = [each for each in evidence if each.speedup and timed(each.result)]
    drifts = [
        each.own.estimate.mean - each.speedup.estimate.mean
        for each, row in zip(evidence, rows, strict=True)
        if row.cause is Cause.BASELINE_SLOWED and each.own and each.speedup and timed(each.result)
    ]
    shift = statistics.median(drifts) if 2 * len(drifts) > len(with_baselines) else None
    if shift is not None:
        # Apply the slowdown that the baselines show to the cases that have none.
        rows = [
            _row(replace(each, machine=max(each.machine, shift)), policy, tested)
            if each.own and not each.speedup and timed(each.result)
            else row
            for each, row in zip(evidence, rows, strict=True)
        ]
    ranked = sorted(zip(excused(rows, evidence, policy), evidence, strict=True), key=_rank)
    return [row for row, _ in ranked], shift and bounded_exp(shift) - 1


def geomean(evidence: Sequence[Evidence]) -> float | None:
    """The geometric mean of the factors by which the rows got worse, minus 1.

    Rows without a ratio are left out. So are extra metrics: peak memory seldom moves, and would
    halve the change in the times.
    """
    counted = [each for each in evidence if not each.result.extra_metric] or evidence
    means = [each.own.estimate.mean for each in counted if each.own]
    finite = [mean for mean in means if abs(mean) < BOUNDLESS]
    return math.expm1(statistics.fmean(finite)) if finite else None


def outcome(rows: Sequence[Row], *, strict: bool, complete: bool) -> Outcome:
    blocking = {row.verdict for row in rows if row.blocks}
    if blocking - {Verdict.REGRESSED}:
        return Outcome.BROKEN
    if blocking:
        return Outcome.REGRESSION
    judged = any(row.compared or row.accepted for row in rows)
    if not (judged and complete) or (strict and any(map(doubtful, rows))):
        return Outcome.INCONCLUSIVE
    return Outcome.PASS


def doubtful(row: Row) -> bool:
    return not row.accepted and (row.warning or row.verdict in (Verdict.NOISY, Verdict.MISSING))


def _rank(judged: tuple[Row, Evidence]) -> tuple[int, bool, bool, float]:
    row, evidence = judged
    size = abs(evidence.own.estimate.mean) if evidence.own else 0
    return ORDER[row.verdict], not row.blocks, not row.warning, -size


def _row(evidence: Evidence, policy: Policy, tested: int) -> Row:
    result = evidence.result
    rule, threshold = policy.rule_for(result), policy.threshold_for(result)
    origin = rule.title if rule else "default"
    why, found = f"{origin}: threshold {threshold_text(threshold)}", _Finding(evidence.absent)
    if result.status.broken:
        verdict = Verdict.INCORRECT if result.status is Status.INCORRECT else Verdict.FAILED
        why, found = "must run and be right", _Finding(verdict)
    elif evidence.own is not None:
        least = 0 if result.exact else result.resolution(min(evidence.base or 0, result.value or 0))
        if (metric := result.extra_metric) and least > threshold:
            threshold, why = least, f"{origin}: the floor of {metric.floor_text}"
        found = _compared(evidence, evidence.own, threshold, tail_for(tested, evidence.looks))
    explanation = message(found.cause, evidence) if found.cause else evidence.message
    row = Row(
        **result.quantity_fields,
        direction=result.direction,
        exact=result.exact,
        verdict=found.verdict,
        rule=why,
        warning=found.warning,
        cause=found.cause,
        message=result.message if result.status.broken else explanation,
        base=evidence.base,
        head=result.value,
        change=found.change,
        low=found.low,
        high=found.high,
        detectable=found.detectable,
        reproduce=evidence.reproduce,
    )
    if result.status.broken:
        return row
    if evidence.caution:
        row = replace(row, warning=not row.blocks, message=evidence.caution)
    floor = policy.floor_for(result)
    if floor is not None and not row.blocks:
        row = _floored(row, evidence, floor, origin)
    if rule and rule.warn_only and row.blocks:
        row = replace(row, warning=True, rule=f"{row.rule}, warn only")
    return row


def _compared(evidence: Evidence, own: Change, threshold: float, tail: float) -> _Finding:
    base, head = evidence.base, evidence.result.value
    assert base is not None
    assert head is not None
    verdict, warning, cause = _verdict(evidence, own, threshold, tail)
    mean, margin = own.estimate.mean, own.estimate.margin(tail)
    change = low = high = detectable = None
    if abs(mean) < BOUNDLESS:
        # For a negative base, a change for the worse has the opposite sign.
        sign = worse(evidence.result.direction) * (-1 if base < 0 else 1)
        low, change, high = (bounded_exp(sign * mean + side * margin) - 1 for side in (-1, 0, 1))
        tests = [(own, BLAME), (evidence.speedup, tail)] if evidence.speedup else [(own, tail)]
        bar = math.log1p(threshold)
        least = max(
            max(bar, each.estimate.margin(share)) + each.estimate.margin(1 - POWER)
            for each, share in tests
        )
        detectable = abs(bounded_exp(sign * least) - 1) if base else None
    elif base:
        change = max(-1e100, min(head / base - 1, 1e100))
    return _Finding(verdict, warning, cause, change, low, high, detectable)


def _verdict(
    evidence: Evidence, value: Change, threshold: float, tail: float
) -> tuple[Verdict, bool, Cause | None]:
    """The verdict, whether it warns, and why."""
    speedup, bar = evidence.speedup or value, math.log1p(threshold)
    own = relative = movement(value, threshold, tail)
    if evidence.speedup:
        relative = movement(speedup, threshold, tail)
        if relative is Movement.WORSE and _explains(value, speedup, threshold):
            own = Movement.WORSE
    if own is relative is Movement.WORSE:
        return _blamed(evidence, value, threshold, tail)
    if own is relative is Movement.BETTER:
        return Verdict.UNCHANGED if speedup.visited else Verdict.IMPROVED, False, None
    # When both slow down a lot, the speedup moves a little too. That part means nothing.
    if own is Movement.WORSE and speedup.estimate.mean < max(bar, value.estimate.mean / 4):
        return Verdict.UNCHANGED, True, Cause.BASELINE_SLOWED
    if relative is Movement.WORSE and value.estimate.mean < max(bar, speedup.estimate.mean / 4):
        return Verdict.UNCHANGED, True, Cause.BASELINE_CHANGED
    latest = min(value.since_latest or 0, speedup.since_latest or 0)
    if latest > max(bar, value.estimate.mean + LUCKY):
        return Verdict.NOISY, False, Cause.WORSE_THAN_LATEST
    if {own, relative} <= {Movement.WORSE, Movement.UNSURE}:
        return Verdict.NOISY, False, None
    return Verdict.UNCHANGED, False, None


def _blamed(
    evidence: Evidence, value: Change, threshold: float, tail: float
) -> tuple[Verdict, bool, Cause | None]:
    """The verdict on a row that is significantly worse, unless something else explains that."""
    near = min(math.log1p(threshold), value.estimate.mean / 2)
    if value.since_latest is not None and value.since_latest < near:
        return Verdict.NOISY, False, Cause.LATEST_AS_BAD
    if (evidence.speedup or value).visited:
        return Verdict.NOISY, False, Cause.SEEN_BEFORE
    if movement(value.less(SENSITIVITY * evidence.machine), threshold, tail) is not Movement.WORSE:
        return Verdict.NOISY, True, Cause.MACHINE_SLOWED
    return Verdict.REGRESSED, False, None


def _explains(value: Change, loss: Change, threshold: float) -> bool:
    """Whether a loss of speedup, already proven, comes from the candidate and not the baseline."""
    # The loss is already significant among all rows. This test only picks its cause, so it is
    # laxer.
    mostly = value.estimate.mean > loss.estimate.mean / 2
    return mostly and movement(value, threshold, BLAME) is Movement.WORSE


def _floored(row: Row, evidence: Evidence, floor: float, origin: str) -> Row:
    slowest = min(evidence.result.baselines, key=lambda each: each.high, default=None)
    headline = evidence.result.headline
    if slowest is None or headline is None or min(slowest.speedup, headline.speedup) >= floor:
        return row
    proven = slowest.high < floor
    against = slowest if proven else headline
    return replace(
        row,
        verdict=Verdict.REGRESSED if proven else row.verdict,
        warning=not proven,
        cause=Cause.SPEEDUP_FLOOR,
        rule=f"{origin}: speedup floor {floor:g}×",
        message=f"the speedup over {against.name} is {against.speedup:.3g}× "
        f"({against.low:.3g} to {against.high:.3g})",
    )
