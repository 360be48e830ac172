import json
import math
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from speedgate.analysis.verdicts.history import WINDOW
from speedgate.gate.queries import history
from speedgate.gate.service import preview
from speedgate.gate.tables import gate_document
from speedgate.model import Base, PastRuns, Policy, Preset, Rule, RunStatus, Status
from speedgate.runs.serialization import to_json
from tests.records import stored, timing, untimed
from tests.support import only_sqlite


@pytest.fixture
def main(database):
    """Store one run of main for each value."""
    return lambda *values, **fields: [stored(database, timing(each), **fields) for each in values]


@pytest.fixture
def judge(database):
    """Gate a run of a branch."""

    def report(*results, policy=None, **fields):
        run_id = stored(database, *results, **{"branch": "feature"} | fields)
        found = preview(database, run_id, policy or Policy())
        json.dumps(to_json(found), allow_nan=False)
        return found

    return report


def verdicts(report):
    return {row.name: row.verdict for row in report.rows}


def test_nothing_measured_and_nothing_to_compare_with_are_inconclusive(judge):
    assert judge().outcome == "inconclusive"
    assert judge(untimed("skipped")).outcome == "inconclusive"
    first = judge(timing(1))
    assert first.outcome == "inconclusive"
    assert verdicts(first) == {"work": "new"}


@only_sqlite
def test_an_improvement_passes_even_when_strict(main, judge):
    main(100)
    report = judge(timing(50), policy=Policy(strict=True))
    assert report.outcome == "pass"
    assert verdicts(report) == {"work": "improved"}


@pytest.mark.parametrize("status", ["incorrect", "failed"])
@only_sqlite
def test_broken_outranks_a_regression_and_any_leniency(main, judge, status):
    main(100)
    policy = Policy(rules=(Rule(match="other", warn_only=True),))
    report = judge(timing(200), untimed(status, "other"), policy=policy)
    assert report.outcome == "broken"
    assert report.rows[0].verdict == status


@only_sqlite
def test_an_incomplete_run_never_passes(main, judge):
    main(100)
    assert judge(timing(100), status=RunStatus.CANCELLED).outcome == "inconclusive"


@only_sqlite
def test_a_long_history_brings_its_own_noise(main, judge):
    main(100, 100.5, 99.5, 100.2, 99.8, 100.1)
    assert [judge(timing(each)).outcome for each in (104, 107)] == ["pass", "regression"]


def test_measuring_a_regressed_commit_again_does_not_clear_it(main, judge):
    main(100, commit="a")
    for _ in range(2):
        assert judge(timing(200), branch="main", commit="b").outcome == "regression"


@only_sqlite
def test_time_and_speedup_must_both_worsen(database, judge):
    stored(database, timing(1, baseline=4))
    assert judge(timing(2, baseline=4)).outcome == "regression"
    (row,) = judge(timing(1, baseline=2)).rows
    assert not row.blocks
    assert row.warning
    assert "baseline stock changed" in row.message


@only_sqlite
def test_a_slower_environment_warns_and_says_so(database, judge):
    stored(database, timing(1, "a", baseline=4), timing(1, "b", baseline=3), timing(1, "bare"))
    doubled = timing(2, "a", baseline=8), timing(2, "b", baseline=6), timing(2, "bare")
    report = judge(*doubled)
    assert report.outcome == "pass"
    assert [row.warning for row in report.rows] == [True] * 3
    assert "environment shifted" in report.notes[0]
    assert judge(*doubled, policy=Policy(strict=True)).outcome == "inconclusive"
    assert judge(*doubled[:2], timing(4, "bare")).outcome == "regression"


@only_sqlite
def test_without_baselines_the_yardstick_tells_a_slow_machine_from_slow_code(database, judge):
    stored(database, timing(1, yardstick=1))
    (row,) = judge(timing(1.9, yardstick=1.7)).rows
    assert not row.blocks
    assert row.message == "the machine itself was 70% slower during this run"
    assert judge(timing(3.4, yardstick=1.7)).outcome == "regression"
    assert judge(timing(1, yardstick=0.5)).rows[0].verdict == "unchanged"


def test_speedups_are_compared_over_the_same_named_baseline(database, judge):
    stored(database, timing(1, baseline=4))
    head = timing(1, baseline=4)
    newcomer = replace(timing(1, baseline=1.1).baselines[0], name="newcomer")
    (row,) = judge(replace(head, baselines=(newcomer, *head.baselines))).rows
    assert row.verdict == "unchanged"
    assert not row.warning


@pytest.mark.parametrize(
    ("result", "fields", "says"),
    [
        (timing(200), {"testbed": "other"}, "another machine (box)"),
        (timing(200, source="edited"), {}, "source changed"),
    ],
)
def test_what_is_not_comparable_is_not_compared(main, judge, result, fields, says):
    main(100)
    report = judge(result, **fields)
    assert report.outcome == "inconclusive"
    assert report.rows[0].change is None
    assert says in report.rows[0].message


def test_a_dropped_case_is_missing_and_leaves_the_geomean_alone(database, judge):
    stored(database, timing(100, "a"), timing(10_000, "b"))
    report = judge(timing(100, "a"))
    assert report.outcome == "pass"
    assert verdicts(report) == {"a": "unchanged", "b": "missing"}
    assert report.change == pytest.approx(0)
    assert judge(timing(100, "a"), policy=Policy(strict=True)).outcome == "inconclusive"
    assert verdicts(judge(timing(100, "a"), untimed("skipped", "b")))["b"] == "missing"


