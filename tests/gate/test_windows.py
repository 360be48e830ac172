"""Which earlier results a row is judged by, however its history is spread over runs."""

import json
from dataclasses import replace

import pytest

from speedgate.gate import service as gate
from speedgate.gate.queries.history import RUNS_AT_HAND
from speedgate.model import Policy
from speedgate.runs.queries.packs import SERIES_IN_PACK
from speedgate.runs.serialization import to_json
from tests.records import run_of, store_runs, stored, timing
from tests.support import only_sqlite


def rows(database, run):
    return {row.name: row for row in gate.preview(database, run, Policy()).rows}


def test_a_case_that_the_latest_runs_lack_is_judged_by_older_ones(database):
    old = [run_of(timing(value, "rare"), timing(1, "usual")) for value in [9] * 3 + [2] * 8]
    recent = [run_of(timing(1, "usual")) for _ in range(RUNS_AT_HAND + 1)]
    store_runs(database, [*old, run_of(timing(7, "rare"), dirty=True), *recent])
    found = rows(database, stored(database, timing(3, "rare"), timing(1, "usual"), branch="pr"))
    assert (found["rare"].base, found["rare"].verdict) == (2, "regressed")
    assert (found["usual"].base, found["usual"].verdict) == (1, "unchanged")


def test_each_case_of_a_run_of_several_packs_has_its_own_history(database):
    cases = [timing(n + 1, str(n), baseline=2 * n + 2) for n in range(SERIES_IN_PACK + 50)]
    store_runs(database, [run_of(*cases), run_of(*cases[::-1])])
    found = rows(database, stored(database, *cases[::7], branch="pr", filter="some"))
    compared = {name: row.base for name, row in found.items() if row.head}
    assert compared == {each.name: each.value for each in cases[::7]}


@only_sqlite
def test_a_new_fastest_baseline_leaves_a_row_to_the_one_that_the_history_has(database):
    store_runs(database, [run_of(timing(1, baseline=4)) for _ in range(8)])
    head = timing(2, baseline=8)
    newer = replace(head.baselines[0], name="newer", value=3, speedup=1.5, low=1.4, high=1.6)
    run = stored(database, replace(head, baselines=(newer, *head.baselines)), branch="pr")
    assert rows(database, run)["work"].cause == "baseline_slowed"


@only_sqlite
def test_a_rerun_of_an_edited_benchmark_does_not_change_the_history_of_the_first_run(database):
    for source, value in (("old", 1), ("new", 5)):
        store_runs(database, [run_of(timing(value, source=source)) for _ in range(6)])
    first = stored(database, timing(1, source="old"), branch="pr", commit="a" * 40)
    second = stored(database, timing(5, source="new"), branch="pr", commit="a" * 40)
    assert [rows(database, run)["work"].base for run in (first, second)] == [1, pytest.approx(5)]


@only_sqlite
def test_a_run_with_too_few_of_its_commits_cases_has_no_shift(database):
    cases = [timing(1, str(n)) for n in range(12)]
    store_runs(database, [run_of(*cases) for _ in range(6)])
    few, _ = (stored(database, *own, branch="pr", commit="a" * 40) for own in (cases[:2], cases))
    report = gate.preview(database, few, Policy())
    assert report.shift is None
    assert json.dumps(to_json(report), allow_nan=False)
