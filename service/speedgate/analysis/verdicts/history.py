"""Estimate how a result changed from the base branch's earlier runs."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import median, quantiles
from typing import NamedTuple

import scipy

from speedgate.analysis.timing.estimates import QUARTILE, Estimate
from speedgate.analysis.verdicts.evidence import Change, Evidence, timed, worse, worsening
from speedgate.analysis.verdicts.reference import ENOUGH_RUNS, Reference, reference
from speedgate.model import BYTES, Direction, Result

WINDOW = 20
VALUE_FLOOR = 0.04
SPEEDUP_FLOOR = 0.02
SIZE_FLOOR = 0.01
"""Assumed standard deviations from run to run, beyond what a run's own interval shows."""
NORMAL = 1e6
"""Degrees of freedom at which Student's t is the normal distribution."""
MANY_ROWS = 10
"""With at least this many rows, their noise is also estimated from all of them together."""
HEAVIEST = 4
"""The fewest degrees of freedom that a row gets when outliers are common."""
FREAK = 7.0
"""A run is an outlier if it is at least this many standard deviations away."""
COUNTED = re.compile(r"count|instr|alloc|calls|queries|objects|nodes", re.IGNORECASE)


class PastValues(NamedTuple):
    """A figure in earlier runs, oldest first, with the widths of its 95% intervals."""

    values: Sequence[float]
    widths: Sequence[float | None]


class PastResults(NamedTuple):
    """A series' comparable earlier results."""

    own: PastValues
    baseline: str | None = None
    speedups: PastValues | None = None
    """Over `baseline`, in the runs that have it."""
    yardsticks: Sequence[float | None] = ()


def from_history(head: Result, past: PastResults) -> Evidence:
    assert head.value is not None
    if head.exact:
        base = past.own.values[-1]
        change = Estimate(worsening(base, head.value, head.direction), 0.0, NORMAL)
        return Evidence(result=head, base=base, own=Change(change))
    own = _Comparison(head.value, head.low, head.high, past.own, worse(head.direction))
    rival = next((each for each in head.baselines if each.name == past.baseline), None)
    loss, machine = None, 0.0
    # Memory does not drift with the machine, so a baseline that grew too excuses nothing.
    if rival and past.speedups and not head.extra_metric:
        loss = _Comparison(rival.speedup, rival.low, rival.high, past.speedups, -1)
        # A lucky machine would speed up the baseline too. Here the speedup rose, so the gain is
        # real.
        if own.level.fresh_gain and loss.level.fresh_gain:
            own.trust_gain()
            loss.trust_gain()
    elif head.yardstick and (known := list(filter(None, past.yardsticks[-own.level.runs :]))):
        machine = max(math.log(head.yardstick) - math.log(median(known)), 0)
    base, own_change = own.base(), own.change(_floor(head))
    if not own.logarithmic:
        own_change = _rescaled(own_change, worsening(base, head.value, head.direction))
    return Evidence(
        result=head,
        base=base,
        own=own_change,
        speedup=loss.change(SPEEDUP_FLOOR) if loss else None,
        baseline=past.baseline,
        machine=machine,
    )


def _floor(of: Result) -> float:
    """The noise to assume for this kind of value until it has enough history."""
    if of.direction is Direction.LOWER and not timed(of):
        whole = of.value is not None and of.value == round(of.value)
        if of.unit.startswith(BYTES):
            return SIZE_FLOOR
        if whole and COUNTED.search(f"{of.metric} {of.unit}"):
            return 0.0
    return VALUE_FLOOR


