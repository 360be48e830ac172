"""Verdicts from a series' history, without a database."""

import json
import math
import random

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from speedgate.analysis.verdicts import judging
from speedgate.analysis.verdicts.history import from_history
from speedgate.analysis.verdicts.past import SPEEDUP, PastResults
from speedgate.model import Baseline, Direction, Policy, Result, Status
from speedgate.runs.serialization import to_json

RATE = {"metric": "throughput", "unit": "ops/s", "direction": Direction.HIGHER}
COUNT = {"metric": "breaks", "unit": "", "exact": True}


def evidence(history, head, name="work", **fields):
    result = Result(suite="suite", name=name, status=Status.OK, value=head, **fields)
    return [result], PastResults.of_values(np.array([history], float))


def weighed(found, threshold=0.05):
    commits, pasts = zip(*found, strict=True)
    return from_history(commits, PastResults.stacked(pasts), Policy(threshold=threshold)).evidence


def judged(*found, threshold=0.05):
    return judging.judge(weighed(found, threshold), Policy(threshold=threshold))


def row(history, head, threshold=0.05, **fields):
    return judged(evidence(history, head, **fields), threshold=threshold)[0]


def share_blocked(history, head, noise, trials=100):
    rng = random.Random(0)

    def blocks():
        *past, last = (each * math.exp(rng.gauss(0, noise)) for each in (*history, head))
        return row(past, last).blocks

    return sum(blocks() for _ in range(trials)) / trials


CAUGHT = {
    "a flat history": ([100] * 10, 110),
    "one spike": ([100] * 5 + [300] + [100] * 6, 110),
    "one lucky run": ([100] * 5 + [50] + [100] * 6, 110),
    "a regression that was fixed": ([100] * 5 + [200] * 3 + [100] * 8, 110),
    "a 2x step one run ago": ([100] * 10 + [200], 220),
    "a 2x step two runs ago": ([100] * 10 + [200] * 2, 220),
    "a 2x step long ago": ([100] * 8 + [200] * 8, 220),
    "a 2x step in a short history": ([100] * 4 + [200] * 3, 220),
    "steps both ways": ([100] * 5 + [200] * 5 + [140] * 5, 154),
    "a small step": ([100] * 10 + [95] * 10, 104.5),
    "undoing a gain of two runs": ([200] * 10 + [100] * 2, 200),
    "steady optimising": ([200 * 0.96**run for run in range(20)], 220 * 0.96**19),
    "a few large gains": ([200, 180, 160, 140, 120, 100], 125),
    "gains after a flat stretch": ([200] * 10 + [170, 140, 110], 121),
    "a staircase": ([200] * 4 + [160] * 4 + [130] * 4 + [100] * 4, 110),
}
SPARED = {
    "a lucky runner": ([1 / 4455, 1 / 5259, 1 / 9129], 1 / 4485),
    "a lucky runner after many": ([100] * 10 + [50], 100),
    "alternating": ([2.9, 3.4] * 5 + [2.9], 3.4),
    "flipping": ([2.9, 3.4, 2.9, 3.4, 3.4, 2.9, 2.9, 2.9], 3.4),
    "flipping, lately low": ([3.4, 2.9, 3.4, 3.4, 3.4, 2.9, 2.9, 2.9, 2.9], 3.4),
    "flipping slowly": ([3.4] * 5 + [2.9] * 5 + [3.4] * 5 + [2.9] * 5, 3.4),
    "recurring spikes": ([100, 100, 150, 100, 100, 100, 100, 140, 100, 100, 100], 145),
    "the branch's own step": ([100] * 9 + [200], 200),
    "after the branch's spike": ([100] * 9 + [200], 100),
    "steady slowing": ([100 * 1.012**run for run in range(20)], 100 * 1.012**20),
}


@pytest.mark.parametrize(("history", "head"), CAUGHT.values(), ids=CAUGHT)
def test_steps_and_a_lone_spike_do_not_hide_a_regression(history, head):
    assert row(history, head).blocks
    assert row([1 / each for each in history], 1 / head, **RATE).blocks
    assert share_blocked(history, head, noise=0.01) >= 0.85


@pytest.mark.parametrize(("history", "head"), SPARED.values(), ids=SPARED)
def test_noise_and_the_branchs_own_moves_do_not_block(history, head):
    assert not row(history, head).blocks
    assert not row([1 / each for each in history], 1 / head, **RATE).blocks
    assert share_blocked(history, head, noise=0.01) <= 0.02


def test_the_change_is_from_the_current_level():
    assert row([100] * 10 + [200], 220).change == pytest.approx(0.1)
    assert row([100] * 10 + [200], 100).change == 0


def test_a_gain_that_one_run_shows_is_luck_unless_the_speedup_shows_it_too():
    assert row([200] * 10 + [100], 200).verdict == "noisy"
    stock = Baseline(name="stock", value=400, speedup=2, low=2, high=2)
    head = Result(suite="suite", name="work", status=Status.OK, value=200, baselines=(stock,))
    for latest, blocks in ((4, True), (2, False)):
        figures = PastResults.of_values(np.array([[200] * 10 + [100]])).figures
        figures[SPEEDUP] = [2] * 10 + [latest]
        assert judged(([head], PastResults(figures, ["stock"])))[0].blocks is blocks


