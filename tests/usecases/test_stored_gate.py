import json
import math
import random
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from speedgate.formats.native import to_json
from speedgate.model import Policy, Preset, Rule, RunStatus
from speedgate.usecases.gate import gate
from tests.records import stored, timing, untimed


@pytest.fixture
def main(database):
    """Store one run of main for each value."""
    return lambda *values, **fields: [stored(database, timing(each), **fields) for each in values]


@pytest.fixture
def judge(database):
    """Gate a run of a branch."""

    def report(*results, policy=None, **fields):
        run_id = stored(database, *results, **{"branch": "feature"} | fields)
        found = gate(database, run_id, policy or Policy(), store=False)
        json.dumps(to_json(found), allow_nan=False)
        return found

    return report


def verdicts(report):
    return {row.name: row.verdict for row in report.rows}


def test_nothing_measured_and_nothing_to_compare_with_are_inconclusive(judge):
    assert judge().outcome == "inconclusive"
    assert judge(untimed("skipped")).outcome == "inconclusive"
    first = judge(timing(1))
    assert (first.outcome, verdicts(first)) == ("inconclusive", {"work": "new"})


def test_a_branch_never_becomes_its_own_reference(main, judge):
    main(100)
    for _ in range(2):
        report = judge(timing(130))
        assert (report.outcome, report.rows[0].change) == ("regression", pytest.approx(0.3))


def test_the_change_is_head_over_base_across_units(main, judge):
    main(990e-9)
    assert judge(timing(1.1e-6)).rows[0].change == pytest.approx(0.111, abs=0.001)


def test_an_improvement_passes_even_when_strict(main, judge):
    main(100)
    report = judge(timing(50), policy=Policy(strict=True))
    assert (report.outcome, verdicts(report)) == ("pass", {"work": "improved"})


@pytest.mark.parametrize("status", ["incorrect", "failed"])
def test_broken_outranks_a_regression_and_any_leniency(main, judge, status):
    main(100)
    policy = Policy(rules=(Rule(match="other", warn_only=True),))
    report = judge(timing(200), untimed(status, "other"), policy=policy)
    assert (report.outcome, report.rows[0].verdict) == ("broken", status)


def test_an_incomplete_run_never_passes(main, judge):
    main(100)
    assert judge(timing(100), status=RunStatus.CANCELLED).outcome == "inconclusive"


def test_a_long_history_brings_its_own_noise(main, judge):
    main(100, 100.5, 99.5, 100.2, 99.8, 100.1)
    assert [judge(timing(each)).outcome for each in (104, 107)] == ["pass", "regression"]


@pytest.mark.parametrize(
    ("history", "head"),
    [
        ([1 / 4455, 1 / 5259, 1 / 9129], 1 / 4485),
        ([2.9, 3.4, 2.9, 3.4, 3.4, 2.9, 2.9, 2.9], 3.4),
        ([3.4, 2.9, 3.4, 3.4, 3.4, 2.9, 2.9, 2.9, 2.9], 3.4),
        ([100] * 9 + [200], 200),
    ],
)
def test_noise_and_mains_own_slowdowns_do_not_block(main, judge, history, head):
    main(*history)
    assert judge(timing(head)).outcome == "pass"


@pytest.mark.parametrize(
    ("history", "head"),
    [
        ([100] * 5 + [200] * 3 + [100] * 8, 110),
        ([100, 101, 99, 300, 100, 101, 99, 100], 110),
        ([100, 101, 99, 100, 200, 201, 199, 200, 202], 220),
    ],
)
def test_a_spike_or_an_accepted_step_does_not_hide_a_regression(main, judge, history, head):
    main(*history)
    assert judge(timing(head)).outcome == "regression"


def test_undoing_a_gain_that_only_one_run_shows_is_noisy_and_not_unchanged(main, judge):
    main(*[200] * 10, 100)
    assert verdicts(judge(timing(200))) == {"work": "noisy"}


def test_measuring_a_regressed_commit_again_does_not_clear_it(main, judge):
    main(100, commit="a")
    for _ in range(2):
        assert judge(timing(200), branch="main", commit="b").outcome == "regression"


def test_time_and_speedup_must_both_worsen(database, judge):
    stored(database, timing(1, baseline=4))
    assert judge(timing(2, baseline=4)).outcome == "regression"
    (row,) = judge(timing(1, baseline=2)).rows
    assert (row.blocks, row.warning, "baseline stock changed" in row.message) == (False, True, True)


def test_a_slower_environment_warns_and_says_so(database, judge):
    stored(database, timing(1, "a", baseline=4), timing(1, "b", baseline=3), timing(1, "bare"))
    doubled = timing(2, "a", baseline=8), timing(2, "b", baseline=6), timing(2, "bare")
    report = judge(*doubled)
    assert (report.outcome, [row.warning for row in report.rows]) == ("pass", [True] * 3)
    assert "environment shifted" in report.notes[0]
    assert judge(*doubled, policy=Policy(strict=True)).outcome == "inconclusive"
    assert judge(*doubled[:2], timing(4, "bare")).outcome == "regression"


