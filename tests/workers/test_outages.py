import contextlib
import json
import resource
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import sqlalchemy as sa

from speedgate.archive.records import Archive
from speedgate.cli.backends import Local, wait
from speedgate.cli.remote import Remote
from speedgate.db import Database
from speedgate.jobs import measurements
from speedgate.runs.serialization import write_export
from speedgate.settings import Settings
from tests.fleet import WHOLE, Fleet, steps
from tests.postgres import Postgres
from tests.records import run_of, timing
from tests.support import eventually, only_postgresql, only_sqlite, serving

SUBMISSION = {"suites": ["symbolic"], "pool": "nobody"}
UNLIMITED = (resource.RLIM_INFINITY,) * 2


def test_postgresql_is_away_for_longer_than_a_workers_timeout(sandbox):
    with contextlib.closing(Postgres()) as server, contextlib.closing(sandbox):
        fleet = Fleet(sandbox, server.url("postgres"))
        with serving(Database(server.url("postgres"))) as api, ThreadPoolExecutor() as threads:
            worker = fleet.start(worker_timeout=2)
            run_id = api.submit("steps")
            local = Local(Settings(database_url=server.url("postgres")))
            fleet.await_middle()
            server.stop()
            fleet.go_on()
            refused = api.http.post("/api/v1/runs", json=SUBMISSION)
            assert refused.status_code == 503
            assert refused.headers["Retry-After"] == "5"
            assert [api.http.get(path).status_code for path in ("/", "/healthz")] == [503, 503]
            assert "speedgate_database_up 0" in api.http.get("/metrics").text
            waiting = threads.submit(wait, local, run_id, 90)
            upload = threads.submit(
                Remote(api.url, None, "default").store, Archive((run_of(timing(1)),))
            )
            # A heartbeat is due six times in each timeout, so this outlasts two timeouts.
            eventually(lambda: worker.log.read_text().count("Cannot send a heartbeat") > 12)
            server.start()
            assert steps(api.ended(run_id)) == WHOLE
            assert [len(fleet.logged(step)) for step in (1, 2, 3)] == [4, 4, 4]
            assert upload.result().new == 1
            assert waiting.result().status == "finished"
            assert api.ended(api.submit("steps", filter="step=3"))["status"] == "finished"
            assert len(api.http.get("/api/v1/runs").json()) == 3
            fleet.await_no_children()


@only_sqlite
def test_the_disk_is_full(fleet, sandbox):
    service = sandbox.serve("--suite", "steps.py")
    run_id = service.submit("steps")
    fleet.await_middle()
    # No file of the process may now be written beyond its start, which is all that its log needs.
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    fleet.go_on()
    export = write_export([run_of(timing(1))])
    for path, request in (("runs", {"json": SUBMISSION}), ("imports", {"content": export})):
        refused = service.http.post(f"/api/v1/{path}", **request)
        assert refused.status_code == 503
        assert "disk is full" in refused.text
    sandbox.await_output(service.process, f"Run {run_id} waits: .* disk is full")
    assert steps(service.run(run_id)) == ("running", [1])
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, UNLIMITED)
    assert steps(service.ended(run_id)) == WHOLE
    assert service.http.post("/api/v1/imports", content=export).status_code == 200
    assert len(service.http.get("/api/v1/runs").json()) == 2
    fleet.await_no_children()


def test_a_steps_failure_is_not_lost_when_the_queue_cannot_record_it(monkeypatch):
    def run_step(_, work):
        with contextlib.suppress(OSError):
            work()
        full = sqlite3.OperationalError()
        full.sqlite_errorcode = sqlite3.SQLITE_FULL
        raise sa.exc.OperationalError("INSERT", {}, full)

    def work():
        raise OSError("no room for a case")

    monkeypatch.setattr(measurements.DBOS, "run_step", run_step)
    with pytest.raises(OSError, match="no room"):
        measurements._step(work)


