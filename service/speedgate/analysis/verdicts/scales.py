"""Put a row's stored figures on a scale where noise adds up and more is worse."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from speedgate.analysis.timing.estimates import Estimate
from speedgate.analysis.verdicts.evidence import BOUNDLESS, Change, timed, worse, worsening
from speedgate.analysis.verdicts.excursions import RowValues
from speedgate.analysis.verdicts.levels import ENOUGH_RUNS
from speedgate.model import BYTES, Baseline, Direction, Result

VALUE_FLOOR = 0.04
SPEEDUP_FLOOR = 0.02
SIZE_FLOOR = 0.01
"""Assumed standard deviations from run to run, beyond what a run's own interval shows."""
COUNTED = re.compile(r"count|instr|alloc|calls|queries|objects|nodes", re.IGNORECASE)


class PastValues(NamedTuple):
    """A figure in earlier runs, oldest first, with the widths of its 95% intervals."""

    runs: Sequence[int]
    values: Sequence[float]
    widths: Sequence[float | None]


class RowScale:
    """The logarithm; or multiples of the latest value, if any value is zero or negative."""

    def __init__(
        self,
        past: PastValues,
        commit: Sequence[float | None],
        head: Result | Baseline,
        direction: Direction,
        threshold: float,
    ) -> None:
        """`commit` has the value in each run of head's commit, or None where a run lacks it."""
        heads = [each for each in commit if each is not None]
        every = [*past.values, *heads]
        self._head, self._direction = heads[0], direction
        self.logarithmic, self._unit = min(every) > 0, None
        if not self.logarithmic:
            latest = next((abs(each) for each in (*past.values[::-1], *heads) if each), 1.0)
            self._unit = max(latest, max(map(abs, every)) * 1e-12)
        recent = zip(past.values[-ENOUGH_RUNS:], past.widths[-ENOUGH_RUNS:], strict=True)
        usual = median(self._error(*each) for each in recent)
        # A change from zero, to zero or across it is past every threshold.
        has_ratio = abs(worsening(past.values[-1], self._head, direction)) < BOUNDLESS
        self.series = RowValues(
            runs=past.runs,
            past=self._scaled(past.values),
            commit=self._scaled([math.nan if each is None else each for each in commit]),
            threshold=math.log1p(threshold) * has_ratio,
            floor=_floor(head) if isinstance(head, Result) else SPEEDUP_FLOOR,
            sampling=(self._error(self._head, width_of(head)), usual),
        )

    def restated(self, change: Change) -> tuple[float, Change]:
        """The base that a change on this scale starts from, and the change as a log ratio."""
        moved = worse(self._direction) * change.estimate.mean
        if self._unit is None:
            base = math.exp(math.log(self._head) - moved)
        else:
            base = self._head - moved * self._unit
        base = float(f"{base:.13g}") if moved else self._head  # Undo the scale's rounding.
        if self._unit is None or not moved:
            return base, change
        base = base if abs(base) > 1e-12 * abs(self._head) else 0.0
        mean = worsening(base, self._head, self._direction)
        factor = min(abs(mean / moved), 1e100)
        estimate = Estimate(mean, change.estimate.error * factor, change.estimate.freedom)
        blocking, assumed = change.blocking * factor, change.assumed * factor
        return base, replace(change, estimate=estimate, blocking=blocking, assumed=assumed)

    def _scaled(self, values: Sequence[float]) -> list[float]:
        sign = worse(self._direction)
        if self._unit is None:
            return [sign * math.log(each) for each in values]
        return [sign * each / self._unit for each in values]

    def _error(self, value: float, width: float | None) -> float:
        """The standard error that a 95% interval stands for."""
        if not width or width < 0:
            return 0.0
        half = min(width / 2 / (self._unit or value), 1e12)
        return (half if self._unit else math.asinh(half)) / 1.96


def width_of(figure: Result | Baseline) -> float | None:
    return None if figure.low is None or figure.high is None else figure.high - figure.low


def _floor(of: Result) -> float:
    """The noise to assume for this kind of value until it has enough history."""
    if of.direction is Direction.LOWER and not timed(of):
        whole = of.value is not None and of.value == round(of.value)
        if of.unit.startswith(BYTES):
            return SIZE_FLOOR
        if whole and COUNTED.search(f"{of.metric} {of.unit}"):
            return 0.0
    return VALUE_FLOOR
