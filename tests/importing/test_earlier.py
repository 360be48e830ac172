"""History that release e445f58 imported stays connected, and its files are not stored twice.

released/ has that release's database and export after it imported each of FILES, in order, and
accepted the regression in the last one.
"""

import contextlib
import json
import sqlite3
from pathlib import Path

import pytest

from speedgate.archive.reading import read_upload
from speedgate.archive.storing import store_archive
from speedgate.db import Database
from speedgate.gate import service as gate
from speedgate.gate.acceptances import list_acceptances
from speedgate.gate.schemas import AcceptancesPage
from speedgate.history.queries import search
from speedgate.model import Policy
from speedgate.runs.schemas import Labels
from speedgate.runs.service import read_run
from tests.importing import files
from tests.importing.files import COMMIT, runs
from tests.records import store_runs

RELEASED = Path(__file__).with_name("released")


def pytest_file(python, time, port, branch="main"):
    case = files.pytest_case("a.py::test_get[local]", time, {"port": port})
    machine = files.PYTEST["machine_info"] | {"python_version": python}
    commit = {"id": COMMIT if branch == "main" else "e" * 40, "branch": branch}
    return {"machine_info": machine, "commit_info": commit, "benchmarks": [case]}


def google_file(time, cache=2**25, commit=COMMIT):
    context = {"num_cpus": 4, "caches": [{"level": 3, "size": cache}], "commit": commit}
    return {"context": context, "benchmarks": [files.google_row("BM_a", time)]}


def asv_file(time, commit=COMMIT):
    return files.ASV | {"commit_hash": commit, "results": {"a.time_sum": [[time]]}}


def go_file(time):
    lines = f"BenchmarkA/Put-16 9 {time} ns/op\nBenchmarkA/Put-256 9 900 ns/op\n"
    return f"goos: linux\npkg: shop\n{lines}PASS\n"


FILES = [
    pytest_file("3.9.1", 16.0, 1),
    pytest_file("3.12.1", 10.0, 1),
    google_file(5.0),
    asv_file(1.0),
    go_file(100),
    files.HYPERFINE,
    files.DATA_JS,
    files.PYPERF | {"metadata": files.PYPERF["metadata"] | {"python_version": "3.12.1"}},
    pytest_file("3.12.1", 3e6, 1, "accepted"),
]


def import_export(database):
    (archive,) = read_upload((RELEASED / "export.json").read_bytes(), Labels()).parts
    return store_archive(database, archive)


@pytest.fixture(params=["database", "export"])
def earlier(request, database, tmp_path):
    if request.param == "export":
        import_export(database)
        yield database
        return
    with contextlib.closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript((RELEASED / "database.sql").read_text())
    with contextlib.closing(Database.in_file(tmp_path / "old.db")) as opened:
        yield opened


def first_row(database, file):
    (run,) = store_runs(database, runs(file, branch="pr", commit="f" * 40, date="2099-01-01")).runs
    return gate.preview(database, run.id, Policy()).rows[0]


def test_a_new_file_is_judged_against_the_history_that_its_tool_has(earlier):
    bases = [
        first_row(earlier, file).base
        for file in (
            pytest_file("3.12.4", 14.0, 2),
            pytest_file("3.9.2", 16.0, 3),
            pytest_file("3.13.0", 9.0, 4),
            google_file(10.0),
            google_file(10.0, cache=2**28),
            asv_file(2.0),
            go_file(300),
        )
    ]
    assert [each and float(f"{each:.6g}") for each in bases] == [10, 16, None, 5e-6, None, 1, 1e-7]


@pytest.mark.parametrize("renamed_first", [False, True])
def test_a_stored_file_adds_nothing_and_gets_its_new_reading(earlier, renamed_first):
    if renamed_first:
        for file in (pytest_file("3.12.4", 14.0, 2), google_file(10.0), asv_file(2.0)):
            first_row(earlier, file)
    for file in FILES * 2:
        read = runs(file)
        imported = store_runs(earlier, read)
        assert imported.new == 0
        for run, stored in zip(read, imported.runs, strict=True):
            again = read_run(earlier, stored.id, samples=True)
            assert (again.testbed, again.results) == (run.testbed, run.results)
    assert import_export(earlier).new == 0


def test_other_figures_or_another_suite_are_another_run(earlier):
    assert store_runs(earlier, runs(google_file(6.0))).new == 1
    assert store_runs(earlier, runs(files.HYPERFINE, suite="other")).new == 1
    assert store_runs(earlier, runs(go_file(100).partition("BenchmarkA/Put-256")[0])).new == 1


def test_an_acceptance_follows_its_run_and_no_empty_series_is_left(earlier):
    for python in ("3.9.2", "3.12.4"):
        first_row(earlier, pytest_file(python, 1.0, 2))
    (accepted,) = list_acceptances(earlier, AcceptancesPage())
    assert accepted.testbed.endswith("CPython 3.12")
    assert (accepted.name, accepted.params) == ("test_get", {"id": "local"})
    with earlier.read() as connection:
        found = search.search(connection, 9, q="test_get")
    assert [json.dumps(each.params) for each in found] == ['{"id": "local"}'] * 2