class _Comparison:
    """A value and its history, on a scale where noise adds up and more is worse.

    That scale is the logarithm. If any value is zero or negative, it is multiples of the latest
    value's size.
    """

    def __init__(
        self, head: float, low: float | None, high: float | None, track: PastValues, sign: int
    ) -> None:
        self._track, self._sign = track, sign
        self._interval = head, None if low is None or high is None else high - low
        every = [*track.values, head]
        self.logarithmic = min(every) > 0
        if self.logarithmic:
            scaled = list(map(math.log, every))
        else:
            latest = next((abs(each) for each in (*track.values[::-1], head) if each), 1.0)
            self._unit = max(latest, max(map(abs, every)) * 1e-12)
            scaled = [each / self._unit for each in every]
        *self._past, self._head = scaled if sign > 0 else [-each for each in scaled]
        self.level: Reference = reference(self._past, self._head)

    def trust_gain(self) -> None:
        self.level = reference(self._past, self._head, trust_gain=True)

    def base(self) -> float:
        # Return the stored value, to avoid rounding through the logarithm.
        if self.level.value in self._past:
            return self._track.values[self._past.index(self.level.value)]
        scaled = self._sign * self.level.value
        return math.exp(scaled) if self.logarithmic else scaled * self._unit

    def change(self, floor: float) -> Change:
        level, runs = self.level, len(self._past)
        both_sides = math.sqrt(1 + 1 / level.runs)
        spread = level.noise * both_sides
        mine = self._error(*self._interval)
        recent = slice(-ENOUGH_RUNS, None)
        typical = median(map(self._error, self._track.values[recent], self._track.widths[recent]))
        constant = level.noise < 1e-9 and level.freedom >= 2
        if constant or (runs >= ENOUGH_RUNS and level.freedom >= 3):
            # The history's spread covers a typical run's error. Add more only for an unusually
            # noisy head.
            excess = math.sqrt(max(0.0, mine**2 - (2 * typical) ** 2))
            error = excess if constant else math.hypot(spread, excess)
            freedom, assumed = NORMAL if constant else level.freedom, 0.0
            # One outlier shows a heavy tail, though not how heavy.
            if level.freak and not constant:
                freedom = min(freedom, 2 * HEAVIEST)
        else:
            freedom, assumed = NORMAL, floor * both_sides
            error = math.hypot(mine, typical / math.sqrt(level.runs), spread, assumed)
        return Change(
            Estimate(self._head - level.value, error, freedom),
            assumed,
            since_latest=self._head - self._past[-1],
            visited=bool(level.visited and level.visited[0] <= self._head <= level.visited[1]),
            freak=level.freak,
            runs=runs,
        )

    def _error(self, value: float, width: float | None) -> float:
        """The standard error that a 95% interval stands for."""
        if not width or width < 0:
            return 0.0
        half = min(width / 2 / (value if self.logarithmic else self._unit), 1e12)
        return (math.asinh(half) if self.logarithmic else half) / 1.96


def _rescaled(change: Change, mean: float) -> Change:
    """The same evidence, with a difference restated as the logarithm of a ratio."""
    if not (mean and change.estimate.mean):
        return change
    factor = min(abs(mean / change.estimate.mean), 1e100)
    return replace(
        change,
        estimate=Estimate(mean, change.estimate.error * factor, change.estimate.freedom),
        assumed=change.assumed * factor,
        since_latest=(change.since_latest or 0) * factor,
    )


def tempered(evidence: Sequence[Evidence]) -> list[Evidence]:
    """Widen each row's error by the noise that the rows show together.

    With many rows, false alarms come from rare outliers, which one series' history seldom contains.
    """
    owns = _tempered([each.own for each in evidence])
    speedups = _tempered([each.speedup for each in evidence])
    return [
        each
        if own is each.own and speedup is each.speedup
        else replace(each, own=own, speedup=speedup)
        for each, own, speedup in zip(evidence, owns, speedups, strict=True)
    ]


def _tempered(changes: Sequence[Change | None]) -> list[Change | None]:
    noisy = [each for each in changes if each and each.estimate.error]
    scatter = _scatter([each for each in noisy if each.assumed])
    freedom = _freedom([each for each in noisy if not each.assumed])

    def widened(change: Change) -> Change:
        old = change.estimate
        if change.assumed and scatter:
            new = Estimate(old.mean, max(old.error, scatter), HEAVIEST)
        elif not change.assumed and freedom < old.freedom < NORMAL:
            new = Estimate(old.mean, old.error, freedom)
        else:
            return change
        return replace(change, estimate=new)

    return [each and widened(each) for each in changes]


def _scatter(changes: Sequence[Change]) -> float:
    """The spread among rows with little history, if it exceeds the assumed noise; else 0.

    It exceeds it if most rows move, in both directions, and several improve by more than the
    assumed noise allows.
    """
    lucky = sum(each.estimate.mean < -each.estimate.margin(0.01) for each in changes)
    if len(changes) < MANY_ROWS or lucky < max(2, 0.02 * len(changes)):
        return 0.0
    lower, _, upper = quantiles([each.estimate.mean for each in changes])
    moving = min(-lower, upper) > median(each.assumed for each in changes) / 4
    return (upper - lower) / (2 * QUARTILE) if moving else 0.0


def _freedom(changes: Sequence[Change]) -> float:
    """The degrees of freedom at which Student's t predicts the rows' number of outliers."""
    if len(changes) < MANY_ROWS:
        return NORMAL
    ages = Counter(each.freak for each in changes if each.freak)
    # Leave out the worst run, which may have affected every row at once.
    freaks = ages.total() - max(ages.values(), default=0)
    share = freaks / sum(each.runs for each in changes)
    fitting = (
        each
        for each in range(WINDOW, HEAVIEST, -1)
        if 2 * scipy.special.stdtr(each, -FREAK) >= share
    )
    return next(fitting, HEAVIEST)
