"""Put a series' values on a scale where changes add up and more is worse.

A value on that scale is called a height. It is usually the value's logarithm.
"""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from speedgate.analysis.changes.levels import NEAR
from speedgate.analysis.changes.steps import SHORTEST, Values
from speedgate.model import Direction, Landmark, Series, Shift

STEADY = 20
"""The most values that are taken together as one level."""
RAMPS = (7, 10, 14, 20)
"""A change is abrupt if a step fits it about as well as slopes of these lengths do."""


@dataclass(frozen=True, slots=True)
class SeriesValue:
    """A series' value in one run."""

    run: int
    commit: str | None
    date: datetime
    value: float
    direction: Direction
    source: str | None
    speedups: dict[str | None, float]
    """By baseline, fastest first. The key None holds the speedup over the yardstick."""

    @property
    def landmark(self) -> Landmark:
        return Landmark(run=self.run, commit=self.commit, date=self.date)


def follows(later: SeriesValue | Landmark, earlier: SeriesValue | Landmark) -> bool:
    return (later.date, later.run) > (earlier.date, earlier.run)


def level(values: Iterable[float]) -> float:
    """The median, ignoring NaN. With no values it is NaN, so every comparison with it is false."""
    present = [float(each) for each in values if not math.isnan(each)]
    return statistics.median(present) if present else math.nan


def smoothed(values: Values) -> Values:
    """The values without single spikes. Steps and slopes stay as they are."""
    padded = np.concatenate([values[:1], values, values[-1:]])
    medians: Values = np.sort([padded[:-2], values, padded[2:]], axis=0)[1]
    return medians


class ScaledSeries:
    """A series' values since its source last changed, with each commit's runs kept together."""

    def __init__(
        self,
        series: Series,
        points: Sequence[SeriesValue],
        others: Iterable[float],
        threshold: float,
    ) -> None:
        """`others` are values from elsewhere, such as a pin's, that must fit on the same scale."""
        firsts: dict[str | int, int] = {}
        for index, each in enumerate(points):
            firsts.setdefault(each.commit or each.run, index)
        ordered = sorted(points, key=lambda each: firsts[each.commit or each.run])
        self.series, self.latest, self._threshold = series, ordered[-1], threshold
        self.points = [each for each in ordered if each.source == self.latest.source]
        self.index = {each.run: index for index, each in enumerate(self.points)}
        values = [*(each.value for each in self.points), *others]
        self._sign = 1 if self.latest.direction is Direction.LOWER else -1
        self._unit = None if min(values) > 0 else max(map(abs, values)) or 1.0
        self.heights = np.array([self.height(each.value) for each in self.points])
        self.losses = np.array([self.loss(each) for each in self.points])

    def __len__(self) -> int:
        return len(self.points)

    def height(self, value: float) -> float:
        return self._sign * (math.log(value) if self._unit is None else value / self._unit)

    def value(self, height: float) -> float:
        signed = self._sign * height
        value = math.exp(min(signed, 709)) if self._unit is None else signed * self._unit
        # Round, so that a count stays whole. Adding 0.0 turns -0.0 into 0.0.
        return float(f"{value:.14g}") + 0.0

    def loss(self, point: SeriesValue) -> float:
        """The speedup as a height, or NaN. Unlike the value, it is unmoved by a slower machine."""
        speedup = point.speedups.get(next(iter(self.latest.speedups), None), 0)
        return -math.log(speedup) if speedup > 0 else math.nan

    def size(self, shift: Shift) -> float:
        return self.height(shift.after) - self.height(shift.before)

    def least(self, height: float) -> float:
        """The smallest rise from this height that deserves an alert."""
        if self._unit is None:
            return max(math.log1p(self._threshold) - 1e-9, 1e-9)
        return max(self._threshold * abs(height) - 1e-12, 1e-12)

    def slack(self, before: float, after: float) -> float:
        """A rise counts as recovered once less than this remains of it."""
        return min(self.least(before), (after - before) / 2)

    def noise(self, around: int) -> float:
        """The standard deviation near an index, estimated from detrended differences."""
        around = min(around, len(self) - 1)
        jumps = np.diff(self.heights[max(around - 2 * STEADY, 0) : around + STEADY])
        deviations = np.sort(np.abs(jumps - level(jumps)))
        spread = float(deviations[(len(jumps) - 1) * 7 // 10]) / 1.47 if len(jumps) else 0.0
        return max(spread, self.least(float(self.heights[around])) / 20)

    def enough(self, around: int, rise: float) -> int:
        """How many values near an index are needed to know a level to well within `rise`."""
        return max(math.ceil(min(8 * self.noise(around) / rise, STEADY**0.5 - 1e-9) ** 2), SHORTEST)

    def may_step(self) -> bool:
        """Whether the series ever rises by the threshold. This saves most change-point searches."""
        calm = smoothed(self.heights)
        rise = (calm - np.minimum.accumulate(calm)).max()
        return bool(rise >= self.least(float(np.abs(calm).min())))

    def may_slope(self, cut: int) -> bool:
        """Whether the rise at `cut` is small enough to be a part of a slope."""
        before = level(self.heights[max(cut - SHORTEST, 0) : cut])
        rise = level(self.heights[cut : cut + SHORTEST]) - before
        return 0 < rise < self.least(before) + 2 * self.noise(cut)

    def leaps(self, cut: int) -> bool:
        """Whether the series clearly rises by the threshold between two neighbouring values."""
        edge = float(self.heights[max(cut - 2, 0) : cut].max())
        rise = float(self.heights[cut : cut + 2].min()) - edge
        return rise >= self.least(edge) + 2 * self.noise(cut)

    def is_abrupt(self, start: int, cut: int, end: int) -> bool:
        """Whether the values from `start` to `end` rise at `cut`, rather than along a slope."""
        if self.leaps(cut):
            return True
        start, end = max(start, cut - NEAR), min(end, cut + NEAR)
        values, at, noise = self.heights[start:end], cut - start, self.noise(cut)
        calm = smoothed(values)
        values = np.where(np.abs(values - calm) > 3 * noise, calm, values)
        offsets = np.arange(len(values)) - at + 0.5
        shapes = np.array(
            [
                np.clip((offsets - centre) / length, -0.5, 0.5)
                for length in (1, *RAMPS)
                for centre in ((0,) if length == 1 else range(-6, 7))
            ]
        )
        shapes -= shapes.mean(axis=1, keepdims=True)
        explained = (shapes @ values) ** 2 / np.maximum((shapes**2).sum(axis=1), 1e-9)
        return bool(explained[1:].max() - explained[0] < 3 * noise**2)

    def shift(self, before: float, after: float, good: Landmark, bad: Landmark) -> Shift:
        """The shift from one height to another, in the series' own unit."""
        old, new = self.value(before), self.value(after)
        change = new / old - 1 if old else math.inf
        named = {name: value for name, value in vars(self.series).items() if name != "id"}
        return Shift(
            **named,
            series=self.series.id,
            direction=self.latest.direction,
            source=self.latest.source,
            before=old,
            after=new,
            change=change if math.isfinite(change) else None,
            good=good,
            bad=bad,
        )
