import signal

import pytest

from tests.support import eventually, is_running

# The second case waits for a file, so that a test can act in the middle of a run.
SUITE = """
@benchmark(step=[1, 2, 3])
def work(step):
    with open("log", "a") as file:
        print(step, os.getpid(), file=file)
    while step == 2 and not os.path.exists("go"):
        time.sleep(0.02)
    return int
"""


def logged(sandbox, step):
    """The processes that have set this case up."""
    log = sandbox.folder / "log"
    lines = map(str.split, log.read_text().splitlines() if log.exists() else [])
    return [line[1] for line in lines if line[:1] == [str(step)] and line[1:]]


@pytest.fixture
def service(sandbox):
    sandbox.suite("steps.py", SUITE)
    return sandbox.serve("--no-worker")


def start_worker(sandbox, *arguments):
    worker = sandbox.start("worker", "--suite", "steps.py", *arguments)
    sandbox.await_output(worker, "Serving the pool")
    return worker


def test_built_in_suites_queue_before_any_worker_is_up_and_say_so(sandbox, service):
    run = service.run(service.submit("symbolic", pool="big"))
    assert (run["status"], run["commit"]) == ("queued", None)
    assert "speedgate worker --pool big" in run["message"]
    assert service.http.get(f"/api/v1/runs/{run['id']}/gate").status_code == 409
    waited = sandbox.cli("submit", "cse", "--wait", "--deadline", "0", expect=2)
    assert "no worker serves the pool default" in waited.stderr


def test_results_appear_case_by_case_and_a_cancel_frees_the_worker(sandbox, service):
    start_worker(sandbox)
    first, skipped = service.submit("steps"), service.submit("steps")
    last = service.submit("steps", filter="step=3")
    eventually(lambda: logged(sandbox, 2))
    run = service.run(first)
    assert (run["status"], len(run["results"]), run["total"]) == ("running", 1, 3)

    for run_id in (skipped, first):
        assert service.http.post(f"/api/v1/runs/{run_id}/cancel").json()["status"] == "cancelled"
    assert service.ended(last)["status"] == "finished"
    assert not any(map(is_running, logged(sandbox, 1)))
    assert [len(service.run(each)["results"]) for each in (first, skipped)] == [1, 0]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_restarted_worker_resumes_at_the_interrupted_case(sandbox, service, number):
    worker = start_worker(sandbox)
    run_id = service.submit("steps")
    eventually(lambda: logged(sandbox, 2))
    worker.send_signal(number)
    worker.wait(30)
    eventually(lambda: not any(map(is_running, logged(sandbox, 1))))

    sandbox.write("go", "")
    start_worker(sandbox)
    run = service.ended(run_id)
    assert (run["status"], [each["params"]["step"] for each in run["results"]]) == (
        "finished",
        [1, 2, 3],
    )
    assert len(logged(sandbox, 1)) == 4


def test_a_run_does_not_resume_on_another_commit(sandbox, service):
    sandbox.commit()
    worker = start_worker(sandbox)
    run_id = service.submit("steps")
    eventually(lambda: logged(sandbox, 2))
    worker.kill()
    sandbox.commit()
    start_worker(sandbox)
    run = service.ended(run_id)
    assert (run["status"], "code or the machine changed" in run["message"]) == ("failed", True)


def test_two_workers_on_one_machine_take_turns(sandbox, service):
    start_worker(sandbox)
    start_worker(sandbox, "--pool", "second")
    first = service.submit("steps")
    eventually(lambda: logged(sandbox, 2))
    second = service.submit("steps", pool="second", filter="step=3")
    service.until(second, lambda run: f"measuring run {first}" in (run["message"] or ""))
    assert logged(sandbox, 3) == []
    sandbox.write("go", "")
    assert [service.ended(each)["done"] for each in (first, second)] == [3, 1]


def test_the_demo_queues_the_built_in_suites_on_an_empty_database_only(sandbox):
    for _ in range(2):
        runs = sandbox.serve("--demo", "--no-worker").http.get("/api/v1/runs").json()
        assert [run["suites"] for run in runs] == [["symbolic", "cse", "partition", "kernels"]]


def test_ctrl_c_stops_the_server_its_worker_and_their_processes(sandbox):
    service = sandbox.serve("--suite", sandbox.suite("steps.py", SUITE))
    service.submit("steps")
    eventually(lambda: logged(sandbox, 2))
    service.process.send_signal(signal.SIGINT)
    assert service.process.wait(30) == 0
    assert not any(map(is_running, logged(sandbox, 1)))
    assert "Traceback" not in service.process.log.read_text()


def test_a_run_that_cannot_be_uploaded_is_saved_for_import(sandbox, service):
    command = sandbox.start("run", "steps.py", "--server", service.url)
    eventually(lambda: logged(sandbox, 2))
    service.process.kill()
    sandbox.write("go", "")
    saved = sandbox.await_output(command, r"speedgate import (\S+) ")[1]
    assert command.wait(30) == 2
    assert [run["done"] for run in sandbox.json("import", saved)] == [3]
