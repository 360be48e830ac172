"""Put rows' stored figures on a scale where noise adds up and more is worse."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from speedgate.analysis.timing.estimates import Estimate
from speedgate.analysis.verdicts.evidence import BOUNDLESS, Change, timed, worse, worsening
from speedgate.analysis.verdicts.excursions import ScaledValues
from speedgate.analysis.verdicts.levels import ENOUGH_RUNS, Floats, median
from speedgate.model import BYTES, Baseline, Direction, Result

VALUE_FLOOR = 0.04
SPEEDUP_FLOOR = 0.02
SIZE_FLOOR = 0.01
"""Assumed standard deviations from run to run, beyond what a run's own interval shows."""
COUNTED = re.compile(r"count|instr|alloc|calls|queries|objects|nodes", re.IGNORECASE)


class RowScale(NamedTuple):
    """The logarithm; or multiples of the latest value, if any value is zero or negative."""

    head: float
    direction: Direction
    unit: float
    """0 for the logarithm."""

    def restated(self, change: Change) -> tuple[float, Change]:
        """The base that a change on this scale starts from, and the change as a log ratio."""
        head, direction, unit = self
        moved = worse(direction) * change.estimate.mean
        base = head - moved * unit if unit else math.exp(math.log(head) - moved)
        base = float(f"{base:.13g}") if moved else head  # Undo the scale's rounding.
        if not (unit and moved):
            return base, change
        base = base if abs(base) > 1e-12 * abs(head) else 0.0
        mean = worsening(base, head, direction)
        factor = min(abs(mean / moved), 1e100)
        estimate = Estimate(mean, change.estimate.error * factor, change.estimate.freedom)
        blocking, assumed = change.blocking * factor, change.assumed * factor
        return base, replace(change, estimate=estimate, blocking=blocking, assumed=assumed)


def scaled(
    past: Floats,
    commit: Floats,
    heads: Sequence[Result | Baseline],
    thresholds: Sequence[float],
) -> tuple[ScaledValues, list[RowScale]]:
    """Scale the values of results, or the speedups over baselines.

    `past` has three tables: the runs, the figures, and the widths of their intervals. `commit` has
    the figures in each run of the commit, and `heads` are the first of those that each row has.
    """
    runs, values, widths = past
    every = np.concatenate([values, commit], axis=1)
    units = np.zeros((len(every), 1))
    linear = np.asarray((every <= 0).any(axis=1))
    units[linear] = _units(np.concatenate([values[linear, ::-1], commit[linear]], axis=1))
    on_scale = np.log(np.where(linear[:, None], 1, every))
    on_scale[linear] = every[linear] / units[linear]

    rows = [_row_scale(*each) for each in zip(heads, units[:, 0].tolist(), strict=True)]
    on_scale *= np.array([[worse(each.direction)] for each in rows])
    # A change from zero, to zero or across it is past every threshold.
    has_ratio = [
        abs(worsening(latest, each.head, each.direction)) < BOUNDLESS
        for latest, each in zip(values[:, -1].tolist(), rows, strict=True)
    ]
    own = np.array(
        [(row.head, width_of(head)) for row, head in zip(rows, heads, strict=True)], np.float64
    )
    usual = median(_errors(values[:, -ENOUGH_RUNS:], widths[:, -ENOUGH_RUNS:], units))
    series = ScaledValues(
        runs=runs,
        past=on_scale[:, : values.shape[1]].copy(),
        commit=on_scale[:, values.shape[1] :],
        thresholds=(np.log1p(thresholds) * has_ratio)[:, None],
        floors=np.array([[_floor(each)] for each in heads]),
        sampling=np.concatenate([_errors(own[:, :1], own[:, 1:], units), usual], axis=1),
    )
    return series, rows


def _row_scale(head: Result | Baseline, unit: float) -> RowScale:
    if isinstance(head, Baseline):
        return RowScale(head.speedup, Direction.HIGHER, unit)
    assert head.value is not None
    return RowScale(head.value, head.direction, unit)


def _units(values: Floats) -> Floats:
    """The size of each line's first value that is not 0, unless another one dwarfs it."""
    sizes = np.nan_to_num(abs(values))
    first = np.take_along_axis(sizes, np.argmax(sizes > 0, axis=1, keepdims=True), axis=1)
    least = sizes.max(axis=1, keepdims=True) * 1e-12
    return np.asarray(np.maximum(np.where(first > 0, first, 1), least))


def _errors(values: Floats, widths: Floats, units: Floats) -> Floats:
    """The standard errors that 95% intervals stand for. NaN where there is no value."""
    with np.errstate(over="ignore"):
        half = np.minimum(np.fmax(widths, 0) / 2 / np.where(units > 0, units, values), 1e12)
    return np.where(units > 0, half, np.arcsinh(half)) / 1.96 + 0 * values


def width_of(figure: Result | Baseline) -> float | None:
    return None if figure.low is None or figure.high is None else figure.high - figure.low


def _floor(of: Result | Baseline) -> float:
    """The noise to assume for this kind of value until it has enough history."""
    if isinstance(of, Baseline):
        return SPEEDUP_FLOOR
    if of.direction is Direction.LOWER and not timed(of):
        whole = of.value is not None and of.value == round(of.value)
        if of.unit.startswith(BYTES):
            return SIZE_FLOOR
        if whole and COUNTED.search(f"{of.metric} {of.unit}"):
            return 0.0
    return VALUE_FLOOR
