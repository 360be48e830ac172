"""Interleave variants in short turns, whether they live in one process or in two."""

import math
import random
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from speedgate._benchmark import CANDIDATE
from speedgate.measure.process import Child
from speedgate.model import Result

SHORTEST_TURN = 0.001
LONGEST_TURN = 0.05
WARM_UP = 0.003
MIN_ROUNDS = 10
"""Fewer rounds than this never count as tight, though the budget may end them."""
TIGHT = 0.003
"""More turns cannot shrink the noise between processes, which is seldom below this."""
CLOCK_TICK = 1e-10


@dataclass
class Arm:
    """One variant in one process, and the turns it has taken."""

    child: Child
    variant: str
    loops: int = 1
    core: int | None = None
    """Where its last turn ended, if that used one thread."""
    samples: list[float] = field(default_factory=list)

    def turn(self, after: "Arm") -> float:
        """Seconds per call. If the turn before was another process's, take over its place."""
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


def interleave(arms: Sequence[Arm], budget: float, rng: random.Random) -> None:
    """Warm the arms up, then sample them in rounds until they are tight or `budget` is spent."""
    _choose_loops(arms)
    start = time.monotonic()
    order, last = list(arms), arms[-1]
    while True:
        # Each order is followed by its reverse, so that steady drift favours no arm.
        rng.shuffle(order)
        for arm in order + order[::-1]:
            arm.samples.append(arm.turn(after=last))
            last = arm
        if time.monotonic() - start >= budget or _tight(arms):
            return


def _choose_loops(arms: Sequence[Arm]) -> None:
    costs = [_warm_up(arm, after) for arm, after in zip(arms, (arms[0], *arms), strict=False)]
    # Turns of one length: on a busy machine a short turn slips between the interruptions that a
    # long one always meets, which would flatter the faster variant.
    turn = min(max(*costs, SHORTEST_TURN), LONGEST_TURN)
    for arm, cost in zip(arms, costs, strict=True):
        # Arms of like speed loop equally often, so that a turn's fixed cost weighs the same.
        alike = max(other for other in costs if other <= 2 * cost)
        arm.loops = max(1, round(turn / alike))


def _warm_up(arm: Arm, after: Arm) -> float:
    """Run the arm for a while. Return the wall time of one loop, its untimed set-up included."""
    while True:
        start = time.monotonic()
        each, after = arm.turn(after), arm
        spent = time.monotonic() - start
        if spent >= WARM_UP and (arm.loops > 1 or each >= WARM_UP):
            return max(each, spent / arm.loops / 4)
        arm.loops = math.ceil(arm.loops * min(10, max(2, 1.2 * WARM_UP / spent)))


def _tight(arms: Sequence[Arm]) -> bool:
    # This stops on the spread inside one process, while intervals come from the spread between a
    # fixed number of processes; so stopping early does not bend their error rate.
    first, *others = (arm.samples for arm in arms)
    if len(first) < MIN_ROUNDS:
        return False
    series = [[a / b for a, b in zip(other, first, strict=True)] for other in others] or [first]
    return all(_median_error([math.log(value) for value in values]) < TIGHT for values in series)


def _median_error(values: Sequence[float]) -> float:
    low, _, high = statistics.quantiles(values, n=4)
    return 0.93 * (high - low) / math.sqrt(len(values))  # 1.253 sigma, and sigma is IQR / 1.349
