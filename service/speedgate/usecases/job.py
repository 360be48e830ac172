"""A run under way: its progress in the store, its cancellation and its end."""

import contextlib
import logging
import math
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import sqlalchemy as sa

from speedgate.formats.native import to_json
from speedgate.measure.lock import machine_lock
from speedgate.model import Refused, Report, Request, Result, Run, RunStatus, Unavailable
from speedgate.settings import Settings
from speedgate.store import Database, claims, due, reports, results, runs
from speedgate.usecases.runs import find, read_run

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
PATIENCE_SECONDS = 60
"""How long the command line waits for the database."""

T = TypeVar("T")


class Cancelled(Exception):
    """Somebody ended the run, or gave it to another worker."""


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
    attempt: int | None = None
    """Which of a worker's attempts at the run this is; None for the command line."""
    _next_poll: float = 0.0
    _activity: str = ""
    _done: int = 0

    def patiently(self, work: Callable[[], T]) -> T:
        """Repeat `work` while the database is away or full. A worker never gives up."""
        deadline = time.monotonic() + (PATIENCE_SECONDS if self.attempt is None else math.inf)
        told = None
        while True:
            try:
                return work()
            except Unavailable as error:
                if time.monotonic() > deadline:
                    raise
                if str(error) != told:
                    log.warning("Run %s waits: %s.", self.run_id, told := str(error))
            if self.stopping.wait(POLL_SECONDS):
                raise Stopped

    def poll(self) -> None:
        if self.stopping.is_set():
            raise Stopped
        if time.monotonic() >= self._next_poll:
            with contextlib.suppress(Unavailable), self.database.read() as connection:
                claim = claims.get(connection, self.run_id)
                if claim is None or claim.attempt != (self.attempt or 0):
                    raise Cancelled
            self._next_poll = time.monotonic() + POLL_SECONDS

    def read(self) -> Run:
        return self.patiently(lambda: read_run(self.database, self.run_id))

    def update(self, **values: object) -> Run:
        def change(connection: sa.Connection) -> Run:
            runs.update(connection, self.run_id, **values)
            return find(connection, self.run_id)

        run = self._write(change)
        self._done = run.done
        return run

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

        def add(connection: sa.Connection) -> None:
            run = find(connection, self.run_id)
            if run.done > self._done:  # The last try was committed, though we never heard so.
                return
            environments = {
                "environment": {**run.environment, **versions},
                "base_environment": {**run.base_environment, **base_versions},
            }
            runs.update(connection, run.id, done=run.done + 1, **environments)
            results.add(connection, run, case)

        self._write(add)
        self._done += 1
        for result in case:
            self.watcher.measured(result)

    def end(
        self, status: RunStatus, message: str | None = None, report: Report | None = None
    ) -> None:
        """A report is stored in the same transaction: once, and only by the run's own worker."""

        def finish(connection: sa.Connection) -> None:
            if report:
                reports.add(connection, self.run_id, to_json(report))
            runs.end(connection, self.run_id, status, message)
            due.mark(connection, [self.run_id])

        with contextlib.suppress(Cancelled):
            self._write(finish)

    def _write(self, change: Callable[[sa.Connection], T]) -> T:
        """Every change goes through here, so none is made to a run that is no longer ours."""

        def once() -> T:
            with self.database.write() as connection:
                if claims.lock(connection, self.run_id, self.attempt or 0) is None:
                    raise Cancelled
                return change(connection)

        return self.patiently(once)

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
        except Unavailable:
            raise  # The command line has given up. The next to measure here will end the run.
        except (Refused, OSError) as error:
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
