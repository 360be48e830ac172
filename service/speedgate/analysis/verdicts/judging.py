"""Decide each row's verdict and the run's outcome."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from speedgate.analysis.timing.estimates import TAIL, bounded_exp
from speedgate.analysis.verdicts.acceptances import excused
from speedgate.analysis.verdicts.evidence import (
    BOUNDLESS,
    Change,
    Evidence,
    Movement,
    tail_for,
    threshold_of,
    worse,
)
from speedgate.analysis.verdicts.messages import message
from speedgate.model import (
    Cause,
    Contrast,
    Outcome,
    Policy,
    Row,
    RunShift,
    Status,
    Unsettled,
    Verdict,
    threshold_text,
)

BLAME = 0.05
"""The error rate in deciding whether a proven loss of speedup is the candidate's."""
POWER = 0.8
"""A change is detectable if it is caught with this probability."""
DECIDED = (Verdict.REGRESSED, Verdict.IMPROVED, Verdict.UNCHANGED)
HARMLESS = (Cause.WITHIN_NOISE, Cause.MAYBE_FASTER, Cause.CLEARED, Cause.WHOLE_RUN)
"""The causes of a noisy row that give no reason to fear a regression."""

ORDER = {verdict: place for place, verdict in enumerate(Verdict)}


class _Finding(NamedTuple):
    """The fields of a row that its evidence decides."""

    verdict: Verdict
    cause: Cause | None = None
    warning: bool = False
    suspect: bool = False
    change: float | None = None
    low: float | None = None
    high: float | None = None
    detectable: float | None = None


def movement(change: Change, threshold: float, tail: float) -> Movement:
    """A history has already decided this for its rows. Pairs and counts are tested here."""
    if change.movement is not None:
        return change.movement
    # Keep rounding from putting a change of exactly the threshold under it.
    estimate, bar = change.estimate, math.log1p(threshold) * (1 - 1e-9)
    if abs(estimate.mean) >= bar and abs(estimate.mean) > estimate.margin(tail):
        return Movement.WORSE if estimate.mean > 0 else Movement.BETTER
    return Movement.UNSURE


def judge(evidence: Sequence[Evidence], policy: Policy) -> list[Row]:
    """The rows, worst first."""
    # A row without noise cannot raise a false alarm, so it does not count as a test.
    tested = sum(bool(each.own and each.own.estimate.error) for each in evidence)
    rows = [_row(each, policy, tested) for each in evidence]
    ranked = sorted(zip(excused(rows, evidence, policy), evidence, strict=True), key=_rank)
    return [row for row, _ in ranked]


def run_shift(change: Change, policy: Policy) -> RunShift:
    found = _plain(change, policy.threshold, TAIL)
    size = bounded_exp(change.estimate.mean) - 1
    return RunShift(change=size, verdict=found.verdict, suspect=found.suspect, cause=found.cause)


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


def unsettled(rows: Sequence[Row] | Sequence[Contrast]) -> Unsettled | None:
    if not any(row.verdict in DECIDED or row.accepted for row in rows):
        return Unsettled.EVERYTHING
    doubted = any(row.suspect or row.cause is Cause.OUTPUT_DIFFERS for row in rows)
    return Unsettled.SOME if doubted else None


def doubtful(row: Row) -> bool:
    """Whether a strict policy refuses to pass the row."""
    unclear = row.verdict is Verdict.NOISY and row.cause not in HARMLESS
    return not row.accepted and (
        row.warning or row.suspect or unclear or row.verdict is Verdict.MISSING
    )


def _rank(judged: tuple[Row, Evidence]) -> tuple[int, bool, bool, bool, float]:
    row, evidence = judged
    size = abs(evidence.own.estimate.mean) if evidence.own else 0
    return ORDER[row.verdict], not row.blocks, not row.suspect, not row.warning, -size


