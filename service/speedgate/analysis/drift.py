"""Slow change from a reference, beyond what has been reported already."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from speedgate.analysis.steps import CONTEXT, LASTING, SHORTEST, Values, is_no_news
from speedgate.analysis.track import NEAR, STEADY, Reading, Track, follows, level, smoothed
from speedgate.model import Ending, Landmark, Shift

SURE = 5.0
"""In standard errors of a mean: the least drift that is not noise."""


class Drift:
    """How far a track lies above its reference and the steps since."""

    def __init__(
        self,
        track: Track,
        reference: Sequence[Reading],
        steps: Sequence[Shift],
        settled: Sequence[Shift],
    ) -> None:
        """`steps` and `settled`, earlier drifts that people have dealt with, are not news."""
        self._track, self._reference, self._all_steps = track, reference, steps
        last = reference[-1]
        self._steps = [each for each in steps if follows(each.bad, last)]
        self._start = self._first_after(last)
        self._expected = self._stepped(level(track.height(each.value) for each in reference), last)
        for each in settled:
            if follows(each.bad, last):
                floor = self._stepped(track.height(each.after), each.bad)
                floor[: self._first_after(each.good)] = -math.inf
                self._expected = np.maximum(self._expected, floor)
        self._excess = (track.heights - self._expected)[self._start :]
        self._before = float(self._expected[-1])
        self._least = track.least(self._before)
        self._count = track.enough(len(track), self._least)

    def new(self) -> Shift | None:
        """The drift, if it deserves an alert."""
        counts = (each for each in (self._count, NEAR, NEAR // 2) if each <= self._count)
        for count in counts:
            rise = level(self._excess[-count:])
            if len(self._excess) >= count and self._is_real(rise, count):
                return self._shift(rise)
        return None

    def updated(self, known: Shift) -> Shift:
        """An open drift grows with its series."""
        if grown := self.new():
            return replace(grown, good=known.good) if follows(grown.good, known.good) else grown
        track = self._track
        recent = (level(self._excess[-count:]) for count in (self._count, SHORTEST))
        if any(each >= self._least / 2 for each in recent) and not self._is_the_machine():
            return known
        fell = level(track.heights[-self._count :]) < track.height(known.after) - self._least / 2
        return replace(known, ended=Ending.RECOVERED if fell else Ending.VANISHED)

    def is_undone(self, known: Shift) -> bool:
        track = self._track
        before, after = track.height(known.before), track.height(known.after)
        bound = self._stepped(before + track.slack(before, after), known.bad)[-1]
        return all(level(track.heights[-count:]) < bound for count in (self._count, SHORTEST))

    def _is_real(self, rise: float, count: int) -> bool:
        shares = 1 / len(self._reference) + 1 / count + len(self._steps) * 2 / NEAR
        needed = max(self._least, SURE * self._track.noise(len(self._track)) * math.sqrt(shares))
        return (
            rise >= needed
            and self._excess[-SHORTEST:].min() >= self._least / 2
            and not (self._flaps(rise) or self._may_be_a_step(rise) or self._is_the_machine())
        )

    def _flaps(self, rise: float) -> bool:
        """Whether the series keeps visiting this height, so that this stay is no news yet."""
        low = np.flatnonzero(self._excess < rise / 3)
        onset = int(low[-1]) + 1 if len(low) else 0
        visits = self._excess[max(onset - CONTEXT, 0) : onset] > rise * 2 / 3
        stay = len(self._excess) - onset
        return stay < CONTEXT and is_no_news(visits, stay)

    def _may_be_a_step(self, rise: float) -> bool:
        """Whether most of it came at once and lately: a few more values will tell what it is."""
        track = self._track
        since = [self._first_after(each.bad) - 1 for each in self._steps]
        start = max(len(track) - LASTING - NEAR, 0, *since)
        values = smoothed(track.heights[start:])
        if len(values) <= SHORTEST:
            return True
        sizes = np.arange(1, len(values))
        sums = np.cumsum(values.mean() - values)[:-1]
        at = int((sums / np.sqrt(sizes * sizes[::-1])).argmax()) + 1
        jump = level(values[at:]) - level(values[:at])
        sudden = jump >= max(rise / 2, 0.8 * self._least) and len(values) - at < STEADY
        return sudden and track.is_abrupt(start, start + at, len(track))

    def _is_the_machine(self) -> bool:
        track = self._track
        loss = level(track.losses[-self._count :]) - level(map(track.loss, self._reference))
        shared = sum(self._loss_at(each) for each in self._steps)
        return loss - shared < self._least / 2

    def _loss_at(self, step: Shift) -> float:
        """What the speedup lost in a step: as much as the value, unless the track can tell."""
        track = self._track
        good, bad = track.index.get(step.good.run, -1) + 1, track.index.get(step.bad.run, 0)
        loss = level(track.losses[bad:][:SHORTEST]) - level(track.losses[:good][-SHORTEST:])
        return track.size(step) if math.isnan(loss) else loss

    def _shift(self, rise: float) -> Shift:
        track, calm = self._track, smoothed(self._excess)
        noise, readings = track.noise(len(track)), track.readings[self._start :]
        low = np.flatnonzero(calm[:-1] <= noise)
        onset = int(low[-1]) + 1 if len(low) else 0
        good = readings[onset - 1] if onset else self._reference[-1]
        bad = readings[onset + int((calm[onset:] >= min(rise - noise, calm[-1])).argmax())]
        return track.shift(self._before, self._before + rise, good.landmark, bad.landmark)

    def _stepped(self, height: float, since: Reading | Landmark) -> Values:
        """A height, carried along the track through the steps after `since`."""
        heights = np.full(len(self._track), height)
        for each in self._all_steps:
            if follows(each.bad, since):
                heights[self._track.index.get(each.bad.run, 0) :] += self._track.size(each)
        return heights

    def _first_after(self, mark: Reading | Landmark) -> int:
        if mark.run in self._track.index:
            return self._track.index[mark.run] + 1
        return sum(not follows(each, mark) for each in self._track.readings)
