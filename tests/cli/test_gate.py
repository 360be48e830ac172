"""`speedgate gate` with real commands and repositories: reruns, and a rewritten history."""

import json
import random
import sys
from datetime import datetime

import pytest

BENCH = """
import os, sys
asked = os.environ.get("SPEEDGATE_SUSPECTS")
print(repr(asked), file=open("calls", "a"))
rows = {"parse": float(sys.argv[1]), "sort": 100}
lines = [f"{name},{value},ms" for name, value in rows.items() if not asked or name in asked.split()]
print("name,value,unit", *lines, sep="\\n")
"""


def bench(value, to="> out.csv"):
    return f"{sys.executable} bench.py {value} {to}"


@pytest.fixture
def project(sandbox):
    """Outside git. `parse` has had spikes of 20% on main, and out.csv holds another."""
    rng = random.Random(0)
    lines = [
        f"{name},{100 * (1.2 if name == 'parse' and n % 25 == 9 else rng.gauss(1, 0.01))},ms,c{n}"
        for n in range(100)
        for name in ("parse", "sort")
    ]
    sandbox.write("main.csv", "\n".join(["name,value,unit,commit", *lines]))
    sandbox.cli("import", "main.csv")
    sandbox.write("bench.py", BENCH)
    sandbox.write("out.csv", "name,value,unit\nparse,128,ms\nsort,100,ms\n")
    return sandbox


def gate(project, command, expect):
    return project.json("gate", "out.csv", "--branch", "pr", "--rerun", command, expect=expect)


def calls(project):
    return (project.folder / "calls").read_text().split()


def test_a_rerun_confirms_a_suspect_even_with_the_very_same_figures(project):
    report = gate(project, bench(128), expect=1)
    assert [row["verdict"] for row in report["rows"]] == ["regressed", "unchanged"]
    assert set(calls(project)) == {"'parse'"}
    assert project.json("gate", report["run"], expect=1)["reruns"] == report["reruns"] != []


def test_a_rerun_clears_a_suspect_and_none_is_made_without_one(project):
    report = gate(project, bench(100), expect=0)
    assert not any(row["suspect"] for row in report["rows"])
    gate(project, bench(100), expect=0)
    assert len(calls(project)) == 1


def test_a_suspect_that_stays_in_doubt_is_rerun_twice_at_most(project):
    assert gate(project, bench(109), expect=0)["rows"][0]["suspect"]
    assert len(calls(project)) == 2


def test_a_rerun_that_fails_or_writes_nothing_confirms_nothing_and_loses_no_report(project):
    for command, says in (
        ("exit 7", "exited with code 7"),
        ("true", "did not write out.csv again"),
    ):
        done = project.cli(
            "gate", "out.csv", "--branch", "pr", "--rerun", command, "--json", expect=2
        )
        assert says in done.stderr
        assert json.loads(done.stdout)["rows"][0]["suspect"]


SUITE = """
import pathlib
def track_size():
    with open(pathlib.Path(__file__).parents[2] / "calls", "a") as log:
        log.write("size ")
    return int((pathlib.Path(__file__).parents[2] / "size").read_text())
def track_other():
    with open(pathlib.Path(__file__).parents[2] / "calls", "a") as log:
        log.write("other ")
    return 7
"""


@pytest.mark.parametrize("on_worker", [False, True])
def test_confirm_measures_the_suspects_alone(sandbox, on_worker):
    suite = sandbox.write("benchmarks/sizes.py", SUITE)
    sandbox.commit()
    size, log = sandbox.root / "size", sandbox.root / "calls"
    if on_worker:
        sandbox.env["SPEEDGATE_SERVER"] = sandbox.serve("--suite", suite).url
    measure = ("submit", "sizes", "--wait") if on_worker else ("run", suite)
    size.write_text("100")
    sandbox.json(*measure)
    sandbox.git("checkout", "-qb", "feature")
    sandbox.commit()
    size.write_text("112")
    run = sandbox.json(*measure)["id"]
    assert sandbox.json("gate", run)["rows"][0]["suspect"] is True
    log.unlink()
    report = sandbox.json("gate", run, "--confirm", expect=1)
    assert set(log.read_text().split()) == {"size"}
    assert report["rows"][0]["verdict"] == "regressed"


def measured(sandbox, value, command="import", expect=0):
    commit = sandbox.commit(str(value))
    path = sandbox.root / "out.csv"
    path.write_text(f"name,value,unit\nwork,{value},ms\n")
    return sandbox.json(command, path, "--commit", commit, expect=expect)


def test_commits_that_a_force_push_dropped_are_not_compared_with(sandbox):
    measured(sandbox, 100)
    for _ in range(3):
        measured(sandbox, 50)
    sandbox.git("reset", "-q", "--hard", "HEAD~3")
    sandbox.commit("rewritten")
    sandbox.git("checkout", "-qb", "feature")
    report = measured(sandbox, 100, "gate")
    assert report["rows"][0]["change"] == 0
    assert "Left out: 3 runs of main" in " ".join(report["notes"])


def test_a_files_own_dates_give_way_to_the_order_of_the_commits(sandbox):
    sandbox.env["GIT_COMMITTER_DATE"] = "2030-01-01T00:00:00Z"
    commits = [sandbox.commit(str(number)) for number in range(4)]
    lines = [f"work,1,ms,{commits[at]},2029-01-0{day}" for day, at in enumerate((2, 0, 3, 1), 1)]
    sandbox.write("old.csv", "\n".join(["name,value,unit,commit,date", *lines]))
    runs = sandbox.json("import", "old.csv")
    in_order = sorted(runs, key=lambda run: datetime.fromisoformat(run["date"]))
    assert [run["commit"] for run in in_order] == commits


def test_each_repositorys_suites_are_filed_under_its_own_branch_and_commit(sandbox):
    places = {}
    for name, branch in (("one", "main"), ("two", "feature")):
        folder = sandbox.suite(f"{name}/{name}.py", "@benchmark\ndef work(): return int").parent
        for words in (("init", "-qb", branch), ("add", "-A"), ("commit", "-qm", name)):
            sandbox.git(*words, cwd=folder)
        places[name] = [branch, sandbox.git("rev-parse", "HEAD", cwd=folder)]
    here = sandbox.json("run", "one/one.py", "two/two.py")
    service = sandbox.serve("--suite", "one/one.py", "--suite", "two/two.py")
    first = service.ended(service.submit("one", "two"))
    assert f"run {first['id'] + 1}" in first["message"]
    for runs in (here, [first, service.ended(first["id"] + 1)]):
        assert {"".join(run["suites"]): [run["branch"], run["commit"]] for run in runs} == places
