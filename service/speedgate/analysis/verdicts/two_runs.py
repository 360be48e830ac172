"""Judge a run against one chosen run, not against the branch's recent history."""

import math

from speedgate.analysis.verdicts.evidence import worsening
from speedgate.analysis.verdicts.history import WINDOW, PastResults, PastValues
from speedgate.model import Baseline, Result, Row, Verdict

LARGEST_CHANGE = 1e100


def ending_with(past: PastResults | None, base: Result, rival: Baseline | None) -> PastResults:
    """Append the base to its history, which lacks it if it is paired, dirty or unfinished."""
    assert base.value is not None
    own = _longer(past.own if past else None, base.value, base)
    yardsticks = (*(past.yardsticks if past else ()), base.yardstick)
    if rival is None:
        return PastResults(own, yardsticks=yardsticks)
    earlier = past.speedups if past and past.baseline == rival.name else None
    return PastResults(own, rival.name, _longer(earlier, rival.speedup, rival), yardsticks)


def _longer(track: PastValues | None, value: float, of: Result | Baseline) -> PastValues:
    width = None if of.low is None or of.high is None else of.high - of.low
    values, widths = (track.values, track.widths) if track else ((), ())
    return PastValues((*values, value)[-WINDOW:], (*widths, width)[-WINDOW:])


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
