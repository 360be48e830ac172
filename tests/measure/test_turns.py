import random
from collections import Counter
from types import SimpleNamespace

import pytest

from speedgate.measure.processes import turns
from speedgate.measure.processes.turns import VariantTimer, interleave


class FakeChild:
    """Spends the time of a shared fake clock."""

    def __init__(self, world, cost, waiting):
        self.world, self.cost, self.waiting, self.awake = world, cost, waiting, False
        world.children.append(self)

    def send(self, command, variant, loops, core):
        self.awake = True
        assert sum(child.awake for child in self.world.children) == 1
        self.world.order.append(variant)
        waiting = self.waiting(self.world.now)
        each = self.cost(self.world.now) / (1 - waiting)
        self.world.now += each * loops
        self.answer = {"cost": each, "core": 0, "waiting": waiting}

    def receive(self, doing):
        return self.answer

    def pause(self):
        self.awake = False


@pytest.fixture
def world(monkeypatch):
    state = SimpleNamespace(now=0.0, order=[], children=[], other_work=True)
    monkeypatch.setattr(turns, "time", SimpleNamespace(monotonic=lambda: state.now))
    monkeypatch.setattr(turns.OtherWork, "is_there", lambda *_: state.other_work)
    return state


def sample(world, costs, budget, waiting=lambda now: 0):
    arms = [VariantTimer(FakeChild(world, cost, waiting), name) for name, cost in costs.items()]
    interleave(arms, budget, random.Random(0))
    return arms


def test_each_variant_takes_each_place_in_a_round_as_its_mirror(world):
    rng = random.Random(1)
    arms = sample(world, dict.fromkeys("abc", lambda now: rng.uniform(1e-4, 2e-4)), budget=0.5)
    order = world.order[-3 * len(arms[0].samples) :]
    assert Counter(order[0::3]) == Counter(order[2::3])
    assert len({tuple(order[i : i + 3]) for i in range(0, len(order), 3)}) == 6


def test_fast_calls_are_looped_and_slow_ones_get_few_samples(world):
    fast, slow = sample(world, {"fast": lambda now: 1e-7, "slow": lambda now: 3.0}, budget=0.25)
    assert fast.loops == 500_000
    assert slow.loops == 1
    assert len(slow.samples) == 2


def test_steady_timings_stop_early_and_noisy_ones_use_the_budget(world):
    (steady,) = sample(world, {"a": lambda now: 1e-4}, budget=1)
    assert len(steady.samples) == turns.MIN_ROUNDS
    steady.child.pause()
    start, rng = world.now, random.Random(2)
    sample(world, {"a": lambda now: rng.uniform(1e-4, 9e-4)}, budget=1)
    assert world.now - start == pytest.approx(1, abs=0.1)


def test_drift_favours_no_variant(world):
    a, b = sample(world, dict.fromkeys("ab", lambda now: 1e-3 * (1 + 5 * now)), budget=0.3)
    assert sum(a.samples) == pytest.approx(sum(b.samples), rel=0.001)


def test_turns_last_equally_long_so_that_interruptions_meet_them_alike(world):
    fast, slow = sample(world, {"fast": lambda now: 1e-3, "slow": lambda now: 8e-3}, budget=0.25)
    assert fast.loops == 8
    assert slow.loops == 1


def test_turns_that_waited_for_a_cpu_are_taken_again(world):
    (arm,) = sample(world, {"a": lambda now: 1e-3}, 0.25, waiting=lambda now: 0.9 * (now < 0.4))
    assert set(arm.samples) == {1e-3}
    assert arm.waiting == 0


@pytest.mark.parametrize(("other_work", "waiting"), [(True, 0.5), (False, 0)])
def test_endless_waiting_is_reported_unless_the_cases_own_threads_cause_it(
    world, other_work, waiting
):
    world.other_work = other_work
    (arm,) = sample(world, {"a": lambda now: 1e-3}, 0.25, waiting=lambda now: 0.5)
    assert arm.waiting == waiting
    assert world.now == pytest.approx(0.5 if other_work else 0.25, abs=0.03)
