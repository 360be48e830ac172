"""Judge the runs of a commit against the base branch's earlier runs.

`scales` takes logarithms, `shifts` takes off what each whole run did, `levels` and `excursions`
say how far each row moved, and `calibration` says how far is too far. docs/method.md explains it.
"""

import itertools
import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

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
from speedgate.analysis.verdicts.levels import Flags, Floats, median, middle
from speedgate.analysis.verdicts.past import (
    RUN,
    SPEEDUP,
    SPEEDUP_WIDTH,
    VALUE,
    WIDTH,
    YARDSTICK,
    PastResults,
)
from speedgate.analysis.verdicts.scales import scaled
from speedgate.model import Baseline, Cause, Direction, Policy, Result

WINDOW = 100
RECENT = 20
"""How many runs are searched for a value that came and went, and give the usual yardstick."""


CommitResults = Sequence[Result | None]
"""A row's result in the judged run, and then in each rerun. At least one run has it."""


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

    def __init__(
        self,
        heads: Mapping[int, Result | Baseline],
        past: Floats,
        commit: Floats,
        thresholds: Sequence[float],
        *,
        shifted: bool = False,
    ) -> None:
        series, scales = scaled(past, commit, list(heads.values()), thresholds)
        self.scales = dict(zip(heads, scales, strict=True))
        self.found = excursions(series, shifted=shifted)

    def flags(self, rows: Container[int]) -> Flags:
        return np.array([row in rows for row in self.scales])[:, None]

    def gained(self) -> set[int]:
        return set(itertools.compress(self.scales, self.found.gained[:, 0]))


class _Rows:
    """The rows to judge, by their numbers."""

    def __init__(self, commits: Sequence[CommitResults], past: PastResults, policy: Policy) -> None:
        self._commits, self._past, self._policy = commits, past, policy
        self.results = [next(filter(None, each)) for each in commits]
        self._values = _table(commits, "value")
        self._rivals = {
            n: [each and _baseline(each, name) for each in commits[n]]
            for n, name in enumerate(past.baselines)
            if name is not None
        }
        self.positive = ~((past.figures[VALUE] <= 0).any(axis=1) | (self._values <= 0).any(axis=1))
        self._had_lately = (past.figures[VALUE, :, -RECENT:] == self._values[:, :1]).any(axis=1)
        """Whether a recent run had the judged run's very value."""

    def values(self, lines: Sequence[int], *, shifted: bool = False) -> _Group | None:
        if not lines:
            return None
        past = self._past.table(lines, RUN, VALUE, WIDTH)
        heads = {n: self.results[n] for n in lines}
        thresholds = [
            threshold_of(result, latest, self._policy)
            for result, latest in zip(heads.values(), past[1, :, -1].tolist(), strict=True)
        ]
        return _Group(heads, past, self._values[lines], thresholds, shifted=shifted)

    def speedups(self) -> _Group | None:
        heads = {
            n: rival
            for n in self._rivals
            # Memory does not drift with the machine, so a baseline that grew too excuses nothing.
            if not (self.results[n].exact or self.results[n].extra_metric)
            if (rival := _baseline(self.results[n], self._past.baselines[n]))
        }
        if not heads:
            return None
        past = self._past.with_speedups.table(list(heads), RUN, SPEEDUP, SPEEDUP_WIDTH)
        commit = _table([self._rivals[n] for n in heads], "speedup")
        return _Group(
            heads, past, commit, [self._policy.threshold_for(self.results[n]) for n in heads]
        )

    def baseline_drift(self) -> Floats:
        """For each run of the commit, how much slower most baselines were, or 0 if little."""
        positive = (~(self._past.figures[VALUE] <= 0).any(axis=1)).tolist()
        lines = [n for n in self._rivals if positive[n] and timed(self.results[n])]
        if not lines:
            return np.zeros(self._values.shape[1])
        values, speedups = self._past.with_speedups.table(lines, VALUE, SPEEDUP)[..., -RECENT:]
        signs = np.array([[worse(self.results[n].direction)] for n in lines])
        usual = median(signs * np.log(values) + np.log(speedups))
        now = _table([self._rivals[n] for n in lines], "value")
        drifts = signs * np.log(np.where(now > 0, now, np.nan)) - usual
        drift = -middle(-drifts.T)[:, 0]
        return np.where(drift >= math.log1p(self._policy.threshold), drift, 0)

    def yardstick_drift(self, lines: Sequence[int]) -> Floats:
        past = self._past.figures[YARDSTICK, lines, -RECENT:]
        now = _table([self._commits[n] for n in lines], "yardstick")
        past, now = (np.where(each > 0, each, np.nan) for each in (past, now))
        return np.nan_to_num(np.log(now / median(past)))

    def evidence(self, n: int, own: tuple[float, Change] | None, loss: Change | None) -> Evidence:
        """`own` is the row's base and its change. It is None for an exact count."""
        head, past = self.results[n], self._past
        base, change = own or _count_change(head, past.line(n)[1])
        if change.estimate.mean > 0 and self._had_lately[n]:
            change = _unless_seen_before(change, head, past.line(n)[1])
        return Evidence(
            result=head,
            base=base,
            base_run=int(past.figures[RUN, n, -1]),
            own=change,
            speedup=loss,
            baseline=past.baselines[n],
        )


