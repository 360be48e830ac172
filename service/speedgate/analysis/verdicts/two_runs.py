"""Judge a run against one chosen run, not against the branch's recent history."""

import math
from collections.abc import Sequence

import numpy as np

from speedgate.analysis.verdicts.evidence import worsening
from speedgate.analysis.verdicts.past import RUN, SPEEDUP, SPEEDUP_WIDTH, PastResults
from speedgate.analysis.verdicts.scales import width_of
from speedgate.model import Baseline, Result, Row, Verdict

LARGEST_CHANGE = 1e100


def ending_with(
    past: PastResults, bases: Sequence[tuple[int, Result, Baseline | None]]
) -> PastResults:
    """End each series with its base: a run's id, its result, and the baseline to compare by.

    A history lacks the base if that is paired, dirty or unfinished.
    """
    figures = np.pad(past.figures, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan)
    names, last_runs = list(past.baselines), past.figures[RUN, :, -1].tolist()
    for n, (run, base, rival) in enumerate(bases):
        if last_runs[n] == run:
            continue
        if names[n] != (name := rival.name if rival else None):
            figures[[SPEEDUP, SPEEDUP_WIDTH], n], names[n] = np.nan, name
        speedup = (rival.speedup, width_of(rival)) if rival else (None, None)
        figures[:, n, -1] = run, base.value, width_of(base), base.yardstick, *speedup
    return PastResults(figures, names).where(~np.isnan(figures[RUN]))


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
