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
"""Users' databases hold this name, and the queue names that begin with it."""
POLL_SECONDS = 0.5
OUTAGE_PAUSE_SECONDS = 3
FAULT_PAUSE_SECONDS = 10
PERIOD_SECONDS = 60
"""A task is queued at most once at a time in each period.

DBOS does not notice a dead machine, so without periods that machine's job would block the task for
ever.
"""


class Interrupted(BaseException):
    """The process is shutting down. Not an Exception, so that the queue keeps the job."""


@dataclass(frozen=True)
class BackgroundTask:
    """`work` must be safe to repeat, to kill, and occasionally to run twice at once."""

    name: str
    is_due: Callable[[], bool]
    work: Callable[[threading.Event], None]
    """Once the event is set, it should end soon, or raise Interrupted."""


class BackgroundTasks:
    """Each task has a queue of its own, which only the processes that have the task serve."""

    def __init__(self, tasks: Sequence[BackgroundTask]) -> None:
        self._tasks = {task.name: task for task in tasks}
        self._busy = {name: threading.Lock() for name in self._tasks}
        self._stopping = threading.Event()

    def register(self) -> list[str]:
        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
        def task(name: str) -> None:
            if name in self._tasks:  # The settings may have changed since it was interrupted.
                self._do(self._tasks[name])

        return [_queue_name(name) for name in self._tasks]

    @contextlib.contextmanager
    def attending(self) -> Iterator[None]:
        thread = threading.Thread(target=self._poll, name="tasks", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            thread.join()

    def _poll(self) -> None:
        while not self._stopping.wait(POLL_SECONDS):
            for name, task in self._tasks.items():
                with self._surviving(task):
                    if not self._busy[name].locked() and task.is_due():
                        DBOS.enqueue_workflow_with_options(_options(name), name)

    def _do(self, task: BackgroundTask) -> None:
        with self._busy[task.name], self._surviving(task):
            if not self._stopping.is_set():
                task.work(self._stopping)
        if self._stopping.is_set():
            raise Interrupted

    @contextlib.contextmanager
    def _surviving(self, task: BackgroundTask) -> Iterator[None]:
        try:
            yield
        except Unavailable as error:
            log.warning("The %s job waits: %s.", task.name, error)
            self._stopping.wait(OUTAGE_PAUSE_SECONDS)
        except Exception:
            log.exception("The %s job failed, and will be tried again.", task.name)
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
    return f"{WORKFLOW}-{name}"