def from_history(
    commits: Sequence[CommitResults],
    past: PastResults,
    policy: Policy,
    independent: Sequence[bool] = (True,),
) -> HistoryEvidence:
    """`past` has a line for each row, with at least one result.

    `independent` says, for each run of the commit, whether it may have had its own machine.
    """
    if not commits:
        return HistoryEvidence()
    rows = _Rows(commits, past, policy)
    noisy = [n for n, each in enumerate(rows.results) if not each.exact]
    clocked = [n for n in noisy if rows.positive[n] and timed(rows.results[n])]
    times, speedups = rows.values(clocked, shifted=True), rows.speedups()
    others = rows.values(sorted(set(noisy) - set(clocked)))
    rivals = speedups.scales if speedups else {}
    if times and speedups:
        # A lucky machine speeds up the baseline too. If the speedup rose as well, the gain is real.
        gained = times.gained() & speedups.gained()
        for group in (times, speedups):
            group.found = group.found.trusting_latest(group.flags(gained))

    judged = HistoryEvidence()
    tail = tail_for(len(noisy), 1)
    blocking = {n for n, each in enumerate(rows.results) if not policy.only_warns(each)}

    def weigh(group: _Group | None, gating: set[int], **machine: Any) -> dict[int, Change]:
        if group is None:
            return {}
        found, calibration = changes(group.found, tail, len(noisy), **machine)
        judged.replay |= calibration.replay(group.flags(gating))
        return dict(zip(group.scales, found, strict=True))

    losses = weigh(speedups, blocking)
    own = weigh(others, blocking - rivals.keys())
    if times:
        drift = rows.baseline_drift()
        machine = np.maximum(rows.yardstick_drift(clocked), drift)
        bar, typical = math.log1p(policy.threshold), middle(machine.T).T
        shift = run_shift(times.found, bar, tail, typical, np.array(independent))
        with_rivals = times.flags(rivals)
        own |= weigh(
            times, blocking - rivals.keys(), shift=shift, machine=machine, own_baseline=with_rivals
        )
        if shift and shift.known[0]:
            judged.shift = _confirmed(shift.change, [losses.get(n) for n in times.scales], bar)
        judged.environment = float(drift[0]) or None
    scales = {n: each for group in (times, others) if group for n, each in group.scales.items()}
    for n in (n for n in blocking if rows.results[n].exact):
        judged.replay |= _count_replay(rows.results[n], *past.line(n), policy)
    judged.evidence = [
        rows.evidence(n, scales[n].restated(own[n]) if n in own else None, losses.get(n))
        for n, (head, *_) in enumerate(commits)
        if head
    ]
    return judged


def _table(commits: Sequence[Sequence[Result | Baseline | None]], figure: str) -> Floats:
    """A figure of each row in each run of the commit, or NaN."""
    return np.array([[each and getattr(each, figure) for each in row] for row in commits], float)


def _baseline(of: Result, name: str | None) -> Baseline | None:
    return next((each for each in of.baselines if each.name == name), None)


def _confirmed(shift: Change, losses: Sequence[Change | None], bar: float) -> Change:
    """The shift is the code's if most rows have lost speedup: their baselines did not move."""
    lost = sum(bool(each and each.movement is Movement.WORSE) for each in losses)
    if 2 * lost > len(losses) and shift.estimate.mean >= bar:
        return replace(shift, movement=Movement.WORSE, cause=None)
    return shift


def _count_change(head: Result, past: Sequence[float]) -> tuple[float, Change]:
    """An exact count is compared with its latest value."""
    assert head.value is not None
    return past[-1], Change(Estimate(worsening(past[-1], head.value, head.direction), 0.0, NORMAL))


def _count_replay(
    of: Result, runs: Sequence[int], values: Sequence[float], policy: Policy
) -> Replay:
    bar, direction = math.log1p(policy.threshold_for(of)), of.direction
    blocked = {
        runs[at]: values[at] in values[at + 1 : at + 2]
        for at in range(1, len(values))
        if worsening(values[at - 1], values[at], direction) >= max(bar, 1e-300)
        if not _came_and_went(values[at], values[:at], direction)
    }
    return Replay(set(blocked), {run for run, stayed in blocked.items() if stayed}, set())


def _unless_seen_before(change: Change, head: Result, past: Sequence[float]) -> Change:
    """Spare a count that flips, and a rounded figure that flickers between two neighbours."""
    seen = _came_and_went(head.value, past, head.direction)
    return replace(change, cause=Cause.SEEN_BEFORE) if seen else change


def _came_and_went(value: float | None, past: Sequence[float], direction: Direction) -> bool:
    """Whether the series lately went from a better value to this very one, and is better again."""
    recent = past[-RECENT:]
    if value is None or value not in recent:
        return False
    better = [worse(direction) * (each - value) < 0 for each in recent]
    return better[-1] and value in recent[better.index(True) :]
