"""Judge rows under a policy."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto

from speedgate.analysis.estimates import bounded_exp
from speedgate.analysis.evidence import Change, Evidence
from speedgate.model import Outcome, Policy, Row, Status, Verdict

FALSE_ALARMS = 0.01
"""The chance, for a whole run, that unchanged code is called significantly slower."""
BLAME = 0.05
POWER = 0.8
LUCKY = 0.15
"""A latest run this much faster than its history is luck or a fresh gain: we cannot tell yet."""
SENSITIVITY = 1.25
"""How much harder than its yardstick a case may be hit when the machine slows down."""

DRIFTED = "its baseline slowed down with it, so the machine or a shared helper changed"


class Trend(Enum):
    WORSE = auto()
    BETTER = auto()
    SAME = auto()
    UNSURE = auto()


def tail_for(rows: int, looks: int) -> float:
    """Each test's share of the false alarms."""
    return FALSE_ALARMS / (max(rows, 1) * looks)


def trend(change: Change, threshold: float, tail: float) -> Trend:
    estimate, bar = change.estimate, math.log1p(threshold)
    if abs(estimate.mean) >= bar and abs(estimate.mean) > estimate.margin(tail):
        return Trend.WORSE if estimate.mean > 0 else Trend.BETTER
    measured = replace(estimate, error=math.sqrt(max(0, estimate.error**2 - change.assumed**2)))
    suspect = estimate.mean > bar or estimate.mean + measured.margin(0.05) > 2 * bar
    return Trend.UNSURE if suspect else Trend.SAME


def judge(evidence: Sequence[Evidence], policy: Policy) -> tuple[list[Row], float | None]:
    """The rows, worst first; and by how much the whole environment slowed down, if it did."""
    compared = sum(each.time is not None for each in evidence)
    rows = [_row(each, policy, compared) for each in evidence]
    with_baselines = [each for each in evidence if each.speedup is not None]
    drifts = [
        each.time.estimate.mean - each.speedup.estimate.mean
        for each, row in zip(evidence, rows, strict=True)
        if row.message == DRIFTED and each.time and each.speedup
    ]
    shift = statistics.median(drifts) if 2 * len(drifts) > len(with_baselines) else None
    if shift is not None:
        # Cases without baselines of their own borrow the others'.
        rows = [
            _row(replace(each, machine=max(each.machine, shift)), policy, compared)
            if each.time and not each.speedup
            else row
            for each, row in zip(evidence, rows, strict=True)
        ]
    order = list(Verdict)
    rows.sort(key=lambda row: (order.index(row.verdict), not row.warning, -abs(row.change or 0)))
    return rows, shift and math.expm1(shift)


def outcome(rows: Sequence[Row], *, strict: bool, complete: bool) -> Outcome:
    blocking = {row.verdict for row in rows if row.blocks}
    if blocking - {Verdict.REGRESSED}:
        return Outcome.BROKEN
    if blocking:
        return Outcome.REGRESSION
    judged = any(row.change is not None for row in rows)
    if not (judged and complete) or (strict and any(map(doubtful, rows))):
        return Outcome.INCONCLUSIVE
    return Outcome.PASS


def doubtful(row: Row) -> bool:
    return row.warning or row.verdict in (Verdict.NOISY, Verdict.MISSING)