@pytest.mark.parametrize("narrower", [{"filter": "suite/a"}, {"preset": Preset.FULL}])
@only_sqlite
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


@only_sqlite
def test_other_library_versions_are_shown(main, judge):
    main(100, environment={"torch": "2.13"})
    assert "torch 2.13 → 2.14" in judge(timing(100), environment={"torch": "2.14"}).notes[-1]


@only_sqlite
def test_a_speedup_floor_needs_no_history(judge):
    policy = Policy(min_speedup=2)
    (row,) = judge(timing(1, baseline=1.5), policy=policy).rows
    assert row.verdict == "regressed"
    assert row.rule == "default: speedup floor 2×"
    (close,) = judge(timing(1, baseline=1.9, spread=0.2), policy=policy).rows
    assert not close.blocks
    assert close.warning


@only_sqlite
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


def test_a_series_that_is_measured_now_and_then_finds_its_history(database, judge, monkeypatch):
    monkeypatch.setattr(history, "RUNS_AT_HAND", 2)
    stored(database, timing(100, "rare"))
    stored(database, timing(200, "rare"), dirty=True)
    for value in [50] * 3 + [100] * WINDOW:
        stored(database, timing(value))
    report = judge(timing(200, "rare"), timing(100))
    assert verdicts(report) == {"rare": "regressed", "work": "unchanged"}
    assert report.compared_with == f"{WINDOW + 1} earlier runs of main"


def test_the_base_may_be_longer_or_shorter_than_its_runs_commit_and_measured_twice(main, judge):
    date = datetime(2030, 1, 1, tzinfo=UTC)
    main(100, commit="a" * 7, date=date)
    main(50, 50, 50, commit="b" * 40, date=date)
    main(100, commit="a" * 40, date=date)
    for base in ("a" * 40, "A" * 10, "a" * 5):
        report = judge(timing(100), base=base)
        assert report.rows[0].change == 0
        assert report.compared_with == "2 earlier runs of main"


def test_a_branch_that_was_measured_before_main_is_compared_with_its_first_runs(database, main):
    run_id = stored(database, timing(200), branch="feature")
    main(100)
    report = preview(database, run_id, Policy())
    assert report.outcome == "regression"
    assert report.compared_with == "1 later run of main"


@only_sqlite
def test_the_report_says_what_the_policy_makes_of_the_branchs_own_runs(main, judge):
    main(100, 100, 100, 300, 100, 100, 100, 120, 120, 120)
    assert judge(timing(120)).past == PastRuns(runs=9, blocked=2, lasting=1, suspect=0)
    assert judge(timing(120), policy=Policy(threshold=0.5)).past.blocked == 1
    assert "would have blocked 2" in judge(timing(120)).notes[0]


@only_sqlite
def test_a_pass_names_a_threshold_that_is_not_the_default(main, judge):
    main(100)
    assert "threshold" not in judge(timing(100)).summary
    assert judge(timing(130), policy=Policy(threshold=0.5)).summary.endswith("by 50% or more")


def test_a_case_that_already_fails_on_the_base_branch_says_so(database, judge):
    stored(database, timing(1, "old"), timing(1, "new"))
    stored(database, untimed("failed", "old"), timing(1, "new"))
    report = judge(untimed("failed", "old"), untimed("failed", "new"))
    assert report.outcome == "broken"
    assert {row.name: row.cause for row in report.rows} == {"old": "broken_before", "new": None}
    assert "1 of them broken on the base too" in report.summary
    assert "suite/new" in report.next_step


def paired(*ratios, **fields):
    return timing(1, base=Base(status=Status.OK, log_ratios=tuple(map(math.log, ratios)), **fields))


@only_sqlite
def test_a_paired_change_with_a_wide_interval_is_not_unchanged(judge):
    report = judge(paired(0.5, 0.6, 0.8, 0.9, 1, 1.1), paired=True)
    assert verdicts(report) == {"work": "noisy"}
    assert gate_document(report).title.startswith("Undecided")
    tight = judge(paired(*[0.999, 1.001] * 3), paired=True)
    assert verdicts(tight) == {"work": "unchanged"}


@only_sqlite
def test_another_output_is_never_an_improvement_and_may_be_made_to_block(judge):
    faster = paired(*[0.5, 0.501] * 3, output_differs=True)
    report = judge(faster, paired=True)
    assert report.outcome == "pass"
    assert verdicts(report) == {"work": "noisy"}
    assert "the output differs from the base's in suite/work" in report.summary
    report = judge(faster, paired=True, policy=Policy(same_output=True))
    assert report.outcome == "broken"
    assert verdicts(report) == {"work": "incorrect"}
    assert report.rows[0].change is None


@only_sqlite
def test_memory_is_missing_only_if_the_run_asked_for_it(database, judge):
    stored(database, timing(1), timing(9, metric="peak_memory", unit="bytes"), memory=True)
    assert [len(judge(timing(1), memory=asked).rows) for asked in (False, True)] == [1, 2]
