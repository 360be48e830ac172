"""Find what moved all the times of a run together, such as a slow runner."""

import numpy as np

from speedgate.analysis.verdicts.levels import Floats, Integers, middle, trailing_medians

MANY_ROWS = 5
"""A run with fewer times than this has no shift: their median may well be the regression."""
SMOOTHING = 15
LOADING_SPREAD = 0.3
"""How far from 1 a loading is expected to lie, until the history shows otherwise."""


def past_shifts(values: Floats, runs: Integers) -> tuple[Floats, Floats]:
    """For each value, how far its run lay from the runs around it. Then each series' loading.

    A loading says how far a series moves when the whole run moves by 1.
    """
    last = values.shape[1] - 1
    centred = np.minimum(np.arange(last + 1) + SMOOTHING // 2, last)
    off = values - trailing_medians(values, [SMOOTHING])[0][:, centred]
    shifts = run_medians(off, runs)
    noise = np.maximum(2 * middle(abs(off - shifts)), 0.005)
    # Least squares, drawn towards 1. A series' own spikes and steps are cut down first.
    limit = 3 * noise + abs(shifts)
    together = np.nansum(np.clip(off - shifts, -limit, limit) * shifts, axis=1, keepdims=True)
    weight = np.sum(shifts**2, axis=1, keepdims=True) + (2 * noise / LOADING_SPREAD) ** 2
    return shifts, 1 + together / weight


def run_medians(values: Floats, runs: Integers) -> Floats:
    """For each value, the median of those of the same run; 0 if that run has too few.

    `runs` numbers the runs from 0.
    """
    known = ~np.isnan(values)
    given, owners = values[known], runs[known]
    sizes = np.bincount(owners)
    order = np.argsort(given)
    # A stable sort of small integers is a radix sort, and many times as fast as `np.lexsort`.
    by_run = np.argsort(owners.astype(np.min_scalar_type(len(sizes)))[order], kind="stable")
    ordered, starts = given[order[by_run]], np.cumsum(sizes) - sizes
    medians = (ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2
    found = np.zeros_like(values)
    found[known] = np.where(sizes >= MANY_ROWS, medians, 0)[owners]
    return found
