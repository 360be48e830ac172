import signal

import pytest

from speedgate.access.model import Project
from speedgate.access.projects import create_project
from speedgate.cli import backends
from speedgate.cli.remote import Remote
from speedgate.model import Refused, now
from speedgate.runs.queries import workers
from tests.fleet import WHOLE, steps
from tests.support import Service, only_postgresql, only_sqlite


def test_a_run_that_nobody_serves_says_so_and_is_not_waited_for(api, database, monkeypatch):
    run = api.run(api.submit("symbolic", pool="big"))
    assert run["status"] == "queued"
    assert run["commit"] is None
    assert "speedgate worker --pool big" in run["message"]
    assert api.http.get(f"/api/v1/runs/{run['id']}/gate").status_code == 409
    with database.write() as connection:
        workers.save(connection, workers.WorkerRecord("gone", "big", {"mine": ""}, [], None))
        workers.save(connection, workers.WorkerRecord("here", "big", {"symbolic": ""}, [], now()))
    assert api.run(run["id"])["message"] is None
    lacking, client = api.submit("mine", pool="big"), Remote(api.url, None, "default")
    monkeypatch.setattr(backends, "UNSERVED_SECONDS", 0)
    with pytest.raises(Refused, match="no worker of the pool big has the suite mine"):
        backends.wait(client, lacking, None)
    with pytest.raises(Refused, match="still queued after 0 s"):
        backends.wait(client, run["id"], 0)


def test_results_appear_case_by_case_and_a_cancel_frees_the_worker(api, fleet):
    fleet.start()
    first, skipped = api.submit("steps"), api.submit("steps")
    last = api.submit("steps", filter="step=3")
    fleet.await_middle()
    run = api.run(first)
    assert steps(run) == ("running", [1])
    assert run["total"] == 3

    for run_id in (skipped, first):
        assert api.http.post(f"/api/v1/runs/{run_id}/cancel").json()["status"] == "cancelled"
    assert api.ended(last)["status"] == "finished"
    fleet.await_no_children()
    assert [len(api.run(each)["results"]) for each in (first, skipped)] == [1, 0]


@only_sqlite
def test_a_run_does_not_resume_on_another_commit(api, fleet, sandbox):
    sandbox.commit()
    worker = fleet.start()
    run_id = api.submit("steps")
    fleet.await_middle()
    worker.kill()
    sandbox.commit()
    fleet.start()
    run = api.ended(run_id)
    assert run["status"] == "failed"
    assert "code or the machine changed" in run["message"]


@only_sqlite
def test_two_workers_on_one_machine_take_turns(api, fleet):
    fleet.start()
    first = api.submit("steps")
    fleet.start("a", "--pool", "second")
    fleet.await_middle()
    second = api.submit("steps", pool="second", filter="step=3")
    api.until(second, lambda run: f"measuring run {first}" in (run["message"] or ""))
    assert fleet.logged(3) == []
    fleet.go_on()
    assert [api.ended(each)["done"] for each in (first, second)] == [3, 1]


@only_postgresql
def test_a_run_of_any_project_goes_to_the_worker_that_has_its_suite(api, fleet, sandbox, database):
    create_project(database, Project(name="other"))
    other = Service(None, f"{api.url}/projects/other")
    fleet.start("a")
    busy = api.submit("steps", filter="step=2")
    fleet.start("b", suite=sandbox.suite("else.py", "@benchmark\ndef work(): return int"))
    fleet.await_middle()
    passed_on = other.submit("steps", filter="step=3")
    assert other.ended(other.submit("else"))["status"] == "finished"
    fleet.go_on()
    assert [api.ended(busy)["done"], other.ended(passed_on)["done"]] == [1, 1]
    assert set(fleet.machines(3)) == {"a"}


@only_sqlite
def test_ctrl_c_stops_the_server_its_worker_and_their_processes_and_the_run_resumes(fleet, sandbox):
    service = sandbox.serve("--suite", "steps.py")
    run_id = service.submit("steps")
    fleet.await_middle()
    service.process.send_signal(signal.SIGINT)
    assert service.process.wait(30) == 0
    fleet.await_no_children()
    assert "Traceback" not in service.process.log.read_text()
    fleet.go_on()
    assert steps(sandbox.serve("--suite", "steps.py").ended(run_id)) == WHOLE
    assert len(fleet.logged(1)) == 4


def test_the_demo_queues_the_built_in_suites_on_an_empty_database_only(sandbox):
    for _ in range(2):
        runs = sandbox.serve("--demo", "--no-worker").http.get("/api/v1/runs").json()
        assert [run["suites"] for run in runs] == [["symbolic", "cse", "partition", "kernels"]]


@only_sqlite
def test_a_run_that_cannot_be_uploaded_is_saved_for_import(api, fleet, sandbox, database):
    create_project(database, Project(name="other"))
    command = sandbox.start("run", "steps.py", "--server", api.url, "--project", "other")
    fleet.await_middle()
    with database.write() as connection:
        connection.exec_driver_sql("DELETE FROM project WHERE name = 'other'")
    fleet.go_on()
    saved = sandbox.await_output(command, r"speedgate import (\S+) .* --project other")[1]
    assert command.wait(30) == 2
    assert [run["done"] for run in sandbox.json("import", saved)] == [3]
