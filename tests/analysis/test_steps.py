import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speedgate.analysis import change_points


def noisy(levels, noise, seed):
    return np.array(levels) * np.exp(np.random.default_rng(seed).normal(0, noise, len(levels)))


@pytest.mark.parametrize(
    ("values", "steps"),
    [
        ([], []),
        ([7] * 50, []),
        ([1] * 10 + [3] + [1] * 10, []),
        ([1] * 10 + [3] * 4 + [1] * 10, []),
        ([1] * 10 + [3] * 2, []),
        ([1] * 10 + [3] * 3, [10]),
        ([1] * 5 + [3] + [1] * 8 + [3] * 3, [14]),
        ([1] * 10 + [1.3] * 5 + [1] * 10, [10, 15]),
        ([1] * 10 + [1.3] * 3 + [1.7] * 8, [10, 13]),
        ([1] * 9 + [5] + [2] * 9 + [0.1] + [2] * 3, [9]),
        ([2.9, 3.4] * 20, []),
        (([2.9] * 5 + [3.4] * 5) * 6, []),
        ([2.9, 3.4] * 20 + [5.8, 6.8] * 10, [40]),
        ([0] * 5 + [5] * 5, [5]),
        ([10, 10, 31, 10, 10, 10, 12, None, 12, 12], [6]),
        ([-5] * 6 + [-9] * 6, [6]),
        ([1000] * 9 + [1010] * 3, [9]),
        ([1, None] * 6 + [math.inf] + [2, math.nan] * 4, [13]),
    ],
)
def test_levels_are_told_from_spikes_flapping_and_gaps(values, steps):
    assert change_points(values) == steps


@pytest.mark.parametrize("length", [6, 12, 40, 300])
def test_noise_alone_has_next_to_no_steps(length):
    assert sum(bool(change_points(noisy([1] * length, 0.05, seed))) for seed in range(50)) <= 1


def test_a_clear_step_shows_after_three_values_and_a_faint_one_once_it_has_lasted():
    for seed in range(20):
        assert change_points(noisy([1] * 12 + [1.1] * 3, 0.01, seed)) == [12]
    found = [change_points(noisy([1] * 60 + [1.1] * 60, 0.05, seed)) for seed in range(20)]
    assert sum(len(steps) == 1 and abs(steps[0] - 60) <= 3 for steps in found) >= 17


def test_the_unit_does_not_matter():
    values = noisy([1] * 30 + [1.2] * 30 + [0.9] * 30, 0.02, 0)
    assert change_points(values * 1e-9) == change_points(1 / values) == [30, 60]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.floats(), st.integers(1, 8)), max_size=10))
@pytest.mark.filterwarnings("error")
def test_any_numbers_give_ordered_indices_of_numbers(stays):
    values = [value for value, length in stays for _ in range(length)]
    steps = change_points(values)
    assert steps == sorted(set(steps) - {0})
    assert all(math.isfinite(values[step]) for step in steps)
