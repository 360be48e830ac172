"""What the overview says of a suite."""

import math
from dataclasses import replace
from datetime import UTC, datetime
from importlib import import_module

import pytest
import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations

from speedgate.db import schema
from speedgate.model import Baseline, Direction, RunStatus, Status
from speedgate.overview import standings
from speedgate.overview.schemas import OverviewQuery
from speedgate.runs.queries import ending, results, runs
from speedgate.runs.schemas import RunFilter
from speedgate.runs.service import cancel_run, list_runs, tally_results
from tests.records import run_of, store_runs, stored, timing, untimed
from tests.support import only_sqlite

MIGRATION = "speedgate_migrations.versions.0002_add_history_and_teams"


def read_standings(database, **asked):
    return standings.read_standings(database, OverviewQuery(**asked), ["main", "master"])


def only(database, **options):
    (suite,) = read_standings(database, **options).suites
    return suite


def levels(database):
    return [each.value for each in only(database).trend.levels]


def history(database, *values, **fields):
    """A run for each dict of cases and their times."""
    made = [run_of(*(timing(v, name) for name, v in each.items()), **fields) for each in values]
    store_runs(database, made)


def near(expected):
    return pytest.approx(expected, abs=1e-4)


def test_the_speedup_is_the_geomean_of_correct_times_over_their_fastest_baselines(database):
    slow = Baseline(name="a slow one", value=90, speedup=90, low=89, high=91)
    twice = timing(1, "twice", baseline=2)
    run_id = stored(
        database,
        replace(twice, baselines=(*twice.baselines, slow)),
        timing(1, "twice", baseline=500, metric="peak_memory", unit="bytes"),
        timing(1, "eightfold", baseline=8),
        timing(1, "bare"),
        untimed("incorrect", "wrong"),
        untimed("failed", "crashed"),
        untimed("skipped", "absent"),
    )
    suite = only(database)
    assert suite.run == run_id
    assert suite.speedup == near(4)
    assert suite.compared == 2
    assert suite.cases == 5
    assert suite.checked == 2
    assert suite.incorrect == 1
    assert suite.failed == 1
    assert suite.trend.metric == "speedup"
    assert suite.trend.change is None


@only_sqlite
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([{"a": 100, "b": 10_000}, {"a": 100}, {"a": 100, "c": 1}], [1, 1, 1]),
        ([{"a": 1, "b": 1}, {"a": 4, "b": 1}, {"b": 1}], [1, 2, 2]),
        ([{"a": 1, "b": 5}, {"a": 2}, {"a": 2, "b": 10}], [1, 2, 2]),
        ([{"a": 1}, {"b": 7}, {"a": 3}, {"b": 21}], [1, 1, 3, 3]),
        ([{"a": 1, "zero": 0}, {"a": 2, "zero": 5}], [1, 2]),
    ],
)
def test_a_trend_moves_only_with_the_cases_that_runs_share(database, values, expected):
    history(database, *values)
    assert levels(database) == near(expected)
    assert only(database).trend.change == near(expected[-1] - 1)


@only_sqlite
def test_an_edited_benchmark_and_a_broken_run_do_not_move_the_trend(database):
    stored(database, timing(1, source="old"))
    stored(database, timing(50, source="new"))
    assert only(database).trend.change is None
    stored(database, untimed("failed"))
    stored(database, timing(100, source="new"))
    assert levels(database) == near([1, 1, None, 2])


@only_sqlite
def test_a_speedup_trend_ignores_a_machine_that_slows_both_sides(database):
    for value, baseline in [(1, 2), (3, 6), (1, 6)]:
        stored(database, timing(value, baseline=baseline))
    assert levels(database) == near([1, 1, 3])


@only_sqlite
def test_a_suite_without_times_follows_its_commonest_metric_and_has_no_speedup(database):
    rate = {"metric": "throughput", "unit": "ops/s", "direction": Direction.HIGHER, "baseline": 9}
    for value in (100, 50):
        size = timing(1 / value, metric="size", unit="bytes")
        stored(database, timing(value, "a", **rate), timing(value, "b", **rate), size)
    suite = only(database)
    assert suite.speedup is None
    assert suite.trend.metric == "throughput"
    assert suite.trend.direction == Direction.HIGHER
    assert suite.trend.change == near(-0.5)


@only_sqlite
def test_no_history_overflows(database):
    pairs = [{str(n): 1e59, str(n + 1): 1e-59} for n in range(8)]
    history(database, *pairs)
    assert all(map(math.isfinite, levels(database)))


