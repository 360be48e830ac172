import math
import random
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from speedgate.diff import queries as sides
from speedgate.diff.schemas import ComparisonFilter, ComparisonQuery
from speedgate.diff.service import compare, narrowed
from speedgate.diff.tables import comparison_document
from speedgate.gate.acceptances import accept_regressions
from speedgate.gate.schemas import Decision
from speedgate.gate.service import gate, preview
from speedgate.gate.tables import gate_document
from speedgate.model import (
    BASE,
    Base,
    Direction,
    NotFound,
    Policy,
    Refused,
    Result,
    RunStatus,
    Status,
)
from speedgate.render.tables import Cell, Tone
from tests.records import stored, timing, untimed
from tests.support import only_sqlite

A, B, C = "a1b2c3d4" * 5, "a1b2ffff" * 5, "c0ffee12" * 5


def diff(database, base, head, **fields):
    return compare(database, ComparisonQuery(base=str(base), head=str(head), **fields))


def verdicts(comparison):
    return {row.name: row.verdict for row in comparison.rows}


def reading(value, name="work", **fields):
    return Result(suite="suite", name=name, status=Status.OK, value=value, **fields)


def test_a_commit_gathers_its_shards_and_a_rerun_replaces_the_first_try(database):
    stored(database, timing(1, "a"), commit=A)
    second = stored(database, timing(2, "b"), commit=A[:8])
    rerun = stored(database, timing(3, "a"), untimed("skipped", "b"), commit=A)
    stored(database, timing(9, "a"), commit=A, dirty=True)
    stored(database, timing(9, "a"), commit=A, status=RunStatus.CANCELLED)
    head = stored(database, timing(3, "a"), timing(2, "b"), commit=C)
    for name in (A, A[:6].upper(), f"commit:{A[:12]}"):
        found = diff(database, name, head)
        assert {row.name: row.base.value for row in found.rows} == {"a": 3, "b": 2}
        assert found.base.kind == "commit"
        assert found.base.runs == (second, rerun)
    stored(database, timing(7, "a"), commit=A)
    assert diff(database, found.base.pinned, found.head.pinned).rows == found.rows


def test_a_branch_is_its_latest_finished_commit_by_date(database):
    first, second, third = (datetime(2031, 1, day, tzinfo=UTC) for day in (1, 2, 3))
    latest = stored(database, timing(2), commit=B, date=second)
    stored(database, timing(1), commit=A, date=first)
    stored(database, timing(3), commit=C, status=RunStatus.FAILED, date=third)
    stored(database, timing(4), commit=C, dirty=True, date=third)
    stored(database, timing(5), branch="outside-git")
    newer = stored(database, timing(6), branch="outside-git")
    found = diff(database, "main", "outside-git")
    assert found.base.commit == B
    assert found.base.runs == (latest,)
    assert found.head.runs == (newer,)


def test_a_name_is_a_run_then_a_branch_then_a_commit_unless_it_is_spelt_out(database):
    run = stored(database, timing(1), commit=A)
    branch = stored(database, timing(2), branch=str(run), commit=B)
    named = stored(database, timing(3), branch="c0ffee", commit="1000")
    commit = stored(database, timing(4), commit=C)
    stored(database, timing(5), commit="10001")
    expected = {run: run, f"branch:{run}": branch, "c0ffee": named, "commit:c0ffee": commit}
    for name, wanted in (expected | {"1000": named}).items():
        assert diff(database, name, run).base.runs == (wanted,)
    assert f"For the branch, write branch:{run}." in diff(database, run, commit).notes[0]
    with pytest.raises(Refused, match="several commits"):
        diff(database, "a1b2", run)
    for name in ("run:c0ffee", f"{run},99", "9" * 19, "9" * 4000, "a1b", "a1b2%", "branch:"):
        with pytest.raises(NotFound) as refusal:
            diff(database, run, name)
        assert refusal.value.field == "head"
    for name in (run, "main", A):
        with pytest.raises(NotFound):
            diff(database.within("other"), name, name)


