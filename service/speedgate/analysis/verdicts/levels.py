"""The noise and the level of many series at once.

Each array has a line for each series, oldest run first, with NaN where there is no value. Values
are logarithms, or on a similar scale, and more is worse.
"""

from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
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
    unit = for_each(NormalDist(0, np.sqrt(2)).inv_cdf, share)
    deviation = np.nan_to_num(np.take_along_axis(sizes, rank - 1, axis=1) / unit)
    return np.where(early, np.minimum(deviation, MOST_EARLY_NOISE), deviation), count


def levels(values: Floats, deviation: Floats) -> Expected:
    """Take the median of as many runs as agree with the latest ones, so that it follows a step."""
    known = np.cumsum(~np.isnan(values), axis=1)
    level, runs = values, np.ones_like(known)
    low, high = np.full_like(values, -np.inf), np.full_like(values, np.inf)
    for width, central in zip(WIDTHS, trailing_medians(values, WIDTHS), strict=True):
        reach = 3 * deviation / np.sqrt(width)
        agrees = (low <= central) & (central <= high)
        level, runs = np.where(agrees, central, level), np.where(agrees, width, runs)
        low = np.where(agrees, np.maximum(low, central - reach), np.inf)
        high = np.minimum(high, central + reach)
    # One fast run may be a lucky one, but three gains in a row are not.
    gain = np.diff(values, prepend=np.full((len(values), 3), np.nan)) < -np.maximum(deviation, 0.01)
    level = np.where(gain[:, 2:] & gain[:, 1:-1] & gain[:, :-2], values, level)
    latest = np.where(is_jump(values - level, deviation), values, level)
    return Expected(level, latest, np.clip(known, 1, runs))


def is_jump(moves: Floats, deviation: Floats) -> Flags:
    return abs(moves) > np.maximum(4 * deviation, LEAST_JUMP)


def steps(values: Floats, moves: Floats, deviation: Floats) -> Flags:
    """Which moves were jumps, of which most of the next few runs kept over half."""
    found = is_jump(moves, deviation)
    lines = found.any(axis=1)
    values, moves = values[lines], moves[lines]
    later = trailing_medians(values[:, ::-1], [5])[0][:, ::-1]
    found[lines] &= (later - values) * np.sign(moves) > -abs(moves) / 2
    return found


def trailing_medians(values: Floats, widths: Sequence[int]) -> list[Floats]:
    """For each of the rising widths, the `middle` of so many values up to each column.

    Sorting every window would take most of a gate's time. So each line is sorted once, and the
    windows hold ranks, which take a byte each. They all grow together, by insertion sort.
    """
    lines, columns = values.shape
    padded = np.concatenate([values, np.full((lines, 1), np.nan)], axis=1)
    starts = np.arange(lines) * (columns + 1)
    order = np.argsort(np.where(np.isnan(padded), np.inf, padded)) + starts[:, None]
    ordered = padded.take(order)
    ranks = np.empty(padded.shape, np.min_scalar_type(columns))
    ranks.ravel()[order] = np.arange(columns + 1, dtype=ranks.dtype)
    ranks, known = ranks.T[:-1].copy(), ~np.isnan(values.T.copy())

    # A window keeps only its lower half, which has the median.
    windows = np.full((widths[-1] // 2 + 1, columns, lines), columns, ranks.dtype)
    sizes, places = np.zeros(ranks.shape, np.uint8), np.arange(ranks.size).reshape(ranks.shape)
    medians = []
    for back in range(widths[-1]):
        if back < columns:
            new, window = ranks[: columns - back], windows[: back + 1, back:]
            np.minimum(window[1:], np.maximum(window[:-1], new), out=window[1:])
            np.minimum(window[0], new, out=window[0])
            sizes[back:] += known[: columns - back]
        if back + 1 in widths:
            rank = windows.take((sizes // 2).astype(np.int64) * ranks.size + places)
            medians.append(ordered.take(rank.T + starts[:, None]))
    return medians


def middle(values: Floats) -> Floats:
    """The median along the last axis, without NaN. Of two middle values it takes the worse."""
    return np.take_along_axis(np.sort(values), counts(values) // 2, axis=-1)


def median(values: Floats) -> Floats:
    """Like `middle`, but of two middle values it takes the mean."""
    ordered, count = np.sort(values), counts(values)
    low, high = (np.take_along_axis(ordered, at, -1) for at in ((count - 1) // 2, count // 2))
    return np.asarray((low + high) / 2)


def counts(values: Floats) -> Integers:
    return np.asarray(np.count_nonzero(~np.isnan(values), axis=-1, keepdims=True))


def for_each(function: Callable[[float], float], values: Floats) -> Floats:
    """Apply a slow function once to each distinct value."""
    distinct, places = np.unique(values, return_inverse=True)
    return np.array(list(map(function, distinct.tolist())))[places].reshape(values.shape)
