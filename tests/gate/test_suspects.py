"""The stored gate on a shared runner: shifts of the whole run, suspects and their reruns."""

import math
import random

import pytest

from speedgate.diff.schemas import ComparisonQuery
from speedgate.diff.service import compare
from speedgate.gate.service import gate, preview
from speedgate.model import Policy, now
from tests.histories import commit, run_at
from tests.records import store_runs, timing, untimed
from tests.support import only_sqlite

ROWS = 20


class Runner:
    """Measures 20 cases with 1% noise. A rough one has spikes, and is slow now and then."""

    def __init__(self, database, *, rough):
        self.database, self.rng = database, random.Random(0)
        runs = []
        for number in range(60):
            spikes = {number % ROWS: 1.15} if rough and number % 6 == 2 else {}
            speed = 1.25 if rough and number % 10 == 5 else 1
            runs.append(run_at(number, *self.results(spikes, speed)))
        store_runs(database, runs)

    def results(self, slower, speed, rows=range(ROWS)):
        factors = {n: speed * slower.get(n, 1) * math.exp(self.rng.gauss(0, 0.01)) for n in rows}
        return [timing(factor, f"case{n}", spread=0) for n, factor in factors.items()]

    def push(self, slower=None, speed=1, rows=range(ROWS), number=99, policy=None, **fields):
        """Measure a commit once more, and gate that run."""
        fields = {"branch": "feature", "created": now()} | fields
        run = run_at(number, *self.results(slower or {}, speed, rows), **fields)
        return preview(
            self.database, store_runs(self.database, [run]).runs[0].id, policy or Policy()
        )


@pytest.fixture
def rough(database):
    return Runner(database, rough=True)


@pytest.fixture
def quiet(database):
    return Runner(database, rough=False)


def blocking(report):
    return [row.name for row in report.rows if row.blocks]


def suspects(report):
    return [row.name for row in report.suspects]


@only_sqlite
def test_on_a_quiet_machine_one_run_blocks(quiet):
    assert blocking(quiet.push({3: 1.1})) == ["case3"]


@only_sqlite
def test_on_a_rough_one_only_a_run_beyond_its_usual_spikes_does(rough):
    report = rough.push({3: 1.15})
    assert report.outcome == "pass"
    assert [(row.name, row.verdict) for row in report.suspects] == [("case3", "noisy")]
    assert "suite/case3" in report.summary
    assert "--confirm" in report.next_step
    assert rough.push({3: 1.15}, number=98, policy=Policy(strict=True)).outcome == "inconclusive"
    assert blocking(rough.push({3: 1.5}, number=97)) == ["case3"]


def test_a_suspect_that_shows_again_is_regressed_in_both_runs(rough):
    first = rough.push({3: 1.15, 4: 1.15})
    second = rough.push({3: 1.15})
    assert second.reruns == (first.run,)
    for report in (second, preview(rough.database, first.run, Policy())):
        assert blocking(report) == ["case3"]
        assert suspects(report) == []


@only_sqlite
def test_a_cleared_suspect_passes_a_strict_policy(rough):
    first = rough.push({3: 1.15})
    rough.push()
    assert preview(rough.database, first.run, Policy(strict=True)).outcome == "pass"
    assert "1 cleared by a rerun" in preview(rough.database, first.run, Policy()).summary


@only_sqlite
@pytest.mark.parametrize("status", ["incorrect", "failed"])
def test_a_case_that_breaks_in_the_rerun_is_broken(rough, status):
    created = now()
    first = rough.push({3: 1.15}, created=created)
    broken = untimed(status, "case3")
    store_runs(
        rough.database, [run_at(99, broken, branch="feature", created=now(), rerun_of=created)]
    )
    report = preview(rough.database, first.run, Policy())
    assert (report.outcome, report.rows[0].name, report.rows[0].verdict) == (
        "broken",
        "case3",
        status,
    )
    assert report.rows[0].message.startswith("in the rerun")


@only_sqlite
def test_after_a_rerun_a_comparison_still_gives_the_gates_answer(rough):
    created = now()
    first = rough.push({3: 1.15, 4: 1.6}, created=created)
    rough.push({3: 1.17, 4: 1.6}, rerun_of=created)
    report = gate(rough.database, first.run, Policy(threshold=0.3))
    comparison = compare(rough.database, ComparisonQuery(base="main", head="feature"))
    assert (comparison.threshold, comparison.head.runs) == (0.3, (first.run,))
    ours, theirs = (
        {r.name: (r.verdict, round(r.change, 6)) for r in each.rows}
        for each in (comparison, report)
    )
    assert ours == theirs


@only_sqlite
def test_a_suspect_that_reruns_leave_open_is_not_told_to_try_them(rough):
    rough.push({3: 1.15})
    report = rough.push({3: 1.04})
    assert "have not settled it" in report.next_step


@pytest.mark.parametrize(
    "other", [{"number": 98}, {"branch": "b"}, {"testbed": "t"}, {"dirty": True}]
)
@only_sqlite
def test_only_the_same_code_on_the_same_testbed_is_a_rerun(rough, other):
    rough.push({3: 1.15}, **other)
    assert suspects(rough.push({3: 1.15})) == ["case3"]


@only_sqlite
def test_reruns_on_main_never_become_their_own_reference(rough):
    reports = [rough.push({3: 1.15}, branch="main") for _ in range(5)]
    assert [blocking(each) for each in reports] == [[]] + [["case3"]] * 4


@only_sqlite
def test_a_rerun_of_the_suspects_alone_is_no_shift_of_the_run(rough):
    slower = dict.fromkeys(range(6), 1.18)
    assert len(suspects(rough.push(slower))) == 6
    rough.push(slower, rows=range(6))
    report = rough.push(slower, rows=range(6))
    assert len(blocking(report)) == len(report.rows) == 6


@only_sqlite
def test_a_slow_runner_is_taken_off_and_a_regression_on_it_is_still_found(rough):
    report = rough.push({3: 2}, speed=1.25)
    assert blocking(report) == ["case3"]
    assert report.shift.change == pytest.approx(0.25, abs=0.02)
    assert "All the benchmarks together were 2" in report.notes[0]


@only_sqlite
def test_a_shift_blocks_where_history_has_none(quiet):
    report = quiet.push(speed=1.25)
    assert report.shift.verdict == "regressed"
    assert len(blocking(report)) == ROWS
    assert report.summary.startswith("all the benchmarks together got 2")


@only_sqlite
def test_elsewhere_it_blocks_once_other_machines_confirm_it(rough):
    first = rough.push(speed=1.4)
    assert first.outcome == "pass"
    assert first.shift.suspect
    assert len(first.suspects) == ROWS
    same_job = rough.push(speed=1.4, tool="csv", rerun_of=now())
    assert same_job.outcome == "pass"
    assert "rerun the job" in same_job.next_step
    assert rough.push(speed=1.4).outcome == "regression"


@only_sqlite
def test_speeding_most_cases_up_does_not_make_the_others_regress(rough):
    report = rough.push(dict.fromkeys(range(15), 0.5))
    assert report.outcome == "pass"
    assert suspects(report) == []
    assert sum(row.verdict == "improved" for row in report.rows) == 15


@only_sqlite
def test_after_main_slowed_everything_down_a_further_regression_is_found(quiet):
    for number in range(60, 63):
        quiet.push(speed=2, number=number, branch="main")
    report = quiet.push({3: 1.1}, speed=2, base=commit(62))
    assert blocking(report) == ["case3"]
    assert report.rows[0].change == pytest.approx(0.1, abs=0.03)
