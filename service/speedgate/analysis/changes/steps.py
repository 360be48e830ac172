"""Find the level shifts of a series. docs/detection.md explains the method."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from speedgate.analysis.timing.student import t_quantile

Values = NDArray[np.float64]

SHORTEST = 3
"""Fewer values than this at a level are a spike."""
BRIEF = 5
"""A level shorter than this, after which the series goes back, is a burst of spikes."""
LASTING = 16
"""A level at least this long may overlap its neighbour and still count as different."""
CONTEXT = 60
"""How many values on each side of a step are used to judge it."""
PENALTY = 7.0
"""What a proposed step costs, in log likelihood."""
RANK_SCORE = 4.0
"""The rank statistic, in standard deviations, that two overlapping levels need."""
CLEAR = 3.5
"""The gap, in standard deviations, that two levels need if they do not overlap."""
WANDER = 0.03
"""The relative change that even a quiet machine shows for a while."""
STILL = 20
"""A step of this many standard deviations counts even if it is smaller than WANDER."""
CHANCE = 1e-4
"""A gap or a stay counts if noise or flapping would cause it with at most this probability."""
FINEST = 1e-4
"""The noise that even a constant series is taken to have."""
MOST_LEVELS = 256


def change_points(values: Iterable[float | None]) -> list[int]:
    """The first index of each new level, in order.

    None, NaN and infinities are gaps: they keep their indices and count for nothing.
    """
    given = np.array([math.nan if each is None else each for each in values], dtype=float)
    places = np.flatnonzero(np.isfinite(given))
    if len(places) < 2 * SHORTEST or given[places].min() == given[places].max():
        return []
    series = _relative(given[places])
    noise = _noise(series)
    starts = _pruned(series, _proposed(series, noise))
    if (calm := _without_flapping(series, starts)) != starts:
        starts = _pruned(series, calm)
    return [int(places[start]) for start in _placed(series, noise, starts)]


def _relative(values: Values) -> Values:
    """The values' logarithms. With zero or negative values, a function that is close to them."""
    if values.min() > 0:
        return np.log(values)
    scaled = values / np.abs(values).max()
    knee = max(np.median(np.abs(scaled[scaled != 0])), 1e-12) / 10
    bent: Values = np.arcsinh(scaled / knee)
    return bent


def _noise(series: Values) -> Values:
    """The standard deviation around each value, from differences, which steps barely raise."""
    jumps = np.abs(np.diff(series, prepend=series[1]))
    windows = sliding_window_view(np.pad(jumps, 10, mode="reflect"), 21)
    ranked = np.sort(windows, axis=1)
    # The upper tercile is the steadier estimate, but spikes reach it before they reach the median.
    local = np.minimum(ranked[:, 13] / 1.35, 2 * ranked[:, 10])
    noise: Values = np.maximum(local, max(np.median(local) / 2, FINEST))
    return noise


def _misfit(series: Values, noise: Values, levels: Values) -> Values:
    """Each value's cost at each level, under Student's t: a spike's cost is bounded."""
    scaled = (series[:, None] - levels) / noise[:, None]
    return np.minimum(2.5 * np.log1p(scaled * scaled / 4), 0.9 * PENALTY)


def _proposed(series: Values, noise: Values) -> list[int]:
    """Propose the starts of levels by dynamic programming. It often proposes too many."""
    levels = np.unique(series)
    levels = levels[:: math.ceil(len(levels) / MOST_LEVELS)]
    total = np.zeros(len(levels))
    best, moved = [], []
    for costs in _misfit(series, noise, levels):
        best.append(total.argmin())
        ceiling = total[best[-1]] + PENALTY
        moved.append(total > ceiling)
        total = np.minimum(total, ceiling) + costs
    level, starts = total.argmin(), []
    for index in range(len(series) - 1, 0, -1):
        if moved[index][level]:
            level = best[index]
            starts.append(index)
    return starts[::-1]


def _pruned(series: Values, starts: list[int]) -> list[int]:
    """Merge the two most similar neighbouring levels, until every remaining step is significant."""
    bounds = [0, *starts, len(series)]
    strengths = [_strength(series, *bounds[at : at + 3]) for at in range(len(starts))]
    while strengths and min(strengths) < 1:
        weakest = strengths.index(min(strengths))
        del bounds[weakest + 1], strengths[weakest]
        for at in range(max(weakest - 1, 0), min(weakest + 1, len(strengths))):
            strengths[at] = _strength(series, *bounds[at : at + 3])
    return bounds[1:-1]


