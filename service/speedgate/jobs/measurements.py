"""The pools' queues of runs to measure."""

import contextlib
from collections.abc import Callable

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from speedgate.jobs.runtime import APPLICATION, VERSION, migrate

WORKFLOW = "measure"

Step = Callable[[Callable[[], bool]], bool]
"""Runs a function once, durably: a job that resumes gets the recorded answer instead."""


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
        )

    def enqueue(self, connection: sa.Connection, run_id: int, pool: str) -> None:
        """Queue a job if, and only if, the caller's transaction commits."""
        options: EnqueueOptions = {
            "workflow_name": WORKFLOW,
            "queue_name": _queue_name(pool),
            "workflow_id": f"run-{run_id}",
            "app_version": VERSION,
        }
        self._client.enqueue_in_transaction(connection, options, run_id)

    def close(self) -> None:
        self._client.destroy()


class Measurements:
    """The serving side: `job` is given each run of the pool."""

    def __init__(self, pool: str, job: Callable[[int, Step], None]) -> None:
        self._pool, self._job = pool, job

    def register(self) -> list[str]:
        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
        def measure(run_id: int) -> None:
            self._job(run_id, lambda work: DBOS.run_step({"name": "work"}, work))

        return [_queue_name(self._pool)]

    def attending(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()


def _queue_name(pool: str) -> str:
    return f"pool-{pool}"