def test_resolving_a_name_uses_its_own_index(database):
    stored(database, timing(1), commit=A)
    with database.write() as connection:
        connection.exec_driver_sql(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3000) "
            'INSERT INTO run (status, suites, preset, overrides, paired, branch, "commit", dirty, '
            "date, environment, base_environment, options, files, created, done) "
            "SELECT status, suites, preset, overrides, paired, branch, 'b' || i, dirty, date, "
            "environment, base_environment, options, files, created, done FROM run, n"
        )
    sqlite = database.url.startswith("sqlite")
    with database.write() as connection:
        if not sqlite:
            connection.exec_driver_sql("ANALYZE run")
        asked = []
        sa.event.listen(connection, "before_cursor_execute", lambda *call: asked.append(call[2:4]))
        sides.tip(connection, "main", None)
        sides.commits(connection, A[:10])
        explain = "EXPLAIN QUERY PLAN " if sqlite else "EXPLAIN "
        plans = [
            str(connection.exec_driver_sql(explain + text, values).all())
            for text, values in list(asked)
        ]
    tip, ids, _, spellings = plans
    assert "ix_run_branch" in tip
    assert "TEMP B-TREE" not in tip
    assert "Sort" not in tip
    assert all("ix_run_commit" in plan for plan in (spellings, ids))
    assert not any("SCAN run" in plan or "Seq Scan" in plan for plan in plans)


def test_the_sides_meet_on_a_testbed_that_both_have(database):
    for testbed, value in (("arm", 1), ("x86", 2)):
        stored(database, timing(value), commit=A, testbed=testbed)
        stored(database, timing(value * 3), commit=C, branch="pr", testbed=testbed)
    stored(database, timing(9), commit=C, branch="pr", testbed="gpu")
    found = diff(database, "main", "pr")
    assert found.testbeds == ("arm", "x86")
    assert found.base.testbed == "x86"
    assert found.head.testbed == "x86"
    assert "Both sides have other machines to choose, too: arm." in found.notes
    assert diff(database, A, C, testbed="arm").rows[0].head.value == 3
    with pytest.raises(NotFound, match=r"main has no run on gpu\. Its machines: x86, arm"):
        diff(database, "main", "pr", testbed="gpu")
    stored(database, timing(5), commit=B, testbed="riscv")
    behind = diff(database, "main", "pr")
    assert behind.base.commit == A
    assert behind.outcome == "regression"
    assert "main has later runs, but only on other machines." in behind.notes


@only_sqlite
def test_other_testbeds_and_sources_are_shown_but_not_judged(database):
    base = stored(database, timing(1, source="1"), timing(1, "same"), environment={"torch": "2.12"})
    cases = timing(2, source="2"), timing(1, "same")
    edited = diff(database, base, stored(database, *cases, environment={"torch": "2.13"}))
    assert edited.outcome == "pass"
    assert verdicts(edited) == {"work": None, "same": "unchanged"}
    assert edited.rows[0].change == 1
    assert "source changed" in edited.rows[0].message
    assert [(each.cases, each.change) for each in edited.geomeans] == [(1, 0)]
    assert [tuple(vars(each).values()) for each in edited.environment] == [
        ("torch", "2.12", "2.13")
    ]
    moved = diff(database, base, stored(database, timing(4, "same"), cases[0], testbed="other"))
    assert moved.outcome == "inconclusive"
    assert set(verdicts(moved).values()) == {None}
    assert moved.summary == "the machines differ (2 not judged)"
    assert [(each.cases, each.change) for each in moved.geomeans] == [(1, pytest.approx(3))]


@only_sqlite
def test_an_incorrect_case_has_no_speedup_on_either_side(database):
    right = stored(database, timing(1, baseline=2), timing(1, "other", baseline=3))
    wrong = stored(database, untimed("incorrect"), timing(1, "other", baseline=3))
    for base, head, outcome, verdict in [
        (right, wrong, "broken", "incorrect"),
        (wrong, right, "pass", "new"),
    ]:
        found = diff(database, base, head)
        row = found.rows[0]
        assert found.outcome == outcome
        assert row.verdict == verdict
        assert {row.base.speedup, row.head.speedup, row.change, row.increased_performance} == {None}
        assert [(each.cases, each.speedup_new) for each in found.geomeans] == [
            (1, pytest.approx(3))
        ]


