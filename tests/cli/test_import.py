import gzip
import json
import os
import subprocess

import pytest
from typer.testing import CliRunner

from speedgate.cli import app
from speedgate.model import Refused
from tests.importing import files
from tests.importing.files import COMMIT, LATER, as_bytes
from tests.support import FOREIGN

PULL_REQUEST = {
    "GITHUB_ACTIONS": "true",
    "GITHUB_HEAD_REF": "feature",
    "GITHUB_BASE_REF": "main",
    "GITHUB_SHA": LATER,
}


@pytest.fixture
def cli(sandbox, new_sqlite, monkeypatch):
    """Commands with --json in this process, which is ten times quicker than starting one."""
    for name in filter(FOREIGN.match, list(os.environ)):
        monkeypatch.delenv(name)
    for name, value in (sandbox.env | {"SPEEDGATE_DATABASE_URL": new_sqlite()}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(sandbox.folder)

    def invoke(*arguments, expect=0, env=None):
        words = [*map(str, arguments), "--json"]
        done = CliRunner().invoke(app, words, env=env, catch_exceptions=False)
        assert done.exit_code == expect, done.output
        return json.loads(done.stdout)

    return invoke


def table(sandbox, file="results.csv", **values):
    rows = "".join(f"{name},{value},ms\n" for name, value in values.items())
    return sandbox.write(file, f"name,value,unit\n{rows}")


def commit_on(sandbox, day):
    sandbox.env["GIT_COMMITTER_DATE"] = f"2024-03-{day:02}T12:00:00Z"
    return sandbox.commit()


def verdicts(report):
    return {row["name"]: row["verdict"] for row in report["rows"]}


def test_standard_input_and_a_file_of_any_name_are_the_same_run(sandbox):
    command = [*sandbox.program, "import", "-"]
    piped = gzip.compress(files.GO.encode())
    first = subprocess.run(command, input=piped, env=sandbox.env, capture_output=True, check=True)
    assert b"Stored 1 new run." in first.stderr
    again = sandbox.cli("import", sandbox.write("table.csv", files.GO))
    assert "Stored 0 new runs; 1 had been stored before." in again.stderr


def test_a_folder_passes_over_other_files_but_not_over_broken_ones(sandbox, cli):
    sandbox.write("asv/benchmarks.json", json.dumps(files.ASV_DEFINITIONS))
    sandbox.write("asv/README", "These are results.")
    one = sandbox.write("asv/box/one.json", json.dumps(files.ASV))
    two = sandbox.write("asv/box/two.json", json.dumps(files.ASV)[:-5])
    with pytest.raises(Refused, match=r"asv/box/two\.json: cannot read it as JSON"):
        cli("import", table(sandbox, a=1), "asv")
    two.write_bytes(as_bytes(files.ASV | {"commit_hash": LATER}))
    assert len(cli("import", "asv", "--dry-run")) == 2
    assert cli("runs") == []
    both = cli("import", "asv")
    assert both[0]["results"][0]["params"] == {"n": 10, "way": "up"}
    assert cli("import", one) == both[:1]


def test_import_asks_the_checkout_only_for_the_dates_of_commits(sandbox, cli):
    first, _ = commit_on(sandbox, 4), commit_on(sandbox, 5)
    sandbox.git("switch", "-qc", "feature")
    (plain,) = cli("import", table(sandbox, a=1))
    (late,) = cli("import", table(sandbox, a=2), "--commit", first[:8])
    assert plain["branch"] == "main"
    assert plain["commit"] is None
    assert late["date"] == "2024-03-04T12:00:00Z"


def test_ci_speaks_for_its_own_runs_and_not_for_older_history(sandbox, cli):
    on_main = files.PYTEST | {"commit_info": {"id": COMMIT, "branch": "main"}}
    for file, expected in [
        (files.HYPERFINE, [("feature", LATER)]),
        (on_main, [("feature", COMMIT)]),
        (files.TABLE, [("main", COMMIT), ("feature", LATER)]),
    ]:
        found = cli("import", sandbox.write("file", as_bytes(file).decode()), env=PULL_REQUEST)
        assert [(run["branch"], run["commit"]) for run in found] == expected
    assert cli("import", "file", "--branch", "dev", env=PULL_REQUEST)[1]["branch"] == "dev"


def test_a_branchs_file_is_judged_against_its_merge_base_and_stays_out_of_main(sandbox, cli):
    sandbox.write(".gitignore", "results.csv")
    base = commit_on(sandbox, 4)
    cli("gate", table(sandbox, a=100), expect=4)
    sandbox.git("branch", "feature")
    commit_on(sandbox, 5)
    cli("gate", table(sandbox, a=200), expect=1)
    sandbox.git("switch", "-q", "feature")
    for day in (6, 7):
        head = commit_on(sandbox, day)
        report = cli("gate", table(sandbox, a=200), "--markdown", f"../{day}.md", expect=1)
        assert "regressed" in (sandbox.root / f"{day}.md").read_text()
    run = cli("show", report["run"])
    assert run["branch"] == "feature"
    assert run["commit"] == head
    assert run["base"] == base
    assert cli("gate", report["run"], expect=1)["rows"] == report["rows"]
    assert cli("gate", "results.csv", "--base", "main", expect=1)["run"] == report["run"]


def test_history_that_was_imported_without_dates_is_not_hidden_by_an_old_checkout(sandbox, cli):
    commit_on(sandbox, 4)
    sandbox.git("switch", "-qc", "feature")
    cli("import", table(sandbox, a=100))
    assert verdicts(cli("gate", table(sandbox, a=200), expect=1)) == {"a": "regressed"}


def test_of_a_history_the_latest_commit_is_judged(sandbox, cli):
    rows = [f"a,{value},ms,c{day},2024-03-0{day}" for day, value in [(3, 200), (1, 100), (2, 100)]]
    file = sandbox.write("history.csv", "\n".join(["name,value,unit,commit,date", *rows]))
    report = cli("gate", file, "--branch", "main", expect=1)
    assert cli("show", report["run"])["commit"] == "c3"
    assert len(cli("runs")) == 3


def test_several_files_give_one_report_with_the_worst_outcome(sandbox, cli):
    cli("import", table(sandbox, a=100, b=100))
    parts = table(sandbox, "a.csv", a=100), table(sandbox, "b.csv", b=101)
    new = sandbox.write("go.txt", "BenchmarkNew 1 5 ns/op\n")
    report = cli("gate", *parts, new, "--branch", "dev")
    assert verdicts(report) == {"a": "unchanged", "b": "unchanged", "BenchmarkNew": "new"}
    cli("gate", *parts, new, "--branch", "dev", "--strict", expect=4)
    new.write_text("--- FAIL: BenchmarkNew\n")
    cli("gate", *parts, new, "--branch", "dev", expect=3)


def test_a_file_without_results_is_inconclusive_to_gate_and_refused_by_import(sandbox, cli):
    empty = table(sandbox)
    cli("gate", empty, "--json-file", "report.json", expect=4)
    assert json.loads((sandbox.folder / "report.json").read_text())["outcome"] == "inconclusive"
    with pytest.raises(Refused, match="no results"):
        cli("import", empty)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["7"], "there is no run 7"),
        (["7", "--suite", "s"], "--suite applies to a result file"),
        (["7", "a.csv"], r"as \./7"),
        (["a.csv"], "No such file"),
    ],
)
def test_a_number_is_a_run_and_anything_else_a_file(cli, arguments, says):
    with pytest.raises(Refused, match=says):
        cli("gate", *arguments)
