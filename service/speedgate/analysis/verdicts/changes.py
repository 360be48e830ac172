"""Turn a group of rows' excursions into changes, with the machine's part taken off."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from speedgate.analysis.timing.estimates import Estimate
from speedgate.analysis.verdicts.calibration import Calibration
from speedgate.analysis.verdicts.evidence import SENSITIVITY, Change, Movement
from speedgate.analysis.verdicts.excursions import UNEVEN, Excursions, excursions
from speedgate.analysis.verdicts.levels import Flags, Floats, counts
from speedgate.model import Cause

UNWELCOME = (Movement.WORSE, Movement.SUSPECT)


class ShiftEvidence(NamedTuple):
    """What all the times did together, in each run of the commit."""

    change: Change
    sizes: Floats
    known: Flags
    """False for a rerun of a few rows. It has the first run's shift if it had the same machine, and
    otherwise 0."""
    error: float
    settled: float
    """The part of the shifts that the base branch's latest runs have too."""


def run_shift(
    times: Excursions, threshold: float, tail: float, machine: Floats, independent: Flags
) -> ShiftEvidence | None:
    """Judge the whole run's shift as one more series.

    A rerun that is not `independent` had the first run's machine. It can clear a shift, but it
    cannot confirm one.
    """
    if times.whole_run is None:
        return None
    found = excursions(replace(times.whole_run, thresholds=np.array([[threshold]])))
    (change,), _ = changes(found, tail, 1, machine=machine)
    if change.movement is Movement.WORSE and not independent.all():
        apart = replace(found, sizes=np.where(independent, found.sizes, np.nan))
        if changes(apart, tail, 1, machine=machine)[0][0].movement is not Movement.WORSE:
            change = replace(change, movement=Movement.SUSPECT, cause=Cause.SAME_MACHINE)
    settled = np.nan_to_num(np.fmax.reduce(times.shifts - found.moves[0]))
    sizes, known = found.moves[0], ~np.isnan(found.moves[0])
    first = next(iter(sizes[known & independent]), 0)
    sizes = np.where(known, sizes, np.where(independent, 0, first))
    return ShiftEvidence(change, sizes, known, float(found.errors[0, 0]), float(settled))


def changes(
    found: Excursions,
    tail: float,
    rows: int,
    *,
    shift: ShiftEvidence | None = None,
    machine: Floats | None = None,
    own_baseline: Flags | None = None,
) -> tuple[list[Change], Calibration]:
    """One change for each series. `rows` is how many the whole run tests.

    `machine` is how much slower the yardstick or the baselines were in each run. A row with its
    `own_baseline` has nothing taken off, since its speedup does that better.
    """
    plain, moves, errors = found.sizes, found.moves, found.errors
    taken_off = slack = np.zeros_like(plain)
    takes_off = np.ones((len(plain), 1), bool) if own_baseline is None else ~own_baseline
    if shift is not None:
        restored = found.loadings * np.where(shift.known, shift.sizes, -shift.settled)
        plain, moves = plain + restored, moves + restored
        taken_off = takes_off * found.loadings * shift.sizes
        # One rerun of a few rows may have had a slow machine. Two in a row hardly will.
        unknown = ~shift.known & (counts(plain) == 2)
        slack = UNEVEN * abs(taken_off) + 2 * shift.error * unknown
        errors = np.hypot(errors, ~takes_off * found.loadings * shift.error)
    calibration = Calibration(found, tail, rows)
    movements = before = calibration.movements(plain - taken_off, slack, errors, plain)
    if machine is not None and machine.any():
        slower = np.maximum(taken_off, SENSITIVITY * machine)
        taken_off = np.where(takes_off & (machine > 0), slower, taken_off)
        net = np.where(plain - taken_off < 0, np.minimum(plain, 0), plain - taken_off)
        movements = calibration.movements(net, slack, errors, plain)
    first = np.where(np.arange(plain.shape[1]) == 0, plain, np.nan)
    alone = calibration.movements(first - taken_off, slack, errors, first)

    bars = calibration.blocking(errors) + slack
    columns = moves, errors, found.freedom, taken_off, bars, found.assumed, counts(plain)
    past_threshold = (takes_off & (abs(moves) >= found.thresholds))[:, 0].tolist()
    in_first_run = zip(*(each[:, 0].tolist() for each in columns), strict=True)
    causes = _between(found)
    made = []
    for row, (mean, error, freedom, taken, blocking, assumed, runs) in enumerate(in_first_run):
        movement, cause = movements[row], None
        if movement is Movement.UNSURE and before[row] in UNWELCOME:
            cause = Cause.MACHINE_SLOWED
        elif movement is Movement.UNSURE:
            cause = Cause.CLEARED if alone[row] in UNWELCOME else causes[row]
        estimate = Estimate(mean, error, freedom)
        change = Change(estimate, movement, cause, taken, blocking, assumed, runs)
        if shift is not None and past_threshold[row]:
            change = _with_run(change, shift.change, float(found.thresholds[row, 0]))
        made.append(change)
    return made, calibration


def _with_run(change: Change, whole: Change, threshold: float) -> Change:
    """A row that only moved along with the whole run shares the verdict on that shift."""
    along = change.estimate.mean * whole.estimate.mean > 0
    if not along or change.movement in (Movement.WORSE, Movement.BETTER):
        return change
    if whole.movement in (Movement.WORSE, Movement.BETTER):
        return replace(change, movement=whole.movement, cause=Cause.WHOLE_RUN, machine=0.0)
    if whole.movement is Movement.SUSPECT:
        return replace(change, movement=Movement.SUSPECT, cause=Cause.WHOLE_RUN)
    if change.movement is Movement.SUSPECT or abs(change.net) >= threshold:
        return change
    return replace(change, cause=change.cause or Cause.WHOLE_RUN)


def _between(found: Excursions) -> list[Cause | None]:
    """For a value that lies between the level and a latest run that jumped: which is better."""
    latest, level, bar = (
        each[:, 0] for each in (found.since_latest, found.since_level, found.thresholds)
    )
    kinds = None, Cause.WORSE_THAN_LATEST, Cause.LATEST_AS_BAD
    between = [(latest > bar) & (level <= bar), (level > bar) & (latest < -bar)]
    return [kinds[each] for each in np.select(between, [1, 2], 0).tolist()]