@only_sqlite
def test_geomeans_cover_shared_cases_only(database):
    base = stored(database, timing(100, "a"), timing(10_000, "b"), timing(1, "c", suite="two"))
    head = stored(database, timing(100, "a"), timing(7, "d"), timing(4, "c", suite="two"))
    found = diff(database, base, head)
    assert verdicts(found) == {"c": "regressed", "b": "missing", "d": "new", "a": "unchanged"}
    means = [(each.suite, each.cases, round(each.change, 9)) for each in found.geomeans]
    assert means == [(None, 2, 1), ("suite", 1, 0), ("two", 1, 3)]


@only_sqlite
def test_speedups_are_over_the_same_named_baseline(database):
    old, new = timing(4, baseline=8), timing(1, baseline=8)
    faster = replace(new.baselines[0], name="newcomer", value=2, speedup=2, low=1.9, high=2.1)
    base = stored(database, old)
    head = stored(database, replace(new, baselines=(faster, *new.baselines)))
    (row,) = diff(database, base, head).rows
    assert row.baseline == "stock"
    assert row.base.speedup == 2
    assert row.head.speedup == 8
    assert row.verdict == "improved"
    assert row.increased_performance == 3
    (row,) = diff(database, base, stored(database, replace(new, baselines=(faster,)))).rows
    assert row.baseline is None
    assert row.head.speedup is None
    assert row.change == -0.75


@only_sqlite
def test_any_metric_gets_its_verdict(database):
    rate = {"metric": "rate", "unit": "ops/s", "direction": Direction.HIGHER}
    exact = {"metric": "nodes", "unit": "", "exact": True}
    pairs = {"rate": (100, 50, rate), "zero": (0, 0, exact), "grown": (0, 5, exact)}
    pairs |= {"gone": (5, 0, exact), "count": (100, 106, exact)}
    base, head = (
        stored(database, *(reading(each[side], name, **each[2]) for name, each in pairs.items()))
        for side in (0, 1)
    )
    found = diff(database, base, head)
    assert {row.name: (row.verdict, row.change) for row in found.rows} == {
        "rate": ("regressed", -0.5),
        "zero": ("unchanged", 0),
        "grown": ("regressed", None),
        "gone": ("improved", -1),
        "count": ("regressed", pytest.approx(0.06)),
    }
    assert [(each.metric, each.cases) for each in found.geomeans] == [("nodes", 1), ("rate", 1)]
    assert verdicts(diff(database, base, head, threshold="10%"))["count"] == "unchanged"


def test_a_branch_against_main_finds_a_suite_that_mains_latest_commit_lacks(database):
    stored(database, timing(1, "nightly"), timing(1, "gone"), commit=A)
    stored(database, timing(1, "other", suite="quick"), suites=("quick",), commit=B)
    stored(database, timing(2, "nightly"), branch="pr", commit=C)
    found = diff(database, "main", "pr")
    assert found.against_history
    assert verdicts(found) == {"nightly": "regressed", "gone": "missing"}
    assert found.rows[0].change == 1
    assert found.base.commit == A


@only_sqlite
def test_a_branch_is_judged_where_it_left_main_under_its_last_policy(database):
    for value, commit in [(100, A)] * 5 + [(50, B)] * 5:
        stored(database, timing(value), commit=commit)
    slower = stored(database, timing(115), branch="slower", commit=C, base=A)
    stored(database, timing(100), branch="untouched", commit="d" * 40, base=A)
    assert verdicts(diff(database, "main", "untouched")) == {"work": "unchanged"}
    assert verdicts(diff(database, "main", "slower")) == {"work": "regressed"}
    gate(database, slower, Policy(threshold=0.2))
    assert diff(database, "main", "slower").summary == "1 unchanged at a threshold of 20%"
    assert diff(database, "main", "slower", threshold="5%").outcome == "regression"
    assert "two chosen runs" in diff(database, B, "slower").notes[-1]


