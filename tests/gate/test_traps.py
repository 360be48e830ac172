"""The gate on plain tables, imported as a team would."""

import itertools
import json
import random
import xml.etree.ElementTree as ET

import pytest

from speedgate.gate.config import ConfigDocument
from speedgate.gate.junit import junit
from speedgate.gate.service import preview
from speedgate.gate.tables import gate_document
from speedgate.model import Policy, Refused
from speedgate.render.markdown import markdown
from speedgate.runs.schemas import Labels
from speedgate.runs.serialization import to_json
from tests.importing.files import import_file
from tests.support import only_sqlite

pytestmark = only_sqlite


class Team:
    """Imports rows of name, value, unit and baseline; each testbed is a fresh history."""

    def __init__(self, database, noise=0.0, samples=1, runs=1, labels=None):
        self.database, self.noise, self.samples, self.runs = database, noise, samples, runs
        self.labels, self.rng, self.commits = labels or {}, random.Random(0), itertools.count(1)
        self.testbed, self.tip = "box", None

    def push(self, *rows, **labels):
        lines = ["name,value,unit,baseline"]
        for name, value, unit, *baseline in rows * self.samples:
            noisy = [each * self.rng.gauss(1, self.noise) for each in (value, *baseline)]
            lines.append(f"{name},{noisy[0]},{unit},{noisy[1] if baseline else ''}")
        commit = f"{next(self.commits):07x}".ljust(40, "a")
        given = {"testbed": self.testbed, "commit": commit} | self.labels | labels
        if "branch" not in labels:
            self.tip = commit
        elif given.get("base") == "tip":
            given["base"] = self.tip[:8]
        if given.get("base") == "tip":
            del given["base"]
        (run,) = import_file(self.database, "\n".join(lines).encode(), Labels.read(given))
        return run.id

    def main(self, *rows):
        for _ in range(self.runs):
            self.push(*rows)

    def gate(self, *rows, policy=None, **labels):
        run_id = self.push(*rows, **{"branch": "feature"} | labels)
        report = preview(self.database, run_id, policy or Policy())
        json.dumps(to_json(report), allow_nan=False)
        ET.fromstring(junit(report))
        assert "nan" not in markdown(gate_document(report))
        return report


@pytest.fixture
def team(database):
    return Team(database)


HABITS = {
    "one exact run": {},
    "three runs, equal dates": {"runs": 3, "labels": {"date": "2030-01-01"}},
    "noisy, with a base": {"runs": 10, "noise": 0.01, "labels": {"base": "tip"}},
    "samples, no commit": {"runs": 6, "noise": 0.01, "samples": 5, "labels": {"commit": None}},
}


@pytest.fixture(params=HABITS.values(), ids=HABITS)
def any_team(database, request):
    return Team(database, **request.param)


def verdicts(report):
    return {row.name: row.verdict for row in report.rows}


def test_every_push_of_a_regression_fails_in_any_unit(any_team):
    any_team.main(("a", 100, "ms"), ("b", 990, "ns"), ("c", 1000, "ops/s"), ("d", 0, "allocs"))
    for _ in range(2):
        report = any_team.gate(
            ("a", 130, "ms"), ("b", 1.1, "us"), ("c", 500, "ops/s"), ("d", 5, "allocs")
        )
        changes = {row.name: row.change for row in report.rows}
        assert changes == pytest.approx({"a": 0.3, "b": 0.111, "c": -0.5, "d": None}, abs=0.03)
        assert {row.name for row in report.rows if row.blocks} >= {"a", "c", "d"}
        assert [row.reproduce for row in report.rows] == [None] * 4


def test_a_slower_environment_does_not_block_but_its_memory_does(any_team):
    any_team.main(("a", 1, "s", 4), ("b", 400, "ops/s", 100), ("c", 1, "s"), ("d", 9, "MB"))
    slow = ("a", 2, "s", 8), ("b", 200, "ops/s", 50), ("c", 2, "s")
    report = any_team.gate(*slow, ("d", 9, "MB"))
    assert report.outcome == "pass"
    assert "environment shifted" in report.notes[0]
    assert [row.name for row in any_team.gate(*slow, ("d", 18, "MB")).rows if row.blocks] == ["d"]


def test_a_dropped_case_is_missing_and_another_testbed_is_not_compared(any_team):
    any_team.main(("a", 100, "ms"), ("b", 10_000, "ms"))
    report = any_team.gate(("a", 100, "ms"))
    assert report.outcome == "pass"
    assert verdicts(report) == {"a": "unchanged", "b": "missing"}
    assert report.change == pytest.approx(0, abs=0.03)
    report = any_team.gate(("a", 200, "ms"), testbed="other")
    assert report.outcome == "inconclusive"
    assert "another machine" in report.rows[0].message


def test_ten_percent_after_a_doubling_is_caught(database):
    team = Team(database, noise=0.01)
    for value in [100] * 8 + [200]:
        team.push(("a", value, "ms"))
    assert [team.gate(("a", each, "ms")).outcome for each in (200, 220)] == ["pass", "regression"]


@pytest.mark.parametrize(
    ("unit", "values"),
    [
        ("ops/s", (4455, 5259, 9129, 4485)),
        ("ms", (2.9, 3.4, 2.9, 2.9, 3.4, 2.9, 3.4, 3.4, 2.9, 3.4)),
    ],
)
def test_a_lucky_runner_and_flipping_do_not_block(team, unit, values):
    for value in values[:-1]:
        team.push(("a", value, unit))
    assert team.gate(("a", values[-1], unit)).outcome == "pass"


def test_a_run_of_zeros_is_judged(team):
    team.main(("a", 0, "allocs"))
    assert team.gate(("a", 0, "allocs"), policy=Policy(strict=True)).outcome == "pass"
    assert "from 0 allocs to 5.00 allocs" in team.gate(("a", 5, "allocs")).summary


def test_shards_of_one_commit_do_not_miss_each_other(team):
    for commit in ("a" * 40, "b" * 40):
        team.push(("one", 1, "s"), ("moved", 1, "s"), commit=commit)
        team.push(("two", 1, "s"), commit=commit)
    team.push(("two", 1, "s"), ("moved", 1, "s"), branch="feature", commit="c" * 40)
    report = team.gate(("one", 2, "s"), commit="c" * 7, base="b" * 7)
    assert verdicts(report) == {"one": "regressed"}


def test_a_rule_selects_a_metric_and_stops_firing_once_removed(team):
    team.main(("a", 100, "ms"), ("a", 100, "MiB"), ("a", 100, "ops/s"))
    head = ("a", 100, "ms"), ("a", 104, "MiB"), ("a", 200, "ops/s")
    policy = ConfigDocument.read({"rules": [{"metric": "mem*", "threshold": "1%"}]}).policy()
    report = team.gate(*head, policy=policy)
    assert report.summary == "benchmarks/a (memory) regressed by 4.0%"
    assert report.rows[0].rule == "* (mem*): threshold 1%"
    assert [(each.title, each.columns[2].title) for each in gate_document(report).tables] == [
        ("memory", "base (MiB)"),
        ("throughput (higher is better)", "base (ops/s)"),
        ("1 unchanged case", "base (s)"),
    ]
    assert team.gate(*head).outcome == "pass"
    with pytest.raises(Refused, match="a rule needs a match, a metric or both"):
        ConfigDocument.read({"rules": [{"ignore": True}]})


def test_with_little_history_the_report_says_how_sure_it_is(team):
    team.main(("a", 100, "ms"))
    assert "Expect to catch changes from about 19.6%" in team.gate(("a", 101, "ms")).notes[0]
