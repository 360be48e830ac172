"""Interleave variants in short turns, whether they live in one process or in two."""

import math
import random
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from speedgate._benchmark import CANDIDATE
from speedgate.measure.processes.process import ChildProcess
from speedgate.model import Preset, Result
from speedgate.model.units import unit_of

SHORTEST_TURN = 0.001
LONGEST_TURN = 0.05
WARM_UP = 0.003
MIN_ROUNDS = 10
"""Sampling stops before this many rounds only if the budget runs out."""
TIGHT = 0.003
"""Sampling stops at this relative error. The noise between processes is seldom lower."""
CLOCK_TICK = 1e-10


@dataclass
class VariantTimer:
    """One variant in one process, and the turns it has taken."""

    child: ChildProcess
    variant: str
    loops: int = 1
    core: int | None = None
    """Where its last turn ended, if that used one thread."""
    samples: list[float] = field(default_factory=list)

    def turn(self, after: "VariantTimer") -> float:
        """Take a turn, and return the seconds per call.

        If the previous turn was another process's, pause that process and use its core.
        """
        core = None
        if after.child is not self.child:
            after.child.pause()
            core = after.core if self.core is not None else None
        arguments = {"variant": self.variant, "loops": self.loops, "core": core}
        seconds, self.core = self.child.call(describe(self.variant), "time", **arguments)
        return max(float(seconds), CLOCK_TICK)


def describe(variant: str) -> str:
    return "the candidate" if variant == CANDIDATE else f"the baseline {variant}"


def variants_of(timing: Result) -> list[str]:
    return [CANDIDATE, *(baseline.name for baseline in timing.baselines)]


def take_samples(
    case: Result, timers: Sequence[VariantTimer], budget: float, rng: random.Random
) -> None:
    """Time a case in turns; or, if it reports a figure of its own, read that."""
    for timer in timers:
        reported = timer.child.call("the benchmark", "figure", case=case.case_id)
        timer.child.pause()
        if reported is None:
            return interleave(timers, budget, rng)
        timer.samples.append(unit_of(reported[1]).convert(reported[0]))
    return None


def interleave(timers: Sequence[VariantTimer], budget: float, rng: random.Random) -> None:
    """Warm up, then sample in rounds until the timings are precise or `budget` is spent."""
    _choose_loops(timers)
    start = time.monotonic()
    order, last = list(timers), timers[-1]
    while True:
        # Follow each order with its reverse, so that steady drift favours no variant.
        rng.shuffle(order)
        for timer in order + order[::-1]:
            timer.samples.append(timer.turn(after=last))
            last = timer
        if time.monotonic() - start >= budget or _tight(timers):
            return


def _choose_loops(timers: Sequence[VariantTimer]) -> None:
    costs = [
        _warm_up(timer, after) for timer, after in zip(timers, (timers[0], *timers), strict=False)
    ]
    # Give all turns the same length. On a busy machine a short turn escapes interruptions that a
    # long one always meets, which would flatter the faster variant.
    turn = min(max(*costs, SHORTEST_TURN), LONGEST_TURN)
    for timer, cost in zip(timers, costs, strict=True):
        # Variants of similar speed get the same loop count, so that a turn's fixed cost is equal.
        alike = max(other for other in costs if other <= 2 * cost)
        timer.loops = max(1, round(turn / alike))


def _warm_up(timer: VariantTimer, after: VariantTimer) -> float:
    """Run the timer for a while. Return the wall time of one loop, its untimed set-up included."""
    while True:
        start = time.monotonic()
        each, after = timer.turn(after), timer
        spent = time.monotonic() - start
        if spent >= WARM_UP and (timer.loops > 1 or each >= WARM_UP):
            return max(each, spent / timer.loops / 4)
        timer.loops = math.ceil(timer.loops * min(10, max(2, 1.2 * WARM_UP / spent)))


def _tight(timers: Sequence[VariantTimer]) -> bool:
    # Stopping early does not distort the intervals: this looks at the spread within one process,
    # and they come from the spread between a fixed number of processes.
    first, *others = (timer.samples for timer in timers)
    if len(first) < MIN_ROUNDS:
        return False
    series = [[a / b for a, b in zip(other, first, strict=True)] for other in others] or [first]
    return all(_median_error([math.log(value) for value in values]) < TIGHT for values in series)


def _median_error(values: Sequence[float]) -> float:
    low, _, high = statistics.quantiles(values, n=4)
    return 0.93 * (high - low) / math.sqrt(len(values))  # 1.253 sigma, and sigma is IQR / 1.349


@dataclass(frozen=True)
class SamplingBudget:
    processes: int
    seconds: float
    """The sampling budget of one case in one process."""
    timeout: float
    """For each step: a set-up, a check or a turn."""


BUDGETS = {Preset.QUICK: SamplingBudget(4, 0.25, 60), Preset.FULL: SamplingBudget(8, 1.0, 600)}