@only_sqlite
def test_the_two_ends_of_a_clean_step_in_many_rows_are_a_regression(database):
    rng = random.Random(0)

    def measure(factor):
        return stored(
            database, *(timing(factor * rng.gauss(1, 0.01), f"case{n}") for n in range(94))
        )

    ends = [measure(1) for _ in range(4)][-1], measure(1.375)
    assert diff(database, *ends).summary == "94 regressed"


@only_sqlite
def test_a_dirty_run_with_results_beats_a_clean_one_that_measured_nothing(database):
    base = stored(database, timing(1))
    stored(database, untimed("failed"), branch="pr", commit=C)
    dirty = stored(database, timing(1), branch="pr", commit=C, dirty=True)
    for name in ("pr", C):
        assert diff(database, base, name).head.runs == (dirty,)


@only_sqlite
def test_a_paired_run_answers_for_its_base_branch_even_if_that_has_no_run(database):
    twice = timing(2, base=Base(status=Status.OK, log_ratios=(0.69, 0.7) * 3))
    stored(database, twice, paired=True, branch="opt", commit=C, base=A, base_ref="main")
    assert diff(database, "main", "opt").outcome == "regression"
    stored(database, timing(2), commit=B)
    assert diff(database, "main", "opt").paired


def test_the_verdicts_are_the_gates(database):
    rng = random.Random(0)
    noises = [rng.choice((0.002, 0.02, 0.1)) for _ in range(30)]

    def measure(factors, **fields):
        values = (
            each * math.exp(rng.gauss(0, noise))
            for each, noise in zip(factors, noises, strict=True)
        )
        cases = (timing(value, f"case{i}", baseline=i % 2 and 3) for i, value in enumerate(values))
        return stored(database, *cases, **fields)

    for commit in range(8):
        measure([1] * 30, commit=f"commit-{commit}")
    head = measure([rng.choice((1, 0.8, 1.08, 1.3)) for _ in noises], branch="pr", commit=C)
    report, found = preview(database, head, Policy()), diff(database, "main", "pr")
    assert found.outcome == report.outcome == "regression"
    assert verdicts(found) == verdicts(report)
    assert set(verdicts(found).values()) >= {"regressed", "improved", "noisy", "unchanged"}
    assert {row.name: row.detectable for row in found.rows} == {
        row.name: row.detectable for row in report.rows
    }


@only_sqlite
def test_a_base_that_stands_out_from_its_history_proves_nothing(database):
    for value in (100, 101, 99, 100, 101, 99):
        stored(database, timing(value))
    lucky, usual, again = (stored(database, timing(value)) for value in (50, 100, 50))
    found = diff(database, lucky, usual)
    assert found.outcome == "inconclusive"
    assert found.summary == "no case could be judged (1 too noisy)"
    assert found.rows[0].verdict == "noisy"
    assert found.rows[0].change == 1
    assert verdicts(diff(database, lucky, again)) == {"work": "unchanged"}
    assert verdicts(diff(database, lucky, lucky)) == {"work": "unchanged"}


@only_sqlite
def test_a_slower_machine_is_no_regression(database):
    base, head = (stored(database, timing(each, baseline=3 * each)) for each in (1, 2))
    found = diff(database, base, head)
    assert found.outcome == "pass"
    assert found.rows[0].warning
    assert "environment shifted" in found.notes[0]


@only_sqlite
def test_an_accepted_regression_passes_as_it_does_at_the_gate(database):
    stored(database, timing(1))
    head = stored(database, timing(2), branch="pr")
    assert diff(database, "main", "pr").outcome == "regression"
    accept_regressions(database, head, Decision(reason="safer"))
    found = diff(database, "main", "pr")
    assert found.outcome == "pass"
    assert found.summary == "1 accepted"
    assert found.rows[0].verdict == "regressed"
    assert found.rows[0].message == "accepted: safer"