def test_the_window_is_the_latest_commits_however_they_arrived(database, monkeypatch):
    monkeypatch.setattr(standings, "WINDOW", 3)
    for day in (4, 1, 5, 2, 3):
        for testbed in ("one", "two"):
            stored(database, timing(day), testbed=testbed, date=datetime(2030, 1, day, tzinfo=UTC))
    found = read_standings(database)
    assert [each.testbed for each in found.suites] == ["one", "two"]
    for suite in found.suites:
        assert [each.value for each in suite.trend.levels] == near([1, 4 / 3, 5 / 3])
    assert only(database, testbed="two").date.day == 5


@only_sqlite
@pytest.mark.parametrize(
    "fields",
    [
        {"filter": "a"},
        {"overrides": {"n": ("1",)}},
        {"paired": True},
        {"dirty": True},
        {"branch": "topic"},
        {"status": RunStatus.CANCELLED},
        {"tool": "pytest-benchmark"},
    ],
    ids=str,
)
def test_a_partial_run_does_not_stand_for_its_suite(database, fields):
    whole = stored(database, *(timing(1, name, baseline=2) for name in "abc"))
    store_runs(database, [run_of(timing(1, "a", baseline=50), **fields)])
    assert only(database).run == whole
    assert levels(database) == [1]


@only_sqlite
def test_a_small_import_stands_if_it_is_broken_or_the_suite_has_shrunk(database):
    history(database, dict.fromkeys("abc", 1), tool="go")
    store_runs(database, [run_of(untimed("failed", "a"), tool="go")])
    assert only(database).failed == 1
    history(database, {"a": 2}, {"a": 3}, {"a": 4}, tool="go")
    assert levels(database) == near([1, None, 4])


@only_sqlite
def test_the_shards_of_a_commit_are_one_run_and_a_rerun_replaces_its_shard(database):
    def shard(commit, *results):
        return stored(database, *results, tool="go", commit=commit)

    shard("c1", timing(1, "a", baseline=1))
    shard("c1", timing(1, "b", baseline=1), timing(1, "c", baseline=1))
    first = shard("c2", timing(1, "a", baseline=8))
    shard("c2", timing(1, "b", baseline=9), timing(1, "c", baseline=9))
    crashed = shard("c2", untimed("failed", "d"))
    again = shard("c2", timing(1, "b", baseline=1), timing(1, "c", baseline=1))
    suite = only(database)
    assert suite.shards == (first, crashed)
    assert suite.run == again
    assert suite.cases == 4
    assert suite.failed == 1
    assert suite.compared == 3
    assert suite.speedup == near(2)
    assert suite.trend.change == near(1)


def test_the_branch_falls_back_and_keeps_to_the_project(database):
    assert read_standings(database).base_branch == "main"
    stored(database.within("other"), timing(1))
    for branch in ("topic", "trunk", "trunk", "fix"):
        stored(database, timing(1), branch=branch, dirty=True)
    assert read_standings(database).branches == ("trunk", "fix", "topic")
    assert only(database).dirty
    stored(database, timing(1), branch="master")
    assert read_standings(database).base_branch == "master"
    assert read_standings(database, base_branch="main").suites == ()


def test_a_measured_run_is_summed_up_once_when_it_ends(database):
    run = replace(run_of(), status=RunStatus.RUNNING)
    with database.write() as connection:
        for _ in range(2):
            run = replace(run, id=runs.insert(connection, run)[0])
            results.add(connection, run, [timing(1, baseline=3), untimed("failed", "other")])
    expected = {run_id: {Status.OK: 1, Status.FAILED: 1} for run_id in (1, 2)}
    assert tally_results(database, list_runs(database, RunFilter(limit=2))) == expected
    assert read_standings(database).suites == ()
    with database.write() as connection:
        assert [ending.end(connection, 1, RunStatus.FINISHED) for _ in range(2)] == [True, False]
    cancel_run(database, 2)
    assert tally_results(database, list_runs(database, RunFilter(limit=2))) == expected
    assert only(database).run == 1
    assert only(database).speedup == near(3)


def test_the_migration_sums_up_old_runs_as_the_store_does_new_ones(database):
    cases = [timing(2, "a", baseline=5, source="x"), timing(3, "b"), untimed("incorrect", "c")]
    stored(database, *cases, timing(1, suite="second"))
    stored(database, *cases, dirty=True)
    stored(database, *cases, filter="a")
    stored(database, *cases, status=RunStatus.FAILED)

    later = ("id", "checked", "unchecked_speedups")

    def contents(connection):
        columns = [each for each in schema.summary.c if each.name not in later]
        queries = sa.select(*columns), schema.track.select()
        return [sorted(map(repr, connection.execute(query))) for query in queries]

    with database.write() as connection:
        expected = contents(connection)
        schema.summary.drop(connection)
        schema.track.drop(connection)
        with Operations.context(MigrationContext.configure(connection)):
            import_module(MIGRATION)._add_summaries()
        assert contents(connection) == expected
    assert list(map(len, expected)) == [5, 3]
