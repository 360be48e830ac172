import signal

import pytest

from speedgate.gate import service as gate
from speedgate.jobs import Queue
from speedgate.measure.job import Cancelled, Job
from speedgate.model import Policy, Request, RunStatus, now
from speedgate.runs.queries import claims, workers
from speedgate.runs.service import read_run
from speedgate.settings import Settings
from speedgate.workers import handover
from speedgate.workers.service import submit
from speedgate.workers.worker import ProgressLog
from tests.fleet import WHOLE, steps
from tests.records import timing
from tests.support import only_postgresql


def test_a_killed_worker_resumes_at_the_interrupted_case_though_another_is_idle(api, fleet):
    worker = fleet.start("a")
    run_id = api.submit("steps")
    fleet.await_middle()
    worker.kill()
    fleet.await_no_children()
    fleet.go_on()
    fleet.start("b")
    fleet.start("a")
    assert steps(api.ended(run_id)) == WHOLE
    assert fleet.machines(1) == "aaaa"
    assert fleet.machines(3) == "aaaa"


@only_postgresql
def test_a_silent_workers_run_starts_afresh_on_another_and_its_late_work_is_refused(
    api, fleet, sandbox
):
    frozen = fleet.start("a", worker_timeout=3, testbed="a")
    run_id = api.submit("steps")
    fleet.await_middle()
    frozen.send_signal(signal.SIGSTOP)
    try:
        fleet.start("b", worker_timeout=3, testbed="b")
        api.until(run_id, lambda run: run["testbed"] == "b")
        fleet.go_on()
    finally:
        frozen.send_signal(signal.SIGCONT)
    run = api.ended(run_id)
    assert steps(run) == WHOLE
    assert run["done"] == 3
    assert run["testbed"] == "b"
    assert fleet.machines(1) == "aaaabbbb"
    assert fleet.machines(3) == "bbbb"
    fleet.await_no_children()


class Pool:
    """The workers `a` and `b` and a lookout, on a clock that the test moves."""

    def __init__(self, database, monkeypatch):
        self.database, self.queue, self.seconds = database, Queue(database.url), 0
        monkeypatch.setattr(handover, "monotonic", lambda: self.seconds)
        self.lookout = handover.HeartbeatMonitor(database, self.queue, timeout=60)
        self.run_id = submit(database, self.queue, Request(suites=("cse",))).id
        self.wait(0, "a", "b")

    def wait(self, seconds, *beating):
        for _ in range(seconds // 30 + 1):
            with self.database.write() as connection:
                for name in beating:
                    record = workers.WorkerRecord(name, "default", {"cse": ""}, [], now())
                    workers.save(connection, record)
            self.lookout.look()
            self.seconds += 30
        return read_run(self.database, self.run_id)

    def take(self, name):
        with self.database.read() as connection:
            claim = claims.get(connection, self.run_id)
        me = workers.WorkerRecord(name, "default", {"cse": ""}, [], None)
        if not handover.take(self.database, self.queue, me, claim):
            return None
        job = Job(self.database, Settings(), self.run_id, ProgressLog(0), attempt=claim.attempt)
        job.update(status=RunStatus.RUNNING, testbed=name)
        return job


@pytest.fixture
def pool(database, monkeypatch):
    made = Pool(database, monkeypatch)
    yield made
    made.queue.close()


def test_every_late_write_is_refused(pool):
    old = pool.take("a")
    old.record([timing(1, "first", baseline=2, samples={"candidate": ((1.0,),)})], {})
    assert pool.take("b") is None  # As when DBOS offers an interrupted job to everybody.
    old = pool.take("a")
    assert pool.wait(300, "a", "b").status == "running"
    assert "starts afresh" in pool.wait(90, "b").message
    pool.take("b").record([timing(2, "first")], {})
    for late in (old.poll, lambda: old.record([timing(1, "second")], {}), lambda: old.tell("x")):
        with pytest.raises(Cancelled):
            late()
    old.end(RunStatus.FINISHED, report=gate.judge(pool.database, pool.wait(0), Policy()))
    assert gate.stored_reports(pool.database, pool.run_id, 9) == []
    run = pool.wait(0)
    assert run.status == "running"
    assert run.done == 1
    assert [each.value for each in run.results] == [2]


def test_without_another_worker_it_waits_then_fails_with_that_reason_and_its_results(pool):
    pool.take("a").record([timing(1)], {})
    assert pool.wait(90).status == "running"
    run = pool.wait(90)
    assert run.status == "failed"
    assert len(run.results) == 1
    assert "no other worker" in run.message


def test_a_run_that_outlives_worker_after_worker_is_given_up(pool):
    for victim, survivor in ["ab", "ba"] * 3:
        pool.take(victim)
        run = pool.wait(90, survivor)
    assert run.status == "failed"
    assert "too often" in run.message


def test_a_job_that_a_dying_worker_had_only_just_taken_is_queued_again(pool):
    with pool.database.write() as connection:
        table = "dbos." * (connection.dialect.name == "postgresql") + "workflow_status"
        connection.exec_driver_sql(f"UPDATE {table} SET status = 'PENDING', executor_id = 'a'")
    assert "starts afresh" in pool.wait(90, "b").message


def test_runs_that_a_worker_cannot_measure_are_shared_among_those_that_can(pool):
    with pool.database.write() as connection:
        for name, seen in (("c", now()), ("d", now()), ("down", None)):
            workers.save(connection, workers.WorkerRecord(name, "default", {"own": ""}, [], seen))
    for _ in range(4):
        pool.run_id = submit(pool.database, pool.queue, Request(suites=("own",))).id
        assert pool.take("a") is None
    with pool.database.read() as connection:
        assert sorted(each.owner or "" for each in claims.in_pools(connection)) == ["", *"ccdd"]


def test_time_that_the_lookout_missed_is_no_silence(pool):
    pool.take("a")
    pool.seconds += 3600
    assert pool.wait(30, "b").status == "running"


def test_the_queue_forgets_jobs_an_hour_after_they_end(pool):
    table = "dbos." * (pool.database.file is None) + "workflow_status"
    with pool.database.write() as connection:
        for attempt, minutes in ((1, 59), (2, 61)):
            pool.queue.enqueue(connection, pool.run_id, "default", attempt)
            connection.exec_driver_sql(
                f"UPDATE {table} SET status = 'SUCCESS', "
                f"completed_at = {(now().timestamp() - 60 * minutes) * 1000:.0f} "
                f"WHERE workflow_uuid = 'run-1-{attempt}'"
            )
    pool.queue.forget_finished()
    with pool.database.read() as connection:
        left = connection.exec_driver_sql(f"SELECT workflow_uuid FROM {table}").scalars()
        assert sorted(left) == ["run-1", "run-1-1"]
