"""Every report and table, compared with a file in `golden/`.

After a deliberate change, run `UPDATE_GOLDEN=1 make test ARGS=tests/render` and read the diff.
"""

import contextlib
import os
from datetime import UTC, datetime
from pathlib import Path

import pytest

from speedgate.alerts.tables import alert_document, alerts_document
from speedgate.db import Database
from speedgate.diff.schemas import ComparisonQuery
from speedgate.diff.service import diff
from speedgate.diff.tables import comparison_document
from speedgate.gate.run_report import run_document
from speedgate.gate.service import preview
from speedgate.gate.tables import gate_document
from speedgate.model import Entry, Policy, Profile, Profiler
from speedgate.render.terminal import terminal
from speedgate.runs.schemas import RunFilter
from speedgate.runs.service import list_runs, read_run
from speedgate.runs.tables import runs_document
from tests.histories import commit, examined, run_at
from tests.records import timing, untimed
from tests.support import serving

GOLDEN = Path(__file__).with_name("golden")
BASE, HEAD = 12, 13
ROUTES = {
    "run.md": f"runs/{HEAD}/report",
    "run.csv": f"runs/{HEAD}/report?format=csv",
    "gate.md": f"runs/{HEAD}/gate?format=markdown",
    "gate.xml": f"runs/{HEAD}/gate?format=junit",
    "why.md": f"runs/{HEAD}/why?format=markdown",
    "diff.md": f"compare?base={BASE}&head={HEAD}&format=markdown",
    "diff.csv": f"compare?base={BASE}&head={HEAD}&format=csv",
    "history.csv": "series/2?format=csv",
}
DOCUMENTS = {
    "run.txt": lambda database: run_document(read_run(database, HEAD)),
    "runs.txt": lambda database: runs_document(list_runs(database, RunFilter(limit=3))),
    "gate.txt": lambda database: gate_document(preview(database, HEAD, Policy())),
    "diff.txt": lambda database: comparison_document(
        diff(database, ComparisonQuery(base=str(BASE), head=str(HEAD)))
    ),
    "alerts.txt": lambda database: alerts_document(examined(database)),
    "alert.txt": lambda database: alert_document(examined(database)[0]),
}


def profile(**seconds):
    entries = tuple(Entry(name=name, seconds=each, calls=1) for name, each in seconds.items())
    return (Profile(profiler=Profiler.PYTHON, entries=entries),)


def history():
    """Twelve commits of main, in which `parse` doubles, and a branch with every verdict."""
    fields = {"created": datetime(2030, 2, 1, tzinfo=UTC), "files": {"suite": "bench/suite.py"}}
    for number in range(BASE):
        noise = 1 + 0.002 * (number % 3)
        yield run_at(
            number,
            timing(0.001 * noise, "top_k", baseline=0.004, params={"n": 1000}, rsd=0.017),
            timing((0.02 if number < 6 else 0.04) * noise, "parse"),
            *(timing(0.25 * noise, name) for name in ("sort", "join", "dropped")),
            **fields,
        )
    profiles = {"candidate": profile(heap=0.0011, key=0.0004), "stock": profile(sorted=0.004)}
    yield run_at(
        BASE,
        timing(0.0015, "top_k", baseline=0.004, params={"n": 1000}, rsd=0.02, profiles=profiles),
        timing(0.04, "parse"),
        timing(0.125, "sort"),
        untimed("incorrect", "join", "differs from stock"),
        timing(0.5, "added"),
        branch="topic",
        base=commit(BASE - 1),
        profile=True,
        **fields,
    )


@pytest.fixture(scope="module")
def project(new_sqlite):
    with contextlib.closing(Database(new_sqlite())) as database, serving(database) as service:
        examined(database, list(history()))
        yield database, service


def assert_golden(name, text):
    path = GOLDEN / name
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_bytes(text.encode())
    assert text == path.read_bytes().decode()


@pytest.mark.parametrize("name", ROUTES)
def test_a_download(project, name):
    _, service = project
    text = service.http.get(f"/api/v1/{ROUTES[name]}").raise_for_status().text
    assert_golden(name, text.replace(service.url, "https://bench.example.com"))


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_terminal_table(project, name):
    database, _ = project
    assert_golden(name, terminal(DOCUMENTS[name](database), unfold=True))