def _row(evidence: Evidence, policy: Policy, compared: int) -> Row:
    result = evidence.result
    rule, threshold = policy.rule_for(result), policy.threshold_for(result)
    origin = rule.match if rule else "default"
    row = Row(
        suite=result.suite,
        name=result.name,
        params=result.params,
        metric=result.metric,
        unit=result.unit,
        verdict=evidence.absent,
        rule=f"{origin}: threshold {threshold * 100:g}%",
        message=evidence.message,
        base=evidence.base,
        head=result.value,
        reproduce=evidence.reproduce,
    )
    if result.status.broken:
        verdict = Verdict.INCORRECT if result.status is Status.INCORRECT else Verdict.FAILED
        return replace(row, verdict=verdict, rule="must run and be right", message=result.message)
    if evidence.time is not None:
        row = _compared(row, evidence, evidence.time, threshold, tail_for(compared, evidence.looks))
    if evidence.caution:
        row = replace(row, warning=not row.blocks, message=evidence.caution)
    floor = rule.min_speedup if rule and rule.min_speedup is not None else policy.min_speedup
    if floor is not None and not row.blocks:
        row = _floored(row, evidence, floor, origin)
    if rule and rule.warn_only and row.blocks:
        row = replace(row, warning=True, rule=f"{row.rule}, warn only")
    return row


def _compared(row: Row, evidence: Evidence, time: Change, threshold: float, tail: float) -> Row:
    low, high = time.estimate.interval(tail)
    tests = [(time, BLAME), (evidence.speedup, tail)] if evidence.speedup else [(time, tail)]
    detectable = max(
        max(math.log1p(threshold), each.estimate.margin(share)) + each.estimate.margin(1 - POWER)
        for each, share in tests
    )
    verdict, warning, message = _verdict(evidence, time, threshold, tail)
    return replace(
        row,
        verdict=verdict,
        warning=warning,
        message=message or row.message,
        change=bounded_exp(time.estimate.mean) - 1,
        low=low - 1,
        high=high - 1,
        detectable=bounded_exp(detectable) - 1,
    )


def _verdict(
    evidence: Evidence, time: Change, threshold: float, tail: float
) -> tuple[Verdict, bool, str | None]:
    """The verdict, whether it warns, and why."""
    speedup, bar = evidence.speedup or time, math.log1p(threshold)
    own, relative = trend(time, threshold, tail), trend(speedup, threshold, tail)
    if relative is Trend.WORSE and evidence.speedup and _explains(time, speedup, threshold):
        own = Trend.WORSE
    if own is relative is Trend.WORSE:
        if time.since_latest is not None and time.since_latest < bar:
            return Verdict.NOISY, False, "the base branch's latest run is as slow"
        if trend(time.less(SENSITIVITY * evidence.machine), threshold, tail) is not Trend.WORSE:
            slower = f"{math.expm1(min(evidence.machine, 100)):.0%}"
            return Verdict.NOISY, True, f"the machine itself was {slower} slower during this run"
        return Verdict.REGRESSED, False, None
    if own is relative is Trend.BETTER:
        return Verdict.IMPROVED, False, None
    # With a large shift, a few percent of it lands on the speedup without meaning anything.
    if own is Trend.WORSE and speedup.estimate.mean < max(bar, time.estimate.mean / 4):
        return Verdict.UNCHANGED, True, DRIFTED
    if relative is Trend.WORSE and time.estimate.mean < max(bar, speedup.estimate.mean / 4):
        return Verdict.UNCHANGED, True, f"no slower, but the baseline {evidence.baseline} changed"
    latest = min(change.since_latest or 0 for change in (time, speedup))
    if latest > max(bar, time.estimate.mean + LUCKY):
        return Verdict.NOISY, False, "slower than the base branch's latest run, but not the others"
    if {own, relative} <= {Trend.WORSE, Trend.UNSURE}:
        return Verdict.NOISY, False, None
    return Verdict.UNCHANGED, False, None


def _explains(time: Change, loss: Change, threshold: float) -> bool:
    """Whether a loss of speedup, already proven, comes from the candidate and not the baseline."""
    # The loss has paid for the number of rows; this only picks one of its two possible causes.
    mostly = time.estimate.mean > loss.estimate.mean / 2
    return mostly and trend(time, threshold, BLAME) is Trend.WORSE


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
        rule=f"{origin}: speedup floor {floor:g}×",
        message=f"the speedup over {against.name} is {against.speedup:.3g}× "
        f"({against.low:.3g} to {against.high:.3g})",
    )
