"""The noise and the level of many series at once.

Each array has a line for each series, oldest run first, with NaN where there is no value. Values
are logarithms, or on a similar scale, and more is worse.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.int64]

ENOUGH_RUNS = 5
"""With this many runs, a series' own noise replaces the assumed one."""
MOST_EARLY_NOISE = 0.15
"""With fewer runs a step cannot be told from noise, so the estimate is kept under this."""
WIDTHS = (3, 7, 15, 31)
"""The level is the median of one of these numbers of latest runs."""
LEAST_JUMP = 0.04


class Expected(NamedTuple):
    """What the next run should give, as known after each run."""

    level: Floats
    latest: Floats
    """The latest value if it jumped away from the level, as a step or a spike; else the level."""
    runs: Integers
    """How many runs the level rests on."""

    def after(self, columns: slice) -> "Expected":
        return Expected(self.level[:, columns], self.latest[:, columns], self.runs[:, columns])

    def beyond(self, values: Floats) -> Floats:
        """How far `values` lie beyond both the level and the latest value; 0 between the two."""
        low, high = np.minimum(self.level, self.latest), np.maximum(self.level, self.latest)
        return values - np.clip(values, low, high)


def noise(values: Floats) -> tuple[Floats, Integers]:
    """Columns of each series' standard deviation, and of how many moves that rests on.

    It comes from the 95th percentile of the moves between runs, so that recurring spikes count. A
    move that was never undone is a step and is left out, as is the single largest move.
    """
    moves = np.diff(values, prepend=np.nan)
    halfway, backwards = values - moves / 2, values[:, ::-1]
    lowest, highest = (each.accumulate(backwards, axis=1)[:, ::-1] for each in (np.fmin, np.fmax))
    early = counts(values) < ENOUGH_RUNS
    counted = ((lowest <= halfway) & (halfway <= highest)) | (abs(moves) < LEAST_JUMP / 2) | early
    sizes = np.sort(np.where(counted, abs(moves), np.nan))
    count = counts(sizes)
    rank = np.clip(0.95 * (count + 1), 1, np.maximum(count - (count > 2), 1)).astype(np.int64)
    # The expected size of that move, if the noise were normal with a deviation of 1.
    share = 0.5 + 0.5 * (rank - 0.375) / (np.maximum(count, 1) + 0.25)
    unit = np.vectorize(NormalDist(0, np.sqrt(2)).inv_cdf, otypes=[np.float64])(share)
    deviation = np.nan_to_num(np.take_along_axis(sizes, rank - 1, axis=1) / unit)
    return np.where(early, np.minimum(deviation, MOST_EARLY_NOISE), deviation), count


def levels(values: Floats, deviation: Floats) -> Expected:
    """Take the median of as many runs as agree with the latest ones, so that it follows a step."""
    known = np.cumsum(~np.isnan(values), axis=1)
    level, runs = values, np.ones_like(known)
    low, high = np.full_like(values, -np.inf), np.full_like(values, np.inf)
    for width in WIDTHS:
        median, reach = trailing_median(values, width), 3 * deviation / np.sqrt(width)
        agrees = (low <= median) & (median <= high)
        level, runs = np.where(agrees, median, level), np.where(agrees, width, runs)
        low = np.where(agrees, np.maximum(low, median - reach), np.inf)
        high = np.minimum(high, median + reach)
    # One fast run may be a lucky one, but three gains in a row are not.
    least_gain = -_windows(np.diff(values, prepend=np.nan), 3).max(axis=-1)
    level = np.where(least_gain > np.maximum(deviation, 0.01), values, level)
    latest = np.where(is_jump(values - level, deviation), values, level)
    return Expected(level, latest, np.clip(known, 1, runs))


def is_jump(moves: Floats, deviation: Floats) -> Flags:
    return abs(moves) > np.maximum(4 * deviation, LEAST_JUMP)


def stayed(values: Floats, moves: Floats) -> Flags:
    """Whether most of the next few runs kept over half of each value's move."""
    later = trailing_median(values[:, ::-1], 5)[:, ::-1]
    return np.asarray((later - values) * np.sign(moves) > -abs(moves) / 2)


def trailing_median(values: Floats, width: int) -> Floats:
    return middle(_windows(values, width))[..., 0]


def middle(values: Floats) -> Floats:
    """The median along the last axis, without NaN. Of two middle values it takes the worse."""
    return np.take_along_axis(np.sort(values), counts(values) // 2, axis=-1)


def counts(values: Floats) -> Integers:
    return np.asarray(np.count_nonzero(~np.isnan(values), axis=-1, keepdims=True))


def _windows(values: Floats, width: int) -> Floats:
    width = min(width, values.shape[1] + 1)
    padded = np.concatenate([np.full((len(values), width), np.nan), values], axis=1)
    return sliding_window_view(padded, width, axis=1)[:, 1:]
