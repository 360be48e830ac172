"""Estimate a series' current level and its noise from its last few runs.

A change that lasts is a step, not noise. A change that is undone is noise, unless it is the only
one: a single outlier would otherwise hide regressions for as long as it stayed in the window.
Values are logarithms, or on a similar scale, and more is worse.
"""

import itertools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median, median_low
from typing import NamedTuple

from speedgate.analysis.timing.estimates import QUARTILE

ENOUGH_RUNS = 5
"""With this many runs, a series' own spread replaces the assumed noise."""
LEAST_JUMP = 0.04
SHORT_JUMPS = (0.1, 0.4)
"""With too few runs to know the noise, the size of a jump is kept within these bounds."""
SHIFT = 30
"""A stretch without jumps is split into two levels if the F statistic exceeds this."""
TREND = 2.8
"""A series has a trend if its moves in one direction lead by this many standard deviations."""
LASTING = 8
"""A return to an earlier level counts as a step, not as flapping, after this many runs."""


class Reference(NamedTuple):
    """What a new run of unchanged code should give."""

    value: float
    runs: int
    """How many runs `value` rests on."""
    noise: float
    """The standard deviation of one run."""
    freedom: int
    """The degrees of freedom behind `noise`; with 0, nothing is known of it."""
    visited: tuple[float, float] | None = None
    """The range of values that the series has reached and then come back from."""
    freak: int | None = None
    """How many runs ago the single outlier began that `noise` leaves out."""
    fresh_gain: bool = False
    """The latest runs are far better than `value`, but too few to rule out luck."""


@dataclass(eq=False)
class _Level:
    values: list[float]
    start: int
    strays: list["_Level"] = field(default_factory=list)
    """The stretches that left this level and then returned to it."""

    @property
    def centre(self) -> float:
        return median(self.values)


def reference(values: Sequence[float], head: float, *, trust_gain: bool = False) -> Reference:
    """The reference for the run `head`, after `values`, which are oldest first."""
    moves = list(map(operator.sub, values[1:], values))
    if trending := _trend(values, moves):
        return trending
    jump = _jump(moves)
    squares = _squares(values)
    if not moves or (max(map(abs, moves)) <= jump and not _shift(values, squares)):
        noise = math.sqrt(squares / len(moves)) if moves else 0.0
        return Reference(median(values), len(values), noise, len(moves))
    levels = _levels(_stretches(values, moves, jump), jump)
    strays = [stray for level in levels for stray in level.strays]
    current = _current(levels, head, settled=1 if trust_gain else 3 if strays else 2)
    recurring = len(strays) > 1
    squares, freedom = 0.0, 0
    for level in levels:
        counted = level.values
        if recurring:
            counted = counted + [value for stray in level.strays for value in stray.values]
        squares += _squares(counted)
        freedom += len(counted) - 1
    # If the series flaps, it may well return to the level that it has just left.
    left = levels[-2:-1] if strays and _near(strays, levels[-1], jump) else []
    seen = [value for level in strays + left for value in level.values]
    centre = current.centre
    return Reference(
        value=centre,
        runs=len(current.values),
        noise=math.sqrt(squares / freedom) if freedom else 0.0,
        freedom=freedom,
        visited=(min(seen) - LEAST_JUMP, max(seen) + LEAST_JUMP) if seen else None,
        freak=len(values) - strays[0].start if len(strays) == 1 else None,
        fresh_gain=current is not levels[-1] and levels[-1].centre < centre,
    )


def _jump(moves: Sequence[float]) -> float:
    """The smallest change between two runs that is too large to be noise."""
    if not moves:
        return math.inf
    # With few moves their median may be much too low, so allow more.
    far = (4 + 24 / (len(moves) + 1)) * median_low(map(abs, moves)) / QUARTILE
    if len(moves) + 1 < ENOUGH_RUNS:
        return min(max(far, SHORT_JUMPS[0]), SHORT_JUMPS[1])
    return max(far, LEAST_JUMP)