@only_sqlite
def test_an_incomplete_head_never_passes(database):
    base = stored(database, timing(1))
    found = diff(database, base, stored(database, timing(1), status=RunStatus.CANCELLED))
    assert found.outcome == "inconclusive"
    assert found.summary == "head is incomplete (1 unchanged)"
    assert diff(database, base, stored(database, timing(1, "other"))).outcome == "inconclusive"


def test_a_paired_run_is_its_base_against_its_head(database):
    ratios = tuple(math.log(each) for each in (1.99, 2, 2.01, 2))
    result = timing(2, baseline=8, base=Base(status=Status.OK, log_ratios=ratios))
    result = replace(result, samples={BASE: ((0.9, 1.0), (1.1,))})
    versions = {"environment": {"torch": "2", "cpu": "x"}, "base_environment": {"torch": "1"}}
    run = stored(database, result, paired=True, branch="pr", commit=C, base=A, **versions)
    for base, head in ((run, run), (A[:8], "pr"), (f"commit:{A}", C)):
        found = diff(database, base, head)
        (row,) = found.rows
        assert found.paired
        assert found.base.commit == A
        assert found.head.commit == C
        assert (found.base.pinned, found.head.pinned) == (f"run:{run}",) * 2
        assert row.verdict == "regressed"
        assert row.head.speedup == 4
        figures = row.base.value, row.base.rsd, row.base.speedup, row.increased_performance
        assert figures == pytest.approx((1, 0.1, 8, -0.5), rel=1e-3)
        assert [each.name for each in found.environment] == ["torch"]
    assert verdicts(diff(database, C, "pr")) == {"work": "unchanged"}
    alone = stored(database, timing(1.5, baseline=8), commit=A)
    assert diff(database, "main", "pr").paired
    assert diff(database, alone, run).rows[0].base.value == 1.5


@only_sqlite
def test_a_paired_runs_verdicts_are_the_gates(database):
    def measured(name, ratio):
        ratios = tuple(math.log(ratio * each) for each in (0.99, 1, 1.01, 1) * 3)
        return timing(ratio, name, base=Base(status=Status.OK, log_ratios=ratios))

    cases = [measured(f"case{i}", 0.8 + i / 30) for i in range(12)]
    cases.append(timing(1, "added", base=Base(status=Status.SKIPPED)))
    cases.append(replace(untimed("skipped", "dropped"), base=Base(status=Status.OK)))
    run = stored(database, *cases, paired=True, commit=C, base=A)
    theirs = verdicts(preview(database, run, Policy()))
    assert verdicts(diff(database, run, run)) == theirs
    assert set(theirs.values()) >= {"regressed", "improved", "unchanged", "new", "missing"}


@only_sqlite
def test_a_filter_narrows_the_rows_but_never_the_verdict(database):
    sizes = {1000: 2, 200: 0.5, 30: 1}
    base = stored(database, *(timing(1, params={"n": n}) for n in sizes), timing(1, "gone"))
    head = stored(database, *(timing(value, params={"n": n}) for n, value in sizes.items()))
    whole = diff(database, base, head)

    def shown(**fields):
        found = narrowed(whole, ComparisonFilter(**fields))
        assert replace(found, rows=whole.rows) == whole
        return [row.params.get("n") for row in found.rows]

    assert shown() == [1000, None, 200, 30]
    assert shown(sort="case") == [None, 30, 200, 1000]
    assert shown(sort="change") == [200, 30, 1000, None]
    assert shown(sort="-change") == [1000, 30, 200, None]
    assert shown(q="00 WORK") == [1000, 200]
    assert shown(verdict="improved") == [200]
    assert shown(suite="other") == shown(metric="memory") == []


@only_sqlite
def test_an_accepted_regression_has_the_same_tone_as_at_the_gate(database):
    base = stored(database, timing(1))
    head = stored(database, timing(2), branch="topic")
    accept_regressions(database, head, Decision(reason="safer"))
    documents = (
        comparison_document(diff(database, base, head)),
        gate_document(preview(database, head, Policy())),
    )
    for document in documents:
        assert document.tables[0].rows[0][1] == Cell("regressed (accepted)", Tone.PLAIN)
