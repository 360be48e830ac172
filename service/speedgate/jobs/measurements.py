"""The queues of runs to measure: one for each pool, and one for each worker.

Each has a twin for the runs of watched repositories, so that these hold up nobody's request.
"""

import contextlib
import time
from collections.abc import Callable
from contextvars import Context
from datetime import timedelta

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from speedgate.db import Connection, outages
from speedgate.jobs.runtime import APPLICATION, VERSION, migrate
from speedgate.model import now

WORKFLOW = "measure"
KEPT_FOR = timedelta(hours=1)
FORGOTTEN_AT_ONCE = 20

Step = Callable[[Callable[[], bool]], bool]
"""Runs a function as one recorded step. A job that resumes skips as many as it had recorded."""


class Queue:
    """The submitting side."""

    def __init__(self, url: str, limit: int | None = None) -> None:
        self.limit = limit
        """How many runs of one project may wait."""
        migrate(url)
        self._client = DBOSClient(
            system_database_url=url,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            lazy=True,
            retry_connection_errors=False,
        )

    def enqueue(
        self,
        connection: Connection,
        run_id: int,
        pool: str,
        attempt: int = 0,
        worker: str | None = None,
        *,
        watched: bool = False,
    ) -> None:
        """Queue a job if, and only if, the caller's transaction commits."""
        name = _own_queue(worker) if worker else _pool_queue(pool)
        options: EnqueueOptions = {
            "workflow_name": WORKFLOW,
            "queue_name": _twin(name) if watched else name,
            "workflow_id": _job_id(run_id, attempt),
            "app_version": VERSION,
        }
        # DBOS refuses this inside a job, since it could not replay it. An empty context hides the
        # job.
        Context().run(self._client.enqueue_in_transaction, connection, options, run_id, attempt)

    def takers(self) -> Callable[[int, int], str | None]:
        """Return a function that names the worker which is running a given run and attempt."""
        with outages.noticed():
            taken = self._client.list_workflows(
                name=WORKFLOW, status="PENDING", load_input=False, load_output=False
            )
        workers = {each.workflow_id: each.executor_id for each in taken}
        return lambda run_id, attempt: workers.get(_job_id(run_id, attempt))

    def forget_finished(self) -> None:
        """Delete old finished jobs. DBOS keeps them for ever, with a row for each result."""
        with outages.noticed():
            old = self._client.list_workflows(
                status=["SUCCESS", "ERROR"],
                completed_before=(now() - KEPT_FOR).isoformat(),
                limit=FORGOTTEN_AT_ONCE,
                load_input=False,
                load_output=False,
            )
            if old:
                self._client.delete_workflows([each.workflow_id for each in old])

    def close(self) -> None:
        self._client.destroy()


class Measurements:
    """The serving side, which calls `job` with each run's id and attempt.

    When a worker restarts, DBOS returns its interrupted job to the queue, where any worker may take
    it.
    """

    def __init__(
        self, pool: str, worker: str, job: Callable[[int, int, Step], None], *, watched: bool
    ) -> None:
        """`watched` says whether to serve the twin queues too."""
        names = [_own_queue(worker), _pool_queue(pool)]
        self._queues, self._job = names + [_twin(each) for each in names if watched], job

    def register(self) -> list[str]:
        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
        def measure(run_id: int, attempt: int = 0) -> None:  # Older releases queued no attempt.
            self._job(run_id, attempt, _step)

        return self._queues

    def attending(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()


def _step(work: Callable[[], bool]) -> bool:
    faults: list[Exception] = []

    def carefully() -> bool:
        """Hide exceptions from DBOS: recording one on a full disk would raise another."""
        try:
            return work()
        except Exception as fault:
            faults.append(fault)
            return False

    try:
        done: bool = DBOS.run_step({"name": "work"}, carefully)
    except Exception as error:
        # DBOS waits for an unreachable database, but not for a full one. Carrying on is safe: the
        # caller repeats the step while work is left.
        if outages.cause(error) is None:
            raise
        time.sleep(1)
        done = False
    if faults:
        raise faults[0]
    return done


def _job_id(run_id: int, attempt: int) -> str:
    return f"run-{run_id}-{attempt}" if attempt else f"run-{run_id}"


def _pool_queue(pool: str) -> str:
    return f"pool-{pool}"


def _own_queue(worker: str) -> str:
    return f"worker-{worker}"


def _twin(queue: str) -> str:
    return f"watched-{queue}"
