"""Background work that the database says is due, done by one process at a time."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from dbos import DBOS, EnqueueOptions

from speedgate.jobs.runtime import VERSION
from speedgate.model import Unavailable

log = logging.getLogger(__name__)

WORKFLOW = "chore"
POLL_SECONDS = 0.5
OUTAGE_PAUSE_SECONDS = 3
FAULT_PAUSE_SECONDS = 10
PERIOD_SECONDS = 60
"""A chore has one job at a time within each such period. DBOS does not notice a dead machine, so
without periods the job that it held would keep all later ones out."""


class Interrupted(BaseException):
    """The process is shutting down. Not an Exception, so that the queue keeps the job."""


@dataclass(frozen=True)
class Chore:
    """`work` must bear being repeated, killed, and now and then run twice at once."""

    name: str
    is_due: Callable[[], bool]
    work: Callable[[threading.Event], None]
    """Once the event is set, it should end soon, or raise Interrupted."""


class Chores:
    """Each chore has a queue of its own, which only the processes that have the chore serve."""

    def __init__(self, chores: Sequence[Chore]) -> None:
        self._chores = {chore.name: chore for chore in chores}
        self._busy = {name: threading.Lock() for name in self._chores}
        self._stopping = threading.Event()

    def register(self) -> list[str]:
        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
        def chore(name: str) -> None:
            if name in self._chores:  # The settings may have changed since it was interrupted.
                self._do(self._chores[name])

        return [_queue_name(name) for name in self._chores]

    @contextlib.contextmanager
    def attending(self) -> Iterator[None]:
        thread = threading.Thread(target=self._poll, name="chores", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            thread.join()

    def _poll(self) -> None:
        while not self._stopping.wait(POLL_SECONDS):
            for name, chore in self._chores.items():
                with self._surviving(chore):
                    if not self._busy[name].locked() and chore.is_due():
                        DBOS.enqueue_workflow_with_options(_options(name), name)

    def _do(self, chore: Chore) -> None:
        with self._busy[chore.name], self._surviving(chore):
            if not self._stopping.is_set():
                chore.work(self._stopping)
        if self._stopping.is_set():
            raise Interrupted

    @contextlib.contextmanager
    def _surviving(self, chore: Chore) -> Iterator[None]:
        try:
            yield
        except Unavailable as error:
            log.warning("The %s job waits: %s.", chore.name, error)
            self._stopping.wait(OUTAGE_PAUSE_SECONDS)
        except Exception:
            log.exception("The %s job failed, and will be tried again.", chore.name)
            self._stopping.wait(FAULT_PAUSE_SECONDS)


def _options(name: str) -> EnqueueOptions:
    return {
        "workflow_name": WORKFLOW,
        "queue_name": _queue_name(name),
        "app_version": VERSION,
        "deduplication_id": str(int(time.time() // PERIOD_SECONDS)),
        "duplication_policy": "return-existing",
    }


def _queue_name(name: str) -> str:
    return f"chore-{name}"
