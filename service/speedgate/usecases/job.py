"""A run under way: its progress in the store, its cancellation and its end."""

import contextlib
import logging
import socket
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from speedgate.measure.lock import machine_lock
from speedgate.model import Refused, Request, Result, Run, RunStatus
from speedgate.settings import Settings
from speedgate.store import Database, due, results, runs
from speedgate.usecases.runs import find

log = logging.getLogger(__name__)

CANCEL_POLL_SECONDS = 0.5


class Cancelled(Exception):
    """Somebody ended the run."""


class Stopped(BaseException):
    """The worker is shutting down. Not an Exception, so that the queue keeps the job."""


class Watcher(Protocol):
    """Hears how a run is going."""

    def doing(self, activity: str, done: int = 0, total: int | None = None) -> None: ...

    def measured(self, result: Result) -> None: ...


@dataclass
class Job:
    """One run's dealings with the store."""

    database: Database
    settings: Settings
    run_id: int
    watcher: Watcher
    stopping: threading.Event = field(default_factory=threading.Event)
    _next_poll: float = 0.0
    _activity: str = ""

    def poll(self) -> None:
        if self.stopping.is_set():
            raise Stopped
        if time.monotonic() >= self._next_poll:
            self._next_poll = time.monotonic() + CANCEL_POLL_SECONDS
            with self.database.read() as connection:
                if find(connection, self.run_id).status.over:
                    raise Cancelled

    def update(self, **values: object) -> Run:
        with self.database.write() as connection:
            if not runs.update(connection, self.run_id, **values):
                raise Cancelled
            return find(connection, self.run_id)

    def tell(self, activity: str) -> None:
        if activity != self._activity:
            self._activity = activity
            run = self.update(message=activity)
            self.watcher.doing(activity, run.done, run.total)

    def record(
        self,
        case: Sequence[Result],
        versions: Mapping[str, str],
        base_versions: Mapping[str, str] = {},
    ) -> None:
        """Store one case's results, all or none: a run that resumes skips a case that has any."""
        with self.database.write() as connection:
            run = find(connection, self.run_id)
            environments = {
                "environment": {**run.environment, **versions},
                "base_environment": {**run.base_environment, **base_versions},
            }
            if not runs.update(connection, run.id, done=run.done + 1, **environments):
                raise Cancelled
            results.add(connection, run, case)
        for result in case:
            self.watcher.measured(result)

    def end(self, status: RunStatus, message: str | None = None) -> None:
        with self.database.write() as connection:
            if runs.end(connection, self.run_id, status, message):
                due.mark(connection, [self.run_id])

    @contextlib.contextmanager
    def ending(self) -> Iterator[None]:
        """However the work ends, the run says so; only a stopping worker leaves it to resume."""
        try:
            yield
            self.end(RunStatus.FINISHED)
        except Cancelled:
            pass
        except KeyboardInterrupt:
            self.end(RunStatus.CANCELLED, "interrupted")
            log.warning("Run %s is cancelled.", self.run_id)
            raise
        except Refused as error:
            self.end(RunStatus.FAILED, str(error))
        except Exception as error:
            log.exception("run %s failed", self.run_id)
            self.end(RunStatus.FAILED, f"a fault in speedgate: {type(error).__name__}: {error}")


@contextlib.contextmanager
def local_job(
    database: Database, settings: Settings, request: Request, watcher: Watcher
) -> Iterator[Job]:
    """A new run that this process measures, with the machine to itself."""
    holder = f"speedgate measuring {', '.join(request.suites)}"
    with machine_lock(settings.lock, holder, watcher.doing, lambda: None):
        fail_abandoned(database, settings)
        with database.write() as connection:
            run = Run(**vars(request), status=RunStatus.RUNNING)
            run_id, _ = runs.insert(connection, run, owner=_owner(settings))
        job = Job(database, settings, run_id, watcher)
        with job.ending():
            yield job


def fail_abandoned(database: Database, settings: Settings) -> None:
    """Call it with the machine's lock: a command that was measuring under it is dead."""
    with database.write() as connection:
        for run_id in runs.owned_by(connection, _owner(settings)):
            runs.end(connection, run_id, RunStatus.FAILED, "the command measuring it was killed")


def _owner(settings: Settings) -> str:
    return f"{socket.gethostname()}:{settings.lock.absolute()}"