def _row(evidence: Evidence, policy: Policy, tested: int) -> Row:
    result = evidence.result
    rule, threshold = policy.rule_for(result), policy.threshold_for(result)
    origin = rule.title if rule else "default"
    why, found = f"{origin}: threshold {threshold_text(threshold)}", _Finding(evidence.absent)
    if result.status.broken:
        verdict = Verdict.INCORRECT if result.status is Status.INCORRECT else Verdict.FAILED
        cause = Cause.BROKEN_BEFORE if evidence.broken_before else None
        why, found = "must run and be right", _Finding(verdict, cause)
    elif evidence.own is not None:
        least = threshold_of(result, evidence.base, policy)
        if (metric := result.extra_metric) and least > threshold:
            threshold, why = least, f"{origin}: the floor of {metric.floor_text}"
        found = _compared(evidence, evidence.own, threshold, tail_for(tested, evidence.looks))
        found = _unless_waiting(found, evidence.own, result.waiting, threshold)
        if evidence.own.cause is Cause.OUTPUT_DIFFERS:
            found = _other_output(found, policy)
            why = "same_output" if policy.same_output else why
    explanation = (found.cause and message(found.cause, evidence)) or evidence.message
    row = Row(
        **result.quantity_fields,
        direction=result.direction,
        exact=result.exact,
        verdict=found.verdict,
        rule=why,
        suspect=found.suspect,
        checked=result.checked,
        warning=found.warning,
        cause=found.cause,
        message=_failure(evidence) if result.status.broken else explanation,
        base=evidence.base,
        head=result.value,
        change=found.change,
        low=found.low,
        high=found.high,
        detectable=found.detectable,
        reproduce=evidence.reproduce,
    )
    if row.verdict in (Verdict.INCORRECT, Verdict.FAILED):
        return row
    if evidence.caution and row.cause is not Cause.OUTPUT_DIFFERS:
        row = replace(row, warning=not row.blocks, message=evidence.caution)
    floor = policy.floor_for(result)
    if floor is not None and not row.blocks:
        row = _floored(row, evidence, floor, origin)
    if policy.only_warns(result) and (row.blocks or row.suspect):
        row = replace(row, warning=True, suspect=False, rule=f"{row.rule}, warn only")
    return row


def _failure(evidence: Evidence) -> str | None:
    if not evidence.broken_before:
        return evidence.result.message
    return f"it is broken on the base too: {evidence.result.message or evidence.result.status}"


def _unless_waiting(
    found: _Finding, own: Change, waiting: float | None, threshold: float
) -> _Finding:
    """A call that waits for half its time takes twice as long, so only a larger change counts."""
    if not waiting or found.verdict is Verdict.UNCHANGED:
        return found
    unexplained = bounded_exp(abs(own.estimate.mean)) * (1 - waiting)
    if unexplained > 1 + threshold:
        return found
    # A history can be given another run. A paired run is judged alone.
    suspect = own.movement is not None and (found.suspect or found.verdict is Verdict.REGRESSED)
    return found._replace(verdict=Verdict.NOISY, cause=Cause.WAITED_FOR_CPU, suspect=suspect)


def _other_output(found: _Finding, policy: Policy) -> _Finding:
    """Code that returns something else may be faster only because it is wrong."""
    if policy.same_output:
        return _Finding(Verdict.INCORRECT, Cause.OUTPUT_DIFFERS)
    verdict = Verdict.NOISY if found.verdict is Verdict.IMPROVED else found.verdict
    warning = verdict is not Verdict.REGRESSED
    return found._replace(verdict=verdict, cause=Cause.OUTPUT_DIFFERS, warning=warning)


def _compared(evidence: Evidence, own: Change, threshold: float, tail: float) -> _Finding:
    base, head = evidence.base, evidence.result.value
    assert base is not None
    assert head is not None
    if evidence.speedup:
        found = _with_baseline(own, evidence.speedup, threshold, tail)
    else:
        found = _plain(own, threshold, tail)
    mean, margin = own.estimate.mean, own.estimate.margin(tail)
    change = low = high = detectable = None
    if abs(mean) < BOUNDLESS:
        # For a negative base, a change for the worse has the opposite sign.
        sign = worse(evidence.result.direction) * (-1 if base < 0 else 1)
        low, change, high = (bounded_exp(sign * mean + side * margin) - 1 for side in (-1, 0, 1))
        tests = [(own, max(own.blocking, margin))]
        if loss := evidence.speedup:
            tests = [(own, own.estimate.margin(BLAME)), (loss, loss.blocking)]
        least = max(
            max(math.log1p(threshold), proof) + each.estimate.margin(1 - POWER)
            for each, proof in tests
        )
        detectable = abs(bounded_exp(sign * least) - 1) if base else None
    elif base:
        change = max(-1e100, min(head / base - 1, 1e100))
    return found._replace(change=change, low=low, high=high, detectable=detectable)


