import array
import itertools
import sys
from types import SimpleNamespace

import pytest

from speedgate import FullOnly, Variants, benchmark
from speedgate.child.checking import OutputMismatch
from speedgate.child.trial import Trial


def checked(variants):
    made = Trial(variants, full=False)
    for name in made.names:
        made.first_call(name)
    return made, made.check()


@pytest.fixture
def clock(monkeypatch):
    now = SimpleNamespace(seconds=0.0)
    now.spend = lambda seconds: setattr(now, "seconds", now.seconds + seconds)
    monkeypatch.setattr("speedgate.child.clock.current.now", lambda: now.seconds)
    return now


def test_looped_calls_are_averaged_without_the_warming_call(clock):
    costs = itertools.chain([100], itertools.repeat(2))
    assert Trial(lambda: clock.spend(next(costs)), full=False).time("candidate", 10) == 2


def test_consumed_state_is_rebuilt_for_each_call_outside_the_clock(clock):
    variants = Variants(
        lambda state: clock.spend(state.pop()), setup=lambda: clock.spend(50) or [3]
    )
    assert Trial(variants, full=False).time("candidate", 4) == 3


@pytest.mark.parametrize("device", [0, 1])
@pytest.mark.parametrize(("initialised", "seconds"), [(True, 5), (False, 0)])
def test_work_queued_on_any_gpu_is_timed_and_an_unused_one_is_left_alone(
    clock, monkeypatch, device, initialised, seconds
):
    queues = {0: [1000], 1: [1000]}
    cuda = SimpleNamespace(
        is_initialized=lambda: initialised,
        device_count=lambda: 3,
        synchronize=lambda index: (clock.spend(sum(queues[index])), queues[index].clear()),
    )
    native = SimpleNamespace(_cuda_hasPrimaryContext=queues.__contains__)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda, _C=native))
    assert Trial(lambda: queues[device].append(5), full=False).time("candidate", 4) == seconds


@pytest.mark.parametrize("out", [[0], array.array("i", [0])])
def test_variants_that_share_an_output_buffer_are_still_compared(out):
    def write(value):
        out[0] = value
        return out

    with pytest.raises(OutputMismatch, match="differs from right"):
        checked(Variants(lambda: write(1), {"right": lambda: write(2)}))


def test_in_place_work_is_checked_through_its_state():
    with pytest.raises(OutputMismatch, match="differs from sort"):
        checked(Variants(lambda data: None, {"sort": list.sort}, setup=lambda: [2, 1]))


def test_variants_that_return_nothing_get_a_caution():
    assert "not checked" in checked(Variants(lambda: None, {"other": lambda: None}))[1]
    assert "not checked" in checked(Variants(lambda _: None, {"other": list.sort}, setup=list))[1]


def test_a_candidate_that_is_right_only_once_is_incorrect():
    source = iter([1, 2])
    made, _ = checked(Variants(lambda: sum(source), {"sum": lambda: 3}))
    with pytest.raises(OutputMismatch, match="wrong when called again"):
        made.check_again()


def test_a_workload_whose_baselines_keep_state_too_is_correct():
    made, _ = checked(Variants(itertools.count().__next__, {"step": itertools.count().__next__}))
    assert made.check_again() is None


def test_lazy_work_is_refused():
    with pytest.raises(TypeError, match=r"wrap it in list\(\)"):
        checked(Variants(lambda: map(abs, [1]), {"eager": lambda: [1]}))


def raising(actual, expected):
    assert actual == expected, "too far apart"


@pytest.mark.parametrize(
    ("check", "says"),
    [
        (lambda a, b: a == b, "returned False"),
        (raising, "too far apart"),
        (lambda a: a > 1, "False"),
    ],
)
def test_a_custom_check_rejects(check, says):
    with pytest.raises(OutputMismatch, match=says):
        checked(Variants(lambda: 1, {"other": lambda: 2}, check=check))


def test_a_custom_check_replaces_the_built_in_one():
    variants = Variants(lambda: [1, 2], {"other": lambda: [2, 1]}, check=lambda a, b: {*a} == {*b})
    assert checked(variants)[1] is None


def test_a_slow_baseline_runs_only_in_the_full_preset():
    variants = Variants(int, {"slow": FullOnly(int)})
    assert [Trial(variants, full).names for full in (False, True)] == [
        ["candidate"],
        ["candidate", "slow"],
    ]


@pytest.mark.parametrize(
    ("mistake", "says"),
    [
        (lambda: Variants(candidate=3), "not `work"),
        (lambda: Variants(int, baselines=[int]), "must map names"),
        (lambda: Variants(int, {"candidate": int}), "cannot name a baseline"),
        (lambda: benchmark(size=[1])(lambda n: int), "does not fit"),
        (lambda: benchmark(n=[])(lambda n: int), "lists no values"),
        (lambda: benchmark([1, 2]), "by keyword"),
        (lambda: Trial(42, full=False), "returned int"),
    ],
)
def test_misuse_names_the_cure(mistake, says):
    with pytest.raises((TypeError, ValueError), match=says):
        mistake()
