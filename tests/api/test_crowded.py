"""The service goes on answering when it is crowded, and takes whatever it can store."""

import contextlib
import gzip
import json
import random
import socket
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from speedgate.access import projects
from speedgate.access.model import Project
from speedgate.api import archive
from speedgate.db import take_turns
from speedgate.runs.schemas import RunFilter
from speedgate.runs.service import list_runs
from tests.postgres import Postgres
from tests.records import stored, timing
from tests.support import eventually, only_sqlite

IMPORTS = "/api/v1/imports"


def table(runs, cases, value=1):
    rows = (f"case{n},{value},ms,{run + 1:040x}" for run in range(runs) for n in range(cases))
    return "\n".join(["name,value,unit,commit", *rows])


@pytest.fixture
def service(database, sandbox):
    return sandbox.serve("--no-worker", env={"SPEEDGATE_DATABASE_URL": database.url})


def test_waiting_imports_keep_nobody_from_reading(service, database):
    run_id = stored(database, timing(1))
    projects.create_project(database, Project(name="other"))
    with ThreadPoolExecutor(50) as clients:
        with database.write() as connection:
            take_turns(connection, "import")
            waiting = [
                clients.submit(service.http.post, IMPORTS, content=table(1, 5, value))
                for value in range(1, 51)
            ]
            with httpx.Client(base_url=service.url, timeout=20, trust_env=False) as reader:
                for path in ("/healthz", f"/runs/{run_id}") * 15:
                    assert reader.get(path).status_code == 200
                if not database.file:  # SQLite has one writer for all the projects.
                    assert reader.post(f"/projects/other{IMPORTS}", content=table(1, 5)).is_success
            assert not any(each.done() for each in waiting)
        assert {each.result().status_code for each in waiting} == {200}
    assert len(list_runs(database, RunFilter(limit=99))) == 51


def test_a_small_import_is_stored_between_the_runs_of_a_large_one(service, database):
    with ThreadPoolExecutor(1) as client:
        large = client.submit(
            service.http.post, IMPORTS, content=gzip.compress(table(12, 3_000).encode())
        )
        eventually(lambda: list_runs(database, RunFilter(limit=1)))
        (small,) = service.http.post(IMPORTS, content=table(1, 1, 2)).json()
        ids = [each["id"] for each in large.result().json()]
    assert len(ids) == 12
    assert ids[0] < small["id"] < ids[-1]


def test_a_commit_is_one_run_however_many_files_it_has(service):
    for commit, value in [("a" * 40, 2), ("b" * 40, 1)]:
        for number in range(35):
            result = {"command": f"case{number}", "mean": value, "times": [value]}
            document = {"results": [result | {"exit_codes": [int(number == 0)]}]}
            service.http.post(IMPORTS, params={"commit": commit}, json=document).raise_for_status()
    (suite,) = service.http.get("/api/v1/overview").json()["suites"]
    assert (suite["cases"], suite["failed"]) == (35, 1)
    assert len(suite["trend"]["levels"]) == 2
    assert suite["trend"]["change"] == pytest.approx(-0.5)
    assert "1 case failed" in service.http.get("/badge/hyperfine.svg").text


@only_sqlite
def test_a_run_that_outgrows_one_upload_can_be_moved(sandbox, service, database):
    rng = random.Random(0)
    samples = {"candidate": (tuple(rng.uniform(1e-5, 2e-5) for _ in range(1_600_000)),)}
    stored(database, *(timing(1.5e-5, name, samples=samples) for name in "ab"))
    projects.create_project(database, Project(name="new"))
    old, new = ("--server", service.url), ("--server", f"{service.url}/projects/new")
    sandbox.cli("export", "old.json", *old)
    assert (sandbox.folder / "old.json").stat().st_size > 64 * 2**20
    sandbox.cli("import", "old.json", *new)
    (run,) = json.loads(service.http.get("/projects/new/api/v1/export").text)["runs"]
    assert [each["samples"]["candidate"] for each in run["results"]] == [
        [list(samples["candidate"][0])]
    ] * 2


def test_an_upload_needs_all_its_parts_and_stays_in_its_project(api, database):
    stored(database, timing(1))
    projects.create_project(database, Project(name="new"))
    export, path = api.http.get("/api/v1/export").content, "/projects/new/api/v1/uploads/x"
    api.http.put(f"{path}/1", content=export[100:]).raise_for_status()
    assert "lacks its part 0" in api.http.post(path).json()["detail"]
    for content in (b"cut off", export[:100]):
        api.http.put(f"{path}/0", content=content).raise_for_status()
    assert api.http.post("/api/v1/uploads/x").status_code == 404
    assert api.http.post(path).headers["Speedgate-New-Runs"] == "1"
    assert api.http.post(path).status_code == 404


def stalled_download(service):
    client = socket.create_connection(("127.0.0.1", httpx.URL(service.url).port), timeout=60)
    client.sendall(b"GET /api/v1/export HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert client.recv(12) == b"HTTP/1.1 200"
    return client


@pytest.fixture
def bulky(database):
    """Its export is larger than the buffers of a socket."""
    samples = {"candidate": ((1 / 3,) * 100_000,)}
    for number in range(6):
        stored(database, timing(1 / 3, f"case{number}", samples=samples))


def test_stalled_downloads_keep_nobody_from_exporting(service, bulky):
    with stalled_download(service), stalled_download(service):
        answer = eventually(lambda: (got := service.http.get("/api/v1/export")).is_success and got)
    assert len(answer.json()["runs"]) == 6


@only_sqlite
def test_a_stalled_download_is_dropped(api, bulky, monkeypatch, caplog):
    monkeypatch.setattr(archive, "STALL_SECONDS", 0.2)
    with stalled_download(api) as client:
        eventually(lambda: "without completing" in caplog.text)
        rest = b"".join(iter(lambda: client.recv(2**16), b""))
    assert not rest.endswith(b"0\r\n\r\n")


def test_a_worker_waits_for_postgresql_but_not_for_a_database_that_is_not_there(sandbox):
    with contextlib.closing(Postgres()) as server:
        absent = {"SPEEDGATE_DATABASE_URL": server.url("absent")}
        assert "does not exist" in sandbox.cli("worker", env=absent, expect=2).stderr
        url = server.url(server.create())
        server.stop()
        worker = sandbox.start("worker", env={"SPEEDGATE_DATABASE_URL": url})
        sandbox.await_output(worker, "Waiting for it")
        server.start()
        sandbox.await_output(worker, "Serving the pool")
        sandbox.close()