def _plain(change: Change, threshold: float, tail: float) -> _Finding:
    moved = movement(change, threshold, tail)
    if moved is Movement.BETTER:
        return _Finding(Verdict.IMPROVED, change.cause)
    if moved is Movement.UNSURE and change.cause in (None, Cause.SEEN_BEFORE, Cause.OUTPUT_DIFFERS):
        return _unproven(change, threshold, tail)
    if moved is Movement.UNSURE or change.cause is Cause.SEEN_BEFORE:
        return _Finding(Verdict.NOISY, change.cause, warning=change.cause is Cause.MACHINE_SLOWED)
    if moved is Movement.SUSPECT:
        return _Finding(Verdict.NOISY, change.cause, suspect=True)
    return _Finding(Verdict.REGRESSED, change.cause)


def _unproven(change: Change, threshold: float, tail: float) -> _Finding:
    """Without a proven change, a row is unchanged only if it lies within the threshold for sure."""
    estimate, size, bar = change.estimate, change.net, math.log1p(threshold)
    if not estimate.error:
        return _Finding(Verdict.UNCHANGED)
    # An assumed noise says nothing about this row, so only the measured part counts here.
    likely = math.sqrt(max(0, 1 - (change.assumed / estimate.error) ** 2)) * estimate.margin(0.05)
    if abs(size) + (likely if change.movement else estimate.margin(tail)) <= bar:
        return _Finding(Verdict.UNCHANGED)
    if size > bar or size + likely > 2 * bar:
        return _Finding(Verdict.NOISY)
    return _Finding(Verdict.NOISY, Cause.MAYBE_FASTER if size < -bar else Cause.WITHIN_NOISE)


def _with_baseline(own: Change, loss: Change, threshold: float, tail: float) -> _Finding:
    """A row with a baseline must move in its own value and in its speedup."""
    by_value, by_speedup = _plain(own, threshold, tail), _plain(loss, threshold, tail)
    mine, lost, bar = own.estimate.mean, loss.estimate.mean, math.log1p(threshold)
    if by_speedup.verdict is Verdict.REGRESSED or by_speedup.suspect:
        if mine < max(bar, lost / 4):
            return _Finding(
                Verdict.UNCHANGED, Cause.BASELINE_CHANGED, warning=not by_speedup.suspect
            )
        # The loss is already significant among all rows. This only picks its cause, so it is laxer.
        clear = mine > own.estimate.margin(BLAME) or own.runs > 1
        blamed = by_value.verdict is Verdict.REGRESSED or (mine > lost / 2 and clear)
        if own.cause in (Cause.SEEN_BEFORE, Cause.LATEST_AS_BAD):
            return _Finding(Verdict.NOISY, own.cause)
        return by_speedup if blamed else _Finding(Verdict.NOISY, suspect=mine > lost / 2)
    # When both slow down a lot, the speedup moves a little too. That part means nothing.
    if by_value.verdict is Verdict.REGRESSED and lost < max(bar, mine / 4):
        return _Finding(Verdict.UNCHANGED, Cause.BASELINE_SLOWED, warning=True)
    if by_value.verdict is by_speedup.verdict is Verdict.IMPROVED:
        return by_value
    if Verdict.UNCHANGED in (by_value.verdict, by_speedup.verdict):
        return _Finding(Verdict.UNCHANGED)
    return (
        by_speedup
        if by_speedup.verdict is Verdict.NOISY
        else _Finding(Verdict.NOISY, Cause.MAYBE_FASTER)
    )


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