def _trend(values: Sequence[float], moves: Sequence[float]) -> Reference | None:
    """If the series keeps moving in one direction, its latest value is the reference."""
    rises = len([move for move in moves if move > 0])
    lead = rises - (len(moves) - moves.count(0)) / 2
    if abs(lead) < TREND * math.sqrt((len(values) + 1) / 12):
        return None
    slope = median(moves)
    off = [move - slope for move in moves]
    jump = _jump(off)
    if abs(off[-1]) > jump:
        return None
    usual = [each for each in off if abs(each) <= jump]
    freedom = len(usual) - 1
    return Reference(values[-1], 1, math.sqrt(_squares(usual) / max(2 * freedom, 1)), freedom)


def _stretches(values: Sequence[float], moves: Sequence[float], jump: float) -> list[_Level]:
    cuts = [index for index, move in enumerate(moves, 1) if abs(move) > jump]
    return [
        stretch
        for start, end in itertools.pairwise([0, *cuts, len(values)])
        for stretch in _split(list(values[start:end]), start)
    ]


def _split(values: list[float], start: int) -> list[_Level]:
    """Split a stretch at steps that are too small to show as a jump between two runs."""
    at = _shift(values, _squares(values))
    if at is None:
        return [_Level(values, start)]
    return _split(values[:at], start) + _split(values[at:], start + at)


def _shift(values: Sequence[float], squares: float) -> int | None:
    """The index at which the values split into two levels, if there is one."""
    size = len(values)
    # Without a step, the overall spread matches the spread of the moves between runs.
    if size < 6 or squares <= 0.75 * math.dist(values[1:], values[:-1]) ** 2 + 1e-18:
        return None
    mean = sum(values) / size
    sums = list(itertools.accumulate(value - mean for value in values))
    gain, at = max((sums[at - 1] ** 2 * size / (at * (size - at)), at) for at in range(3, size - 2))
    return at if gain * (size - 2) > SHIFT * (squares - gain) else None


def _levels(stretches: Sequence[_Level], jump: float) -> list[_Level]:
    """Join stretches into levels, oldest first.

    When a stretch returns to an earlier level, the levels in between become that level's strays.
    """
    levels, away = [stretches[0]], False
    for stretch in stretches[1:]:
        top = levels[-1]
        reach = min(jump, abs(stretch.centre - top.centre) / 3)
        home = next((each for each in levels[-2::-1] if _near([each], stretch, reach)), None)
        was_away, away = away, False
        if was_away and _near([top], stretch, jump):
            top.values += stretch.values
        elif home is not None:
            since = levels[levels.index(home) + 1 :]
            del levels[-len(since) :]
            home.strays += [stray for level in since for stray in level.strays]
            home.strays.append(_Level([x for level in since for x in level.values], since[0].start))
            home.values += stretch.values
        elif len(stretch.values) < LASTING and _near(top.strays, stretch, reach):
            top.strays.append(stretch)
            away = True
        else:
            levels.append(stretch)
    return levels


def _current(levels: Sequence[_Level], head: float, settled: int) -> _Level:
    """The level to compare with: the last one, unless it has too few runs to be trusted."""
    last = levels[-1]
    if len(levels) == 1:
        return last
    before = levels[-2]
    if last.centre > before.centre:
        # One slow run may be a spike. If head is back at the earlier level, compare with that.
        recovered = len(last.values) == 1 and head < (last.centre + before.centre) / 2
        return before if recovered else last
    # Three improvements in a row are unlikely to be luck.
    centres = [level.centre for level in levels[-4:]]
    steady = len(centres) == 4 and centres == sorted(centres, reverse=True)
    return last if steady or len(last.values) >= settled else before


def _near(levels: Sequence[_Level], other: _Level, reach: float) -> bool:
    centre = other.centre
    return any(abs(level.centre - centre) <= reach for level in levels)


def _squares(values: Sequence[float]) -> float:
    """The sum of the squared distances from the mean."""
    return math.dist(values, [sum(values) / len(values)] * len(values)) ** 2
