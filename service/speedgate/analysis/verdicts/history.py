"""Judge the runs of a commit against the base branch's earlier runs.

`scales` takes logarithms, `shifts` takes off what each whole run did, `levels` and `excursions`
say how far each row moved, and `calibration` says how far is too far. docs/method.md explains it.
"""

import itertools
import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from speedgate.analysis.timing.estimates import NORMAL, Estimate
from speedgate.analysis.verdicts.calibration import Replay
from speedgate.analysis.verdicts.changes import changes, run_shift
from speedgate.analysis.verdicts.evidence import (
    Change,
    Evidence,
    Movement,
    tail_for,
    threshold_of,
    timed,
    worse,
    worsening,
)
from speedgate.analysis.verdicts.excursions import excursions
from speedgate.analysis.verdicts.levels import Flags, Floats, middle
from speedgate.analysis.verdicts.scales import PastValues, RowScale
from speedgate.model import Baseline, Cause, Direction, Policy, Result

WINDOW = 100
RECENT = 20
"""How many runs are searched for a value that came and went, and give the usual yardstick."""


class PastResults(NamedTuple):
    """A series' comparable earlier results."""

    own: PastValues
    baseline: str | None = None
    speedups: PastValues | None = None
    """Over `baseline`, in the runs that have it."""
    yardsticks: Sequence[float | None] = ()


class StoredRow(NamedTuple):
    commit: Sequence[Result | None]
    """The result in the judged run, and then in each rerun. At least one run has it."""
    past: PastResults

    @property
    def result(self) -> Result:
        return next(each for each in self.commit if each)


@dataclass
class HistoryEvidence:
    evidence: list[Evidence] = field(default_factory=list)
    """For each row that the judged run has, in their order."""
    shift: Change | None = None
    """What all the times did together, if there are enough of them to tell."""
    environment: float | None = None
    """How much slower the baselines were, if that is past the threshold."""
    replay: Replay = field(default_factory=Replay)


class _Group:
    """Rows of one kind, which are calibrated together: times, speedups or other values."""

    def __init__(self, scales: dict[int, RowScale], *, shifted: bool = False) -> None:
        self.scales = scales
        self.found = excursions([each.series for each in scales.values()], shifted=shifted)

    def flags(self, rows: Container[int]) -> Flags:
        return np.array([[row in rows] for row in self.scales])

    def gained(self) -> set[int]:
        return set(itertools.compress(self.scales, self.found.gained[:, 0]))


def from_history(
    rows: Sequence[StoredRow], policy: Policy, independent: Sequence[bool] = (True,)
) -> HistoryEvidence:
    """`independent` says, for each run of the commit, whether it may have had its own machine."""
    values = {n: _value_scale(row, policy) for n, row in enumerate(rows) if not row.result.exact}
    rivals = {n: scale for n in values if (scale := _speedup_scale(rows[n], policy))}
    clocked = {n: each for n, each in values.items() if timed(rows[n].result) and each.logarithmic}
    rest = {n: each for n, each in values.items() if n not in clocked}
    times = _Group(clocked, shifted=True) if clocked else None
    speedups, others = (_Group(each) if each else None for each in (rivals, rest))
    if times and speedups:
        # A lucky machine speeds up the baseline too. If the speedup rose as well, the gain is real.
        gained = times.gained() & speedups.gained()
        for group in (times, speedups):
            group.found = group.found.trusting_latest(group.flags(gained))

    judged = HistoryEvidence()
    tail = tail_for(len(values), 1)
    blocking = {n for n, row in enumerate(rows) if not policy.only_warns(row.result)}

    def weigh(group: _Group | None, gating: set[int], **machine: Any) -> dict[int, Change]:
        if group is None:
            return {}
        found, calibration = changes(group.found, tail, len(values), **machine)
        judged.replay |= calibration.replay(group.flags(gating))
        return dict(zip(group.scales, found, strict=True))

    losses = weigh(speedups, blocking)
    own = weigh(others, blocking - rivals.keys())
    if times:
        drift = _baseline_drift(rows, policy)
        machine = np.maximum([_yardstick_drift(rows[n]) for n in times.scales], drift)
        bar, typical = math.log1p(policy.threshold), middle(machine.T).T
        shift = run_shift(times.found, bar, tail, typical, np.array(independent))
        with_rivals = times.flags(rivals)
        own |= weigh(
            times, blocking - rivals.keys(), shift=shift, machine=machine, own_baseline=with_rivals
        )
        judged.shift = shift and _confirmed(
            shift.change, [losses.get(n) for n in times.scales], bar
        )
        judged.environment = float(drift[0]) or None
    for n, row in enumerate(rows):
        if row.result.exact and n in blocking:
            judged.replay |= _count_replay(row, policy)
        if head := row.commit[0]:
            base, change = _count_change(row) if head.exact else values[n].restated(own[n])
            judged.evidence.append(
                Evidence(
                    result=head,
                    base=base,
                    base_run=row.past.own.runs[-1],
                    own=_unless_seen_before(change, row),
                    speedup=losses.get(n),
                    baseline=row.past.baseline,
                )
            )
    return judged


