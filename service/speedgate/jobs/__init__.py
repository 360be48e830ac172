"""The durable queue, on DBOS, in our own database."""

import contextlib
import logging
from collections.abc import Callable, Iterator

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

APPLICATION = "speedgate"
WORKFLOW = "measure"
# DBOS's default is a hash of the source, so every upgrade would strand the jobs in the queue.
# Change this only if a job's recorded steps can no longer be replayed.
VERSION = "1"

Step = Callable[[Callable[[], bool]], bool]
"""Runs a function once, durably: a job that resumes gets the recorded answer instead."""


class Queue:
    """The submitting side."""

    def __init__(self, url: str) -> None:
        _migrate(url)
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


@contextlib.contextmanager
def serving(url: str, pool: str, executor: str, job: Callable[[int, Step], None]) -> Iterator[None]:
    """Run the pool's jobs one at a time, in the background, beginning with an interrupted one.

    No two live workers may share `executor`, and a worker must keep it when it restarts.
    """
    _migrate(url)
    DBOS(
        config={
            "name": APPLICATION,
            "system_database_url": url,
            "application_version": VERSION,
            "executor_id": executor,
            "serializer": DBOSPortableJSONSerializer(),
            "enable_otlp": False,
            "log_level": "WARNING",
            "run_migrations": False,
        }
    )

    @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
    def measure(run_id: int) -> None:
        job(run_id, lambda work: DBOS.run_step({"name": "work"}, work))

    DBOS.listen_queues([_queue_name(pool)])
    try:
        DBOS.launch()
        DBOS.register_queue(_queue_name(pool), worker_concurrency=1)
        yield
    finally:
        DBOS.destroy(destroy_registry=True)


def _queue_name(pool: str) -> str:
    return f"pool-{pool}"


def _migrate(url: str) -> None:
    logging.getLogger("dbos").setLevel(logging.WARNING)
    DBOS.migrate(url)
