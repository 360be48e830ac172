"""Fit the gate's analysis, which is of a branch's level, to one chosen base."""

import math

from speedgate.analysis.evidence import worsening
from speedgate.analysis.stored import WINDOW, Past, Track
from speedgate.model import Baseline, Result, Row, Verdict

LARGEST_CHANGE = 1e100


def ending_with(past: Past | None, base: Result, rival: Baseline | None) -> Past:
    """Add the base, which may be paired, dirty or unfinished, and so in no history."""
    assert base.value is not None
    own = _longer(past.own if past else None, base.value, base)
    yardsticks = (*(past.yardsticks if past else ()), base.yardstick)
    if rival is None:
        return Past(own, yardsticks=yardsticks)
    earlier = past.speedups if past and past.baseline == rival.name else None
    return Past(own, rival.name, _longer(earlier, rival.speedup, rival), yardsticks)


def _longer(track: Track | None, value: float, of: Result | Baseline) -> Track:
    width = None if of.low is None or of.high is None else of.high - of.low
    values, widths = (track.values, track.widths) if track else ((), ())
    return Track((*values, value)[-WINDOW:], (*widths, width)[-WINDOW:])


def change(base: float | None, head: float | None) -> float | None:
    """head / base - 1. From 0 to another value there is none."""
    if base is None or head is None:
        return None
    if base == 0:
        return 0.0 if head == 0 else None
    return max(-LARGEST_CHANGE, min(head / base - 1, LARGEST_CHANGE))


def reconciled(row: Row, base: float | None, threshold: float) -> Verdict:
    """The gate's verdict, unless the two sides' own figures belie it. No outcome changes."""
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
