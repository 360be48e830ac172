"""Seeded simulations of noisy machines, through the real estimators, stopping rule and verdicts."""

import math
import random
import statistics
from dataclasses import dataclass

import numpy as np
import pytest

from speedgate.analysis.timing import estimates
from speedgate.analysis.verdicts import judging
from speedgate.analysis.verdicts.evidence import from_pairs
from speedgate.analysis.verdicts.stopping import StoppingRule
from speedgate.model import Base, Policy, Status
from tests.records import timing

pytestmark = pytest.mark.slow

TURNS = 8


@dataclass(frozen=True)
class Machine:
    """Each source of noise, on the logarithm of a time."""

    jitter: float = 0.02
    drift: float = 0.0
    """From one turn to the next, in a direction that each pair draws."""
    bursts: float = 0.0
    """The share of turns that a neighbour slows down, by a Pareto factor."""
    offset: float = 0.0
    """Fixed for a process's life."""
    offset_freedom: float = 1e6
    """3 makes the offsets themselves heavy-tailed."""

    def turns(self, rng, pairs, change):
        """Head's and base's times, [pair, round], taken in the harness's mirrored order."""
        first = rng.integers(2, size=(pairs, TURNS // 2))
        place = np.stack([first, 1 - first], axis=2).reshape(pairs, TURNS)
        slope = self.drift * rng.uniform(0, 2, (pairs, 1))
        times = []
        for second, shift in ((place, math.log1p(change)), (1 - place, 0)):
            log = shift + rng.normal(0, self.jitter, (pairs, TURNS))
            log += slope * (2 * np.arange(TURNS) + second)
            log += self.offset * rng.standard_t(self.offset_freedom, (pairs, 1))
            log += (rng.random((pairs, TURNS)) < self.bursts) * np.log1p(rng.pareto(1.5, log.shape))
            times.append(np.exp(log))
        return times

    def ratios(self, seed, change=0.0):
        """Draws one fresh pair's log ratio at each call."""
        rng = np.random.default_rng(seed)

        def endless():
            while True:
                head, base = self.turns(rng, 5_000, change)
                batch = np.median(np.log(head / base), axis=1).tolist()
                assert batch[0] == pytest.approx(estimates.log_ratio(head[0], base[0]))
                yield from batch

        return endless().__next__


MACHINES = {
    "drift": Machine(drift=0.02),
    "heavy tails": Machine(bursts=0.15),
    "process offsets": Machine(offset=0.03),
    "all at once": Machine(drift=0.02, bursts=0.15, offset=0.02, offset_freedom=3),
}
machines = pytest.mark.parametrize("machine", MACHINES.values(), ids=MACHINES)


def gate(draws, threshold):
    rule, head = StoppingRule(6, threshold, len(draws)), timing(1.0)
    evidence = [
        from_pairs(head, Base(status=Status.OK, log_ratios=rule.follow(draw))) for draw in draws
    ]
    return judging.judge(evidence, Policy(threshold=threshold))


@machines
def test_a_speedups_interval_holds_the_truth_95_times_in_100(machine):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(2_000):
        low, high = estimates.speedup(*machine.turns(rng, 4, change=1.0)).interval()
        covered += low <= 2 <= high
    assert 0.935 <= covered / 2_000 <= 0.975


def test_counting_turns_instead_of_processes_would_not():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(500):
        slow, fast = MACHINES["process offsets"].turns(rng, 4, change=1.0)
        low, high = estimates.estimate(np.log(slow / fast).ravel().tolist()).interval()
        covered += low <= 2 <= high
    assert covered / 500 < 0.7


@machines
@pytest.mark.parametrize("change", [0, 0.05])
def test_intervals_hold_although_the_samples_decide_when_to_stop(machine, change):
    draw = machine.ratios(1, change)
    rows = [row for _ in range(1_000) for row in gate([draw], 0.05)]
    assert sum(not row.low <= change <= row.high for row in rows) <= 20  # 1% on each side


@machines
def test_200_unchanged_rows_block_at_most_1_run_in_100_even_at_a_threshold_of_1_percent(machine):
    draws = [machine.ratios(2)] * 200
    blocked = sum(any(row.blocks for row in gate(draws, 0.01)) for _ in range(100))
    assert blocked <= 2  # The 92nd percentile of a rate of exactly 1%.


@machines
def test_a_10_percent_slowdown_is_found_among_200_rows(machine):
    same, slower = machine.ratios(3), machine.ratios(4, 0.1)
    found = [sum(row.blocks for row in gate([slower] + [same] * 199, 0.05)) for _ in range(20)]
    assert found == [1] * 20


def test_nobody_is_blamed_on_the_first_look_and_a_clear_case_stops_there():
    rule = StoppingRule(6, 0.05, 1)
    assert [len(rule.follow(Machine().ratios(5, change))) for change in (0, 1.0)] == [6, 12]


def test_the_detectable_slowdown_is_caught_about_4_times_in_5():
    machine, rule = Machine(offset=0.08), StoppingRule(6, 0.05, 5)
    noise = machine.ratios(6)
    detectable = rule.detectable([noise() for _ in range(300)], math.inf, random.Random(0))
    slower = machine.ratios(7, detectable)
    caught = [rule.trend(rule.follow(slower)) is judging.Movement.WORSE for _ in range(400)]
    assert statistics.fmean(caught) == pytest.approx(0.8, abs=0.1)


def test_a_slowdown_is_found_though_two_in_five_pairs_are_far_off():
    logs = [0.09, 0.1, 0.11, -0.45, 0.65] * 10
    ratio = estimates.estimate(logs[:48])
    assert ratio.mean == pytest.approx(0.1, abs=0.005)
    assert ratio.margin() < 0.02


def test_only_a_possible_regression_gets_more_than_two_looks():
    rule = StoppingRule(first=6, threshold=0.05, rows=1)
    near_threshold = [0.04, 0.05, 0.06] * 4
    assert not rule.settled(near_threshold)
    assert rule.settled([-each for each in near_threshold])
