"""Detect drift: a slow change for the worse, beyond the steps already reported."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from speedgate.analysis.alerts.series import (
    STEADY,
    ScaledSeries,
    SeriesValue,
    follows,
    level,
    smoothed,
)
from speedgate.analysis.changes.levels import NEAR
from speedgate.analysis.changes.steps import CONTEXT, LASTING, SHORTEST, Values, is_no_news
from speedgate.model import Ending, Landmark, Shift

SURE = 5.0
"""A drift must be at least this many standard errors to count."""


class Drift:
    """How far a series lies above its reference level, after allowing for known steps."""

    def __init__(
        self,
        scaled: ScaledSeries,
        reference: Sequence[SeriesValue],
        steps: Sequence[Shift],
        settled: Sequence[Shift],
    ) -> None:
        """`steps` and `settled` (earlier drifts that people have dealt with) are discounted."""
        self._scaled, self._reference, self._all_steps = scaled, reference, steps
        last = reference[-1]
        self._steps = [each for each in steps if follows(each.bad, last)]
        self._start = self._first_after(last)
        self._expected = self._stepped(level(scaled.height(each.value) for each in reference), last)
        for each in settled:
            if follows(each.bad, last):
                floor = self._stepped(scaled.height(each.after), each.bad)
                floor[: self._first_after(each.good)] = -math.inf
                self._expected = np.maximum(self._expected, floor)
        self._excess = (scaled.heights - self._expected)[self._start :]
        self._before = float(self._expected[-1])
        self._least = scaled.least(self._before)
        self._count = scaled.enough(len(scaled), self._least)

    def new(self) -> Shift | None:
        """The drift, if it deserves an alert."""
        counts = (each for each in (self._count, NEAR, NEAR // 2) if each <= self._count)
        for count in counts:
            rise = level(self._excess[-count:])
            if len(self._excess) >= count and self._is_real(rise, count):
                return self._shift(rise)
        return None

    def updated(self, known: Shift) -> Shift:
        """An open drift, updated: it may have grown, recovered or vanished."""
        if grown := self.new():
            return replace(grown, good=known.good) if follows(grown.good, known.good) else grown
        scaled = self._scaled
        recent = (level(self._excess[-count:]) for count in (self._count, SHORTEST))
        if any(each >= self._least / 2 for each in recent) and not self._is_the_machine():
            return known
        fell = level(scaled.heights[-self._count :]) < scaled.height(known.after) - self._least / 2
        return replace(known, ended=Ending.RECOVERED if fell else Ending.VANISHED)

    def is_undone(self, known: Shift) -> bool:
        scaled = self._scaled
        before, after = scaled.height(known.before), scaled.height(known.after)
        bound = self._stepped(before + scaled.slack(before, after), known.bad)[-1]
        return all(level(scaled.heights[-count:]) < bound for count in (self._count, SHORTEST))

    def _is_real(self, rise: float, count: int) -> bool:
        shares = 1 / len(self._reference) + 1 / count + len(self._steps) * 2 / NEAR
        needed = max(self._least, SURE * self._scaled.noise(len(self._scaled)) * math.sqrt(shares))
        return (
            rise >= needed
            and self._excess[-SHORTEST:].min() >= self._least / 2
            and not (self._flaps(rise) or self._may_be_a_step(rise) or self._is_the_machine())
        )

    def _flaps(self, rise: float) -> bool:
        """Whether the series often reaches this height and then comes back."""
        low = np.flatnonzero(self._excess < rise / 3)
        onset = int(low[-1]) + 1 if len(low) else 0
        visits = self._excess[max(onset - CONTEXT, 0) : onset] > rise * 2 / 3
        stay = len(self._excess) - onset
        return stay < CONTEXT and is_no_news(visits, stay)

    def _may_be_a_step(self, rise: float) -> bool:
        """Whether most of the rise was sudden and recent. More values will show if it is a step."""
        scaled = self._scaled
        since = [self._first_after(each.bad) - 1 for each in self._steps]
        start = max(len(scaled) - LASTING - NEAR, 0, *since)
        values = smoothed(scaled.heights[start:])
        if len(values) <= SHORTEST:
            return True
        sizes = np.arange(1, len(values))
        sums = np.cumsum(values.mean() - values)[:-1]
        at = int((sums / np.sqrt(sizes * sizes[::-1])).argmax()) + 1
        jump = level(values[at:]) - level(values[:at])
        sudden = jump >= max(rise / 2, 0.8 * self._least) and len(values) - at < STEADY
        return sudden and scaled.is_abrupt(start, start + at, len(scaled))

    def _is_the_machine(self) -> bool:
        scaled = self._scaled
        loss = level(scaled.losses[-self._count :]) - level(map(scaled.loss, self._reference))
        shared = sum(self._loss_at(each) for each in self._steps)
        return loss - shared < self._least / 2

    def _loss_at(self, step: Shift) -> float:
        """How much the speedup fell at a step. Without speedups, as much as the value rose."""
        scaled = self._scaled
        good, bad = scaled.index.get(step.good.run, -1) + 1, scaled.index.get(step.bad.run, 0)
        loss = level(scaled.losses[bad:][:SHORTEST]) - level(scaled.losses[:good][-SHORTEST:])
        return scaled.size(step) if math.isnan(loss) else loss

    def _shift(self, rise: float) -> Shift:
        scaled, calm = self._scaled, smoothed(self._excess)
        noise, points = scaled.noise(len(scaled)), scaled.points[self._start :]
        low = np.flatnonzero(calm[:-1] <= noise)
        onset = int(low[-1]) + 1 if len(low) else 0
        good = points[onset - 1] if onset else self._reference[-1]
        bad = points[onset + int((calm[onset:] >= min(rise - noise, calm[-1])).argmax())]
        return scaled.shift(self._before, self._before + rise, good.landmark, bad.landmark)

    def _stepped(self, height: float, since: SeriesValue | Landmark) -> Values:
        """The expected height at each index: `height` plus the steps after `since`."""
        heights = np.full(len(self._scaled), height)
        for each in self._all_steps:
            if follows(each.bad, since):
                heights[self._scaled.index.get(each.bad.run, 0) :] += self._scaled.size(each)
        return heights

    def _first_after(self, mark: SeriesValue | Landmark) -> int:
        if mark.run in self._scaled.index:
            return self._scaled.index[mark.run] + 1
        return sum(not follows(each, mark) for each in self._scaled.points)