def _without_flapping(series: Values, starts: list[int]) -> list[int]:
    """Merge levels that go away, come back and go away again: the series is only flapping."""
    levels = [_Level.of(series, *each) for each in itertools.pairwise([0, *starts, len(series)])]
    within: set[int] = set()
    for excursions, group in itertools.groupby(levels, lambda each: _is_excursion(series, each)):
        _, *rest = group
        if excursions and len(rest) >= 2:
            within.update(each.start for each in rest)
    return [start for start in starts if start not in within]


@dataclass(frozen=True)
class _Level:
    values: Values
    """Sorted."""
    start: int
    end: int

    @classmethod
    def of(cls, series: Values, start: int, end: int) -> "_Level":
        return cls(np.sort(series[start:end]), start, end)

    def __len__(self) -> int:
        return self.end - self.start

    @property
    def centre(self) -> float:
        return float(self.values[len(self) // 2] + self.values[(len(self) - 1) // 2]) / 2

    @property
    def spread(self) -> float:
        """A robust standard deviation, from the distance that four values in five stay within."""
        deviations = np.sort(np.abs(self.values - self.centre))
        return float(deviations[min(len(self) * 4 // 5, len(self) - 1)]) / 1.28


def _strength(series: Values, start: int, step: int, end: int) -> float:
    """The evidence for a step between two levels, scaled so that 1 or more is a step."""
    before = _Level.of(series, max(start, step - CONTEXT), step)
    after = _Level.of(series, step, min(end, step + CONTEXT))
    short, long = sorted((before, after), key=len)
    gap = abs(after.centre - before.centre)
    # Of the insignificant steps the smallest is merged first, so a spike joins the nearer level.
    hopeless = gap / (1 + gap)
    excursion = _is_excursion(series, short)
    if len(short) < (BRIEF if excursion else SHORTEST):
        return hopeless - 1
    if len(short) < LASTING and _flaps(series, short, long):
        return hopeless

    count = len(short) + len(long)
    pooled = math.sqrt(sum(len(each) * each.spread**2 for each in (short, long)) / count)
    noise = max(pooled, short.spread / 2, FINEST)
    # The spread of a few values may be small by luck, which Student's t allows for.
    needed = t_quantile(count - 2, CHANCE) * math.sqrt(1 / len(short) + 1 / len(long))
    size = gap / min(WANDER, STILL * noise)
    clear = min(gap / (max(needed, CLEAR) * noise), size)
    if excursion:
        return clear * len(short) / (2 * LASTING)
    return max(clear, min(_rank_score(before, after) / RANK_SCORE, size))


def _is_excursion(series: Values, level: _Level) -> bool:
    """Whether this level is short, and the series then returns to where it was."""
    if len(level) >= LASTING or level.start == 0 or level.end == len(series):
        return False
    earlier = _Level.of(series, max(0, level.start - BRIEF), level.start).centre
    later = _Level.of(series, level.end, min(len(series), level.end + BRIEF)).centre
    return abs(later - earlier) < min(abs(level.centre - earlier), abs(level.centre - later))


def _flaps(series: Values, level: _Level, other: _Level) -> bool:
    """Whether `other` reaches this level so often that a stay of this length means nothing."""
    reach = abs(level.centre - other.centre) / 3
    visits = np.abs(series[other.start : other.end] - level.centre) < reach
    return is_no_news(visits, len(level))


def is_no_news(visits: NDArray[np.bool_], stay: int) -> bool:
    """Whether earlier visits to a level make a stay of this length unremarkable. One never does."""
    lengths = [len(each) for each in visits.tobytes().split(b"\0") if each]
    return len(lengths) > 1 and (stay <= 2 * max(lengths) or bool(visits.mean() ** stay > CHANCE))


def _rank_score(before: _Level, after: _Level) -> float:
    """Mann and Whitney's statistic, in standard deviations."""
    sides = (np.searchsorted(before.values, after.values, side) for side in ("left", "right"))
    pairs = len(before) * len(after)
    wins = sum(int(ranks.sum()) for ranks in sides) / 2
    return abs(wins - pairs / 2) / math.sqrt(pairs * (len(before) + len(after) + 1) / 12)


def _placed(series: Values, noise: Values, starts: list[int]) -> list[int]:
    """Move each step to the position that best separates its two levels."""
    bounds = [0, *starts, len(series)]
    centres = np.array([_Level.of(series, *each).centre for each in itertools.pairwise(bounds)])
    for at in range(1, len(bounds) - 1):
        span = slice(bounds[at - 1], bounds[at + 1])
        costs = _misfit(series[span], noise[span], centres[at - 1 : at + 1])
        lead = np.cumsum(costs[:, 0] - costs[:, 1])[SHORTEST - 1 : -SHORTEST]
        bounds[at] = span.start + SHORTEST + int(lead.argmin())
    return bounds[1:-1]
