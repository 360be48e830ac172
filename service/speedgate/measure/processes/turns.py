"""Interleave variants in short turns, whether they live in one process or in two."""

import contextlib
import math
import random
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from speedgate._benchmark import CANDIDATE
from speedgate.measure.processes.load import DISTURBED, OtherWork
from speedgate.measure.processes.process import ChildProcess
from speedgate.model import Preset, Result
from speedgate.model.metrics import INSTRUCTIONS
from speedgate.model.units import unit_of

SHORTEST_TURN = 0.001
LONGEST_TURN = 0.05
WARM_UP = 0.003
MIN_ROUNDS = 10
"""Sampling stops before this many rounds only if the budget runs out."""
TIGHT = 0.003
"""Sampling stops at this relative error. The noise between processes is seldom lower."""
CALM_ROUNDS = 4
"""With this many rounds in which no process waited, the others are not taken again."""
CLOCK_TICK = 1e-10
SHORTEST_COUNT = 2e6
"""Instructions in a turn. Reading the counter costs a few thousand, and that varies."""
LONG_COUNT = 1e7
"""A call of this many instructions is counted once: its first call has warmed it up enough."""


class Turn(NamedTuple):
    """What a measuring process says of one turn."""

    cost: float
    """Of one call: seconds or instructions."""
    core: int | None = None
    """Where it ended, if it used one thread."""
    waiting: float = 0.0
    """The share of it for which the process waited for a CPU, or a hypervisor took the CPU."""
    threaded: bool = False
    busy: float = 0.0
    """The CPU time that the process has used since it started."""


@dataclass
class VariantTimer:
    """One variant in one process, and the turns it has taken."""

    child: ChildProcess
    variant: str
    loops: int = 1
    latest: Turn = field(default_factory=lambda: Turn(0))
    turns: list[Turn] = field(default_factory=list)

    @property
    def samples(self) -> tuple[float, ...]:
        return tuple(turn.cost for turn in self.turns)

    @property
    def waiting(self) -> float:
        return statistics.median(turn.waiting for turn in self.turns)

    @property
    def threaded(self) -> bool:
        return any(turn.threaded for turn in self.turns)

    def turn(self, after: "VariantTimer") -> Turn:
        """If the previous turn was another process's, pause that process and use its core."""
        core = None
        if after.child is not self.child:
            after.child.pause()
            core = after.latest.core if self.latest.core is not None else None
        self.begin_turn(core)
        return self.end_turn()

    def begin_turn(self, core: int | None = None) -> None:
        self.child.send("time", variant=self.variant, loops=self.loops, core=core)

    def end_turn(self) -> Turn:
        turn = Turn(**self.child.receive(describe(self.variant)))
        self.latest = turn._replace(cost=max(float(turn.cost), CLOCK_TICK))
        return self.latest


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
            if case.metric == INSTRUCTIONS:
                return count(timers)
            return interleave(timers, budget, rng)
        timer.turns.append(Turn(unit_of(reported[1]).convert(reported[0])))
    return None


def count(timers: Sequence[VariantTimer]) -> None:
    """Count instructions. Nothing here depends on the time, so every process does the same."""
    _count_once(timers)
    trials = {each.variant: max(each.latest.cost, 1) for each in timers}
    if max(trials.values()) < LONG_COUNT:
        for timer in timers:
            # A power of two, so that two runs which differ a little still agree.
            exponent = round(math.log2(SHORTEST_COUNT / trials[timer.variant]))
            timer.loops = 2 ** min(max(exponent, 0), 14)
        _count_once(timers)  # Python specialises the code that it has run a few times.
        _count_once(timers)
    for timer in timers:
        timer.turns.append(Turn(max(timer.latest.cost, 1)))


def _count_once(timers: Sequence[VariantTimer]) -> None:
    """Give each timer a turn. Two processes take theirs at once, since load changes no count."""
    if timers[0].child is timers[-1].child:
        for timer in timers:
            timer.turn(after=timer)
        return
    with contextlib.ExitStack() as answers:  # Each answer is read, even if another is an error.
        for timer in timers:
            timer.begin_turn()
            answers.callback(timer.end_turn)


def interleave(timers: Sequence[VariantTimer], budget: float, rng: random.Random) -> None:
    """Warm up, then sample in rounds until the timings are precise or `budget` is spent.

    Rounds in which a process waited for a CPU are dropped and taken again, for as long again as the
    budget. If hardly any are left, all are kept, and their turns say how long they waited.
    """
    _choose_loops(timers)
    start, other_work, busy = time.monotonic(), OtherWork(), _busy(timers)
    order, last = list(timers), timers[-1]
    limit = math.inf
    while True:
        # Follow each order with its reverse, so that steady drift favours no variant.
        rng.shuffle(order)
        for timer in order + order[::-1]:
            timer.turns.append(timer.turn(after=last))
            last = timer
        rounds = list(zip(*(timer.turns for timer in timers), strict=True))
        calm = [turns for turns in rounds if max(turn.waiting for turn in turns) < DISTURBED]
        spent = time.monotonic() - start
        if spent >= budget:
            limit = min(limit, 2 * spent)
            if not other_work.is_there(_busy(timers) - busy):
                calm = [tuple(turn._replace(waiting=0) for turn in turns) for turns in rounds]
        enough = len(calm) >= min(len(rounds), CALM_ROUNDS)
        if _tight(calm) or (spent >= budget and enough) or spent >= limit:
            break
    for timer, *turns in zip(timers, *(calm if len(calm) > 1 else rounds), strict=True):
        timer.turns = turns


def typical_waiting(shares: Sequence[float]) -> float | None:
    """A result's `waiting`, from that of each process or pair."""
    share = statistics.median(shares or [0])
    return round(share, 3) if share >= DISTURBED else None


def _busy(timers: Sequence[VariantTimer]) -> float:
    by_process = {
        each.child: each.latest.busy for each in sorted(timers, key=lambda t: t.latest.busy)
    }
    return sum(by_process.values())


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
        each, after = timer.turn(after).cost, timer
        spent = time.monotonic() - start
        if spent >= WARM_UP and (timer.loops > 1 or each >= WARM_UP):
            return max(each, spent / timer.loops / 4)
        timer.loops = math.ceil(timer.loops * min(10, max(2, 1.2 * WARM_UP / spent)))


def _tight(rounds: Sequence[Sequence[Turn]]) -> bool:
    # Stopping early does not distort the intervals: this looks at the spread within one process,
    # and they come from the spread between a fixed number of processes.
    if len(rounds) < MIN_ROUNDS:
        return False
    first, *others = ([turn.cost for turn in turns] for turns in zip(*rounds, strict=True))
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