def _value_scale(row: StoredRow, policy: Policy) -> RowScale:
    result, past = row.result, row.past.own
    threshold = threshold_of(result, past.values[-1], policy)
    commit = [each.value if each else None for each in row.commit]
    return RowScale(past, commit, result, result.direction, threshold)


def _speedup_scale(row: StoredRow, policy: Policy) -> RowScale | None:
    rivals = _rivals(row)
    first = rivals[row.commit.index(row.result)]
    # Memory does not drift with the machine, so a baseline that grew too excuses nothing.
    if not (first and row.past.speedups) or row.result.extra_metric:
        return None
    commit = [each.speedup if each else None for each in rivals]
    threshold = policy.threshold_for(row.result)
    return RowScale(row.past.speedups, commit, first, Direction.HIGHER, threshold)


def _rivals(row: StoredRow) -> list[Baseline | None]:
    """In each run of the commit, the baseline that the history has too."""
    return [
        next((one for one in each.baselines if one.name == row.past.baseline), None)
        if each
        else None
        for each in row.commit
    ]


def _baseline_drift(rows: Sequence[StoredRow], policy: Policy) -> Floats:
    """For each run of the commit, how much slower most baselines were; 0 if under the threshold."""
    drifts = []
    for row in rows:
        own, speedups = row.past.own, row.past.speedups
        if speedups and timed(row.result) and min(own.values) > 0:
            sign, by_run = worse(row.result.direction), dict(zip(own.runs, own.values, strict=True))
            pairs = list(zip(speedups.runs, speedups.values, strict=True))[-RECENT:]
            usual = median(
                sign * math.log(by_run[run]) + math.log(speedup) for run, speedup in pairs
            )
            drifts.append(
                [
                    sign * math.log(each.value) - usual if each and each.value > 0 else math.nan
                    for each in _rivals(row)
                ]
            )
    if not drifts:
        return np.zeros(len(rows[0].commit))
    drift = -middle(-np.array(drifts).T)[:, 0]
    return np.where(drift >= math.log1p(policy.threshold), drift, 0)


def _yardstick_drift(row: StoredRow) -> list[float]:
    known = list(filter(None, row.past.yardsticks[-RECENT:]))
    return [
        math.log(each.yardstick / median(known)) if known and each and each.yardstick else 0
        for each in row.commit
    ]


def _confirmed(shift: Change, losses: Sequence[Change | None], bar: float) -> Change:
    """The shift is the code's if most rows have lost speedup: their baselines did not move."""
    lost = sum(bool(each and each.movement is Movement.WORSE) for each in losses)
    if 2 * lost > len(losses) and shift.estimate.mean >= bar:
        return replace(shift, movement=Movement.WORSE, cause=None)
    return shift


def _count_change(row: StoredRow) -> tuple[float, Change]:
    """An exact count is compared with its latest value."""
    base, head = row.past.own.values[-1], row.result
    assert head.value is not None
    return base, Change(Estimate(worsening(base, head.value, head.direction), 0.0, NORMAL))


def _count_replay(row: StoredRow, policy: Policy) -> Replay:
    runs, values, _ = row.past.own
    bar, direction = math.log1p(policy.threshold_for(row.result)), row.result.direction
    blocked = {
        runs[at]: values[at] in values[at + 1 : at + 2]
        for at in range(1, len(values))
        if worsening(values[at - 1], values[at], direction) >= max(bar, 1e-300)
        if not _came_and_went(values[at], values[:at], direction)
    }
    return Replay(set(blocked), {run for run, stayed in blocked.items() if stayed}, set())


def _unless_seen_before(change: Change, row: StoredRow) -> Change:
    """Spare a count that flips, and a rounded figure that flickers between two neighbours."""
    head = row.result
    if change.estimate.mean <= 0 or not _came_and_went(
        head.value, row.past.own.values, head.direction
    ):
        return change
    return replace(change, cause=Cause.SEEN_BEFORE)


def _came_and_went(value: float | None, past: Sequence[float], direction: Direction) -> bool:
    """Whether the series lately went from a better value to this very one, and is better again."""
    recent = past[-RECENT:]
    if value is None or value not in recent:
        return False
    better = [worse(direction) * (each - value) < 0 for each in recent]
    return better[-1] and value in recent[better.index(True) :]