def test_without_baselines_the_yardstick_tells_a_slow_machine_from_slow_code(database, judge):
    stored(database, timing(1, yardstick=1))
    (row,) = judge(timing(1.9, yardstick=1.7)).rows
    assert (row.blocks, row.message) == (False, "the machine itself was 70% slower during this run")
    assert judge(timing(3.4, yardstick=1.7)).outcome == "regression"
    assert judge(timing(1, yardstick=0.5)).rows[0].verdict == "unchanged"


def test_speedups_are_compared_over_the_same_named_baseline(database, judge):
    stored(database, timing(1, baseline=4))
    head = timing(1, baseline=4)
    newcomer = replace(timing(1, baseline=1.1).baselines[0], name="newcomer")
    (row,) = judge(replace(head, baselines=(newcomer, *head.baselines))).rows
    assert (row.verdict, row.warning) == ("unchanged", False)


@pytest.mark.parametrize(
    ("result", "fields", "says"),
    [
        (timing(200), {"testbed": "other"}, "another testbed (box)"),
        (timing(200, source="edited"), {}, "source changed"),
    ],
)
def test_what_is_not_comparable_is_not_compared(main, judge, result, fields, says):
    main(100)
    report = judge(result, **fields)
    assert (report.outcome, report.rows[0].change) == ("inconclusive", None)
    assert says in report.rows[0].message


def test_a_dropped_case_is_missing_and_leaves_the_geomean_alone(database, judge):
    stored(database, timing(100, "a"), timing(10_000, "b"))
    report = judge(timing(100, "a"))
    assert (report.outcome, verdicts(report)) == ("pass", {"a": "unchanged", "b": "missing"})
    assert report.change == pytest.approx(0)
    assert judge(timing(100, "a"), policy=Policy(strict=True)).outcome == "inconclusive"
    assert verdicts(judge(timing(100, "a"), untimed("skipped", "b")))["b"] == "missing"


@pytest.mark.parametrize("narrower", [{"filter": "suite/a"}, {"preset": Preset.FULL}])
def test_a_case_that_was_not_asked_for_is_not_missing(database, judge, narrower):
    stored(database, timing(100, "a"), timing(100, "b"))
    assert verdicts(judge(timing(100, "a"), **narrower)) == {"a": "unchanged"}


def test_the_window_ends_at_the_base_commit(main, judge):
    main(100, commit="a" * 40)
    main(50, commit="b" * 40)
    assert judge(timing(100)).outcome == "pass"  # Two runs that far apart prove nothing.
    assert judge(timing(100), base="a" * 7).rows[0].change == pytest.approx(0)
    assert "no run at the base commit" in " ".join(judge(timing(100), base="c" * 40).notes)


def test_runs_are_ordered_by_commit_date_and_not_by_arrival(main, judge):
    main(50, date=datetime(2040, 1, 1, tzinfo=UTC))
    main(100)
    assert judge(timing(100)).rows[0].change == pytest.approx(0)


def test_uncommitted_experiments_and_unfinished_runs_are_no_reference(main, judge):
    main(100)
    main(130, dirty=True)
    main(130, status=RunStatus.CANCELLED)
    assert judge(timing(130)).outcome == "regression"


def test_other_library_versions_are_shown(main, judge):
    main(100, environment={"torch": "2.13"})
    assert "torch 2.13 → 2.14" in judge(timing(100), environment={"torch": "2.14"}).notes[-1]


def test_a_speedup_floor_needs_no_history(judge):
    policy = Policy(min_speedup=2)
    (row,) = judge(timing(1, baseline=1.5), policy=policy).rows
    assert (row.verdict, row.rule) == ("regressed", "default: speedup floor 2×")
    (close,) = judge(timing(1, baseline=1.9, spread=0.2), policy=policy).rows
    assert (close.blocks, close.warning) == (False, True)


def test_the_first_matching_rule_applies_and_idle_rules_are_reported(database, judge):
    names = ["loose", "warned", "ignored"]
    stored(database, *(timing(100, name, params={"n": 1}) for name in names))
    rules = (
        Rule(match="suite/loose[n=?]", threshold=2.0),
        Rule(match="warned", warn_only=True),
        Rule(match="*/ign*", ignore=True),
        Rule(match="*", threshold=0.01),
        Rule(match="gone/*", threshold=0.01),
    )
    head = [timing(150, name, params={"n": 1}) for name in names]
    report = judge(*head, policy=Policy(rules=rules))
    assert report.outcome == "pass"
    assert [(row.verdict, row.rule) for row in report.rows] == [
        ("regressed", "warned: threshold 5%, warn only"),
        ("unchanged", "suite/loose[n=?]: threshold 200%"),
    ]
    assert report.notes[-3:] == (
        "The rule */ign* ignores 1 case.",
        "The rule * matches only cases that an earlier rule took.",
        "The rule gone/* matches no case.",
    )
    assert [row.blocks for row in judge(*head).rows] == [True] * 3


@pytest.mark.parametrize("earlier_runs", [1, 6])
def test_unchanged_code_rarely_blocks_however_many_rows(database, judge, earlier_runs):
    rng = random.Random(earlier_runs)

    def noisy_rows():
        return [timing(math.exp(rng.gauss(0, 0.04)), f"case{row}") for row in range(30)]

    for _ in range(earlier_runs):
        stored(database, *noisy_rows())
    assert sum(judge(*noisy_rows()).outcome != "pass" for _ in range(20)) <= 1
