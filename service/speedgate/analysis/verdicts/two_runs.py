"""Judge a run against one chosen run, not against the branch's recent history."""

import math

from speedgate.analysis.verdicts.evidence import worsening
from speedgate.analysis.verdicts.history import PastResults
from speedgate.analysis.verdicts.scales import PastValues, width_of
from speedgate.model import Baseline, Result, Row, Verdict

LARGEST_CHANGE = 1e100


def ending_with(
    past: PastResults | None, run: int, base: Result, rival: Baseline | None
) -> PastResults:
    """Append the base to its history, which lacks it if it is paired, dirty or unfinished."""
    assert base.value is not None
    own = _longer(past.own if past else None, run, base.value, base)
    yardsticks = (*(past.yardsticks if past else ()), base.yardstick)
    if rival is None:
        return PastResults(own, yardsticks=yardsticks)
    earlier = past.speedups if past and past.baseline == rival.name else None
    return PastResults(own, rival.name, _longer(earlier, run, rival.speedup, rival), yardsticks)


def _longer(past: PastValues | None, run: int, value: float, of: Result | Baseline) -> PastValues:
    runs, values, widths = past or ((), (), ())
    return PastValues((*runs, run), (*values, value), (*widths, width_of(of)))


def change(base: float | None, head: float | None) -> float | None:
    """head / base - 1, or None for a change from 0 to another value."""
    if base is None or head is None:
        return None
    if base == 0:
        return 0.0 if head == 0 else None
    return max(-LARGEST_CHANGE, min(head / base - 1, LARGEST_CHANGE))


def reconciled(row: Row, base: float | None, threshold: float) -> Verdict:
    """The gate's verdict, corrected if the two runs' own values contradict it.

    The gate compares with a branch's usual level, and the chosen base may be far from that. A row
    that blocks is never corrected, so the outcome stays the same.
    """
    if row.warning or row.accepted or row.blocks:
        return row.verdict
    if base is None or row.base is None or row.head is None:
        return row.verdict
    bar = math.log1p(threshold)
    if abs(worsening(row.base, base, row.direction)) <= bar / 2:
        return row.verdict
    moved = worsening(base, row.head, row.direction)
    if abs(moved) <= bar / 2:
        return Verdict.UNCHANGED
    hidden = row.verdict is Verdict.UNCHANGED and abs(moved) > max(bar, row.detectable or 0)
    return (
        Verdict.NOISY if hidden or (row.verdict is Verdict.IMPROVED and moved > 0) else row.verdict
    )
