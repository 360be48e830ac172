"""The process's one instance of DBOS, which all that it serves must share."""

import contextlib
import logging
from collections.abc import Iterator, Sequence
from typing import Protocol

from dbos import DBOS, DBOSPortableJSONSerializer

APPLICATION = "speedgate"
# DBOS's default is a hash of the source, so every upgrade would strand the jobs in the queue.
# Change this only if a job's recorded steps can no longer be replayed.
VERSION = "1"


class JobKind(Protocol):
    """A kind of job, with the queues that hold it."""

    def register(self) -> Sequence[str]:
        """Register its workflows, before the launch, and name its queues."""

    def attending(self) -> contextlib.AbstractContextManager[None]:
        """A context for whatever else must run while the queues are served."""


@contextlib.contextmanager
def serving(url: str, executor: str, *duties: JobKind) -> Iterator[None]:
    """Run each queue's jobs one at a time, in the background, beginning with an interrupted one.

    No two live processes may share `executor`, and one must keep it when it restarts.
    """
    migrate(url)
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
    with contextlib.ExitStack() as stack:
        stack.callback(DBOS.destroy, destroy_registry=True)
        queues = [name for duty in duties for name in duty.register()]
        DBOS.listen_queues(queues)
        DBOS.launch()
        for name in queues:
            DBOS.register_queue(name, worker_concurrency=1)
        for duty in duties:
            stack.enter_context(duty.attending())
        yield


def migrate(url: str) -> None:
    logging.getLogger("dbos").setLevel(logging.WARNING)
    DBOS.migrate(url)
