"""Decide whether an accepted regression covers a row."""

import math
from collections.abc import Sequence
from dataclasses import replace

from speedgate.analysis.verdicts.evidence import BOUNDLESS, Evidence, worsening
from speedgate.model import Acceptance, Policy, Row, Shift, Verdict

OUTGROWN = 0.05
"""The chance, for a whole run, of wrongly finding that an accepted change has grown."""


def excused(rows: Sequence[Row], evidence: Sequence[Evidence], policy: Policy) -> list[Row]:
    """Mark the rows that are no worse than what was accepted."""
    tail = OUTGROWN / max(1, sum(bool(each.acceptances) for each in evidence))
    return [
        _excused(row, each, policy, tail) if each.acceptances else row
        for row, each in zip(rows, evidence, strict=True)
    ]


def spent(acceptance: Acceptance, base: float) -> bool:
    """Whether the base branch already has the accepted slowdown. The acceptance is then used up."""
    if acceptance.base is None:
        return False
    step = acceptance.head - acceptance.base
    return step != 0 and (base - acceptance.base) / step > 0.5


def foresees(acceptance: Acceptance, step: Shift, threshold: float) -> bool:
    """Whether a step on the base branch has the accepted size, give or take the threshold."""
    if acceptance.base is None:
        return False
    size = worsening(step.before, step.after, step.direction)
    allowed = worsening(acceptance.base, acceptance.head, step.direction)
    if size >= BOUNDLESS and allowed >= BOUNDLESS:
        size, allowed = worsening(acceptance.head, step.after, step.direction), 0
    return abs(size - allowed) < math.log1p(threshold)


def _excused(row: Row, evidence: Evidence, policy: Policy, tail: float) -> Row:
    if row.verdict not in (Verdict.REGRESSED, Verdict.NOISY) and not row.warning:
        return row
    bar, floor = math.log1p(policy.threshold_for(row)), policy.floor_for(row)
    size = evidence.own.estimate.mean if evidence.own else 0.0
    if row.verdict is not Verdict.REGRESSED and size < bar / 2 and floor is None:
        return row
    for each in evidence.acceptances:
        if not _grew(evidence, each, bar, tail) and not _sank(evidence, each, bar, floor):
            return replace(row, accepted=each, warning=False, suspect=False)
    latest = evidence.acceptances[0]
    why = f"it is worse than what was accepted for run {latest.run}"
    return replace(row, message=f"{row.message}; {why}" if row.message else why)


def _grew(evidence: Evidence, accepted: Acceptance, bar: float, tail: float) -> bool:
    """Whether the change beyond the accepted one would be a regression in itself."""
    own, result = evidence.own, evidence.result
    if own is None or result.value is None:
        return False
    # Both sizes are noisy, hence the root of 2. An assumed error already covers two runs.
    margin = own.estimate.margin(tail) * (1 if own.assumed else math.sqrt(2))
    size = own.estimate.mean
    allowed = 0.0
    if accepted.base is not None:
        allowed = max(worsening(accepted.base, accepted.head, result.direction), 0)
    if size >= BOUNDLESS and allowed >= BOUNDLESS:
        # Neither has a ratio to its base, so the two heads are compared.
        growth, margin = worsening(accepted.head, result.value, result.direction), margin / size
    else:
        # Leave out what the machine caused: use the speedup, or else take the machine's part off.
        blamed = evidence.speedup.estimate.mean if evidence.speedup else own.net
        growth = min(size, blamed) - allowed
    return growth >= bar and growth > margin + 1e-9


def _sank(evidence: Evidence, accepted: Acceptance, bar: float, floor: float | None) -> bool:
    """Whether the speedup is under the policy's floor, and well under any accepted speedup."""
    best = min((each.high for each in evidence.result.baselines), default=math.inf)
    if floor is None or best >= floor:
        return False
    return accepted.speedup is None or best * math.exp(bar) < accepted.speedup