def test_a_json_log_says_why_a_worker_cannot_start(sandbox):
    env = {"SPEEDGATE_LOG_FORMAT": "json", "SPEEDGATE_DATABASE_URL": "sqlite:///absent/x.db"}
    line = json.loads(sandbox.cli("worker", env=env, expect=2).stderr)
    assert line["level"] == "error"
    assert "cannot open the database" in line["message"]


@only_postgresql
def test_the_server_is_killed_in_mid_request_and_the_clients_retry(fleet, sandbox, database):
    service = sandbox.serve("--no-worker")
    key = {"Idempotency-Key": "build-7"}
    answered = service.http.post("/api/v1/runs", json=SUBMISSION, headers=key).json()
    sandbox.write("big.csv", "name,value,unit\n" + "".join(f"c{n},1,ms\n" for n in range(500)))
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
    with database.write() as blocker:
        # Each request has by then inserted its run, and not yet committed.
        blocker.exec_driver_sql("LOCK TABLE result, dbos.workflow_status IN EXCLUSIVE MODE")
        clients = [
            sandbox.start(*command, "--server", service.url)
            for command in (("submit", "cse", "--pool", "nobody"), ("import", "big.csv"))
        ]
        # The queue's own threads may wait for those tables too.
        inserting = "relation = 'run'::regclass AND mode = 'RowExclusiveLock'"
        ours = f"pid IN (SELECT pid FROM pg_locks WHERE {inserting})"
        eventually(lambda: blocker.exec_driver_sql(f"{waiting} AND {ours}").scalar() >= 2)
        service.process.kill()
    sandbox.start("serve", "--no-worker", "--port", service.http.base_url.port)
    assert [client.wait(60) for client in clients] == [0, 0]
    assert all("trying again" in client.log.read_text() for client in clients)
    with httpx.Client(base_url=service.url, trust_env=False) as http:
        assert http.post("/api/v1/runs", json=SUBMISSION, headers=key).json() == answered
        assert sorted(run["done"] for run in http.get("/api/v1/runs").json()) == [0, 0, 500]
    with database.read() as connection:
        jobs = "SELECT count(*) FROM dbos.workflow_status WHERE name = 'measure'"
        assert connection.exec_driver_sql(jobs).scalar() == 2


def test_one_key_queues_one_run_however_many_send_it_at_once(api):
    def send(key):
        return api.http.post("/api/v1/runs", json=SUBMISSION, headers={"Idempotency-Key": key})

    with ThreadPoolExecutor(8) as threads:
        ids = [answer.json()["id"] for answer in threads.map(send, "aaaabbbb")]
    assert len(set(ids[:4])) == 1
    assert len(set(ids[4:])) == 1
    assert len(set(ids)) == 2
    assert send("k" * 251).status_code == 422


def test_twenty_clients_import_and_gate_at_once(api):
    def client(number):
        names = sorted(range(20), key=lambda name: (name * (number + 1)) % 23)
        run = run_of(*(timing(1, f"case{name}", baseline=2) for name in names))
        (stored,) = api.http.post("/api/v1/imports", content=write_export([run])).json()
        return api.http.post(f"/api/v1/runs/{stored['id']}/gate").status_code

    with ThreadPoolExecutor(20) as threads:
        assert list(threads.map(client, range(20))) == [200] * 20


@only_sqlite
@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="memory limits need Linux")
def test_a_case_that_exhausts_its_memory_limit_fails_alone(api, fleet, sandbox):
    sandbox.write(
        "steps.py",
        (sandbox.folder / "steps.py")
        .read_text()
        .replace("return int", "bytearray(2**30 if step == 2 else 0)\n    return int"),
    )
    fleet.go_on()
    fleet.start(memory_limit="200MiB")
    results = api.ended(api.submit("steps"))["results"]
    assert [each["status"] for each in results] == ["ok", "failed", "ok"]
    assert "the memory limit is 200.0 MiB" in results[1]["message"]
    fleet.await_no_children()