def test_a_rounded_value_may_flicker_between_neighbours():
    history = [12] * 6 + [13] + [12] * 6
    assert [row(history, each).blocks for each in (13, 15)] == [False, True]


def test_the_threshold_is_the_same_factor_in_either_direction():
    halved, doubled = (row([1000] * 5, each, **RATE) for each in (500, 2000))
    assert halved.verdict == "regressed"
    assert halved.change == pytest.approx(-0.5)
    assert doubled.verdict == "improved"
    assert doubled.change == pytest.approx(1)
    assert [row([1050] * 5, each, **RATE).blocks for each in (1001, 1000)] == [False, True]
    assert [row([1000] * 5, each).blocks for each in (1049, 1050)] == [False, True]
    both = [evidence([1000], 500, **RATE), evidence([1], 2), evidence([0], 5)]
    assert judging.geomean(weighed(both)) == pytest.approx(1)


@pytest.mark.parametrize("runs", [1, 8])
@pytest.mark.parametrize("fields", [{}, COUNT, {"unit": "bytes"}], ids=["time", "exact", "size"])
@pytest.mark.parametrize(
    ("base", "head", "verdict", "change"),
    [
        (0, 0, "unchanged", 0),
        (0, 5, "regressed", None),
        (5, 0, "improved", -1),
        (-10, -5, "regressed", -0.5),
        (-10, -20, "improved", 1),
        (-10, 10, "regressed", -2),
    ],
)
def test_zero_and_negative_values_have_verdicts(runs, fields, base, head, verdict, change):
    found = row([base] * runs, head, **fields)
    assert found.verdict == verdict
    assert found.change == pytest.approx(change)
    assert judging.outcome([found], strict=True, complete=True) != "inconclusive"


def test_a_rate_that_falls_to_zero_passes_no_threshold():
    assert row([5] * 5, 0, threshold=10, **RATE).blocks


def test_a_count_is_compared_exactly_with_the_latest_and_the_threshold_applies():
    assert [row([100], each, **COUNT).verdict for each in (104, 105)] == ["unchanged", "regressed"]
    assert row([120, 120, 100], 120, **COUNT).blocks
    large = [row([10**15], 10**15 + more, threshold=0, **COUNT).blocks for more in (0, 1)]
    assert large == [False, True]


def test_a_count_that_the_branch_flips_does_not_block_but_a_higher_one_does():
    flipping = [9, 10, 9, 9, 10, 9]
    assert row(flipping, 10, **COUNT).cause == "seen_before"
    assert [row(flipping, each, **COUNT).blocks for each in (10, 11)] == [False, True]


def test_what_has_no_noise_gets_no_floor():
    assert not row([100], 106).blocks
    assert row([100] * 3, 106).blocks
    assert row([100], 106, metric="instruction_count", unit="").blocks
    assert row([2**30], 1.06 * 2**30, metric="peak_memory", unit="bytes").blocks


def test_a_wide_interval_counts_against_the_head():
    assert not row([100, 101, 99, 100, 100.5], 115, low=80, high=160).blocks


def test_rows_that_scatter_both_ways_show_that_the_floor_is_too_low():
    rng = random.Random(0)
    wild = [evidence([1], math.exp(rng.gauss(0, 0.15)), f"case{n}") for n in range(50)]
    assert not any(each.blocks for each in judged(*wild))
    calm = [evidence([1], math.exp(rng.gauss(0, 0.01)), f"case{n}") for n in range(50)]
    gains = [evidence([1], 0.5, f"gain{n}") for n in range(20)]
    assert [each.name for each in judged(*calm, *gains, evidence([1], 1.3)) if each.blocks] == [
        "work"
    ]


@pytest.mark.parametrize(("at_once", "blocks"), [(True, True), (False, False)])
def test_spikes_in_other_rows_widen_the_tail_unless_one_run_had_them_all(at_once, blocks):
    calm = [100, 101, 99, 100.5, 99.5] * 4
    others = [
        evidence([*calm[:at], 200, *calm[at + 1 :]], 100, f"case{n}")
        for n in range(30)
        for at in [9 if at_once else 2 + n % 15]
    ]
    assert judged(*others, evidence(calm, 106))[0].blocks is blocks


@pytest.mark.parametrize("earlier", [1, 3, 6, 20])
def test_unchanged_code_rarely_blocks_however_many_rows(earlier):
    rng = random.Random(earlier)

    def unchanged():
        *past, head = (math.exp(rng.gauss(0, 0.04)) for _ in range(earlier + 1))
        return evidence(past, head)

    blocked = sum(
        any(r.blocks for r in judged(*(unchanged() for _ in range(30)))) for _ in range(100)
    )
    assert blocked <= 3


values = st.one_of(st.floats(-1e60, 1e60), st.sampled_from([0, 1, 2, 1e-300]))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(values, min_size=1, max_size=20), values, st.sampled_from([{}, RATE, COUNT]), values
)
@example([1e60], 1e-300, {}, 0)
def test_any_values_give_finite_figures(history, head, fields, width):
    found = evidence(history, head, low=head - width, high=head + width, **fields)
    (result,) = judged(found)
    figures = (result.base, result.change, result.low, result.high, result.detectable)
    assert all(math.isfinite(each or 0) for each in (*figures, judging.geomean(weighed([found]))))
    json.dumps(to_json(result), allow_nan=False)
    assert not (result.blocks and head == history[-1])
