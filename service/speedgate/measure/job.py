"""Record a running measurement in the database: its progress, its cancellation and its end."""

import contextlib
import functools
import logging
import math
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import tenacity

from speedgate.db import Connection, Database
from speedgate.gate.queries import reports
from speedgate.measure.processes.load import load_average
from speedgate.measure.processes.lock import machine_lock
from speedgate.model import Refused, Report, Request, Result, Run, RunStatus, Unavailable
from speedgate.runs.queries import claims, ending, pending, results, runs
from speedgate.runs.service import find, read_run
from speedgate.settings import Settings

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
PATIENCE_SECONDS = 60
"""How long the command line waits for the database."""

T = TypeVar("T")


class Cancelled(Exception):
    """Somebody ended the run, or gave it to another worker."""


class OverBudget(Exception):
    """The job's deadline has passed."""


class Stopped(BaseException):
    """The worker is shutting down. Not an Exception, so that the queue keeps the job."""


class ProgressListener(Protocol):
    """Hears how a run is going."""

    def doing(self, activity: str, done: float = 0, total: int | None = None) -> None: ...

    def measured(self, result: Result) -> None: ...


@dataclass
class Job:
    """All the database access of one run while it is being measured."""

    database: Database
    settings: Settings
    run_id: int
    listener: ProgressListener
    stopping: threading.Event = field(default_factory=threading.Event)
    attempt: int | None = None
    """Which of a worker's attempts at the run this is; None for the command line."""
    deadline: float = math.inf
    """By `time.monotonic`."""
    _next_poll: float = 0.0
    _activity: str = ""
    _done: int = 0

    def patiently(self, work: Callable[[], T]) -> T:
        """Retry `work` while the database is unreachable or full. A worker never gives up."""

        @functools.cache  # Each cause is logged once.
        def warn(cause: str) -> None:
            log.warning("Run %s waits: %s.", self.run_id, cause)

        return tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Unavailable),
            stop=tenacity.stop_after_delay(PATIENCE_SECONDS if self.attempt is None else math.inf),
            wait=tenacity.wait_fixed(POLL_SECONDS),
            sleep=self._sleep,
            before_sleep=lambda state: warn(str(state.outcome and state.outcome.exception())),
            reraise=True,
        )(work)

    def _sleep(self, seconds: float) -> None:
        if self.stopping.wait(seconds):
            raise Stopped

    def poll(self) -> None:
        if self.stopping.is_set():
            raise Stopped
        if time.monotonic() >= self.deadline:
            raise OverBudget
        if time.monotonic() >= self._next_poll:
            with contextlib.suppress(Unavailable), self.database.read() as connection:
                claim = claims.get(connection, self.run_id)
                if claim is None or claim.attempt != (self.attempt or 0):
                    raise Cancelled
            self._next_poll = time.monotonic() + POLL_SECONDS

    def read(self) -> Run:
        return self.patiently(lambda: read_run(self.database, self.run_id))

    def update(self, **values: object) -> Run:
        def change(connection: Connection) -> Run:
            runs.update(connection, self.run_id, **values)
            return find(connection, self.run_id)

        run = self.write(change)
        self._done = run.done
        return run

    def tell(self, activity: str, progress: float | None = None) -> None:
        """`progress` is the share of the run that is done, where its results don't tell."""
        if activity != self._activity:
            self._activity = activity
            run = self.update(message=activity, **({"progress": progress} if progress else {}))
            done = max(run.done, (run.progress or 0) * (run.total or 0))
            self.listener.doing(activity, done, run.total)

    def record(
        self,
        case: Sequence[Result],
        versions: Mapping[str, str],
        base_versions: Mapping[str, str] = {},
    ) -> None:
        """Store one case's results, all or none: a run that resumes skips a case that has any."""

        def add(connection: Connection) -> None:
            run = find(connection, self.run_id)
            # An earlier try was committed, although it reported an error.
            if run.done > self._done:
                return
            environments = {
                "environment": {**run.environment, **versions},
                "base_environment": {**run.base_environment, **base_versions},
            }
            load = max(run.load or 0, load_average())
            runs.update(connection, run.id, done=run.done + 1, load=load, **environments)
            results.add(connection, run, case)

        self.write(add)
        self._done += 1
        for result in case:
            self.listener.measured(result)

    def end(
        self,
        status: RunStatus,
        message: str | None = None,
        report: Report | None = None,
        also: Callable[[Connection], object] = lambda _: None,
    ) -> None:
        """End the run. The report and `also` share its transaction, so they happen exactly once."""

        def finish(connection: Connection) -> None:
            also(connection)
            if report:
                reports.add(connection, report)
            ending.end(connection, self.run_id, status, message)
            pending.mark(connection, [self.run_id])

        with contextlib.suppress(Cancelled):
            self.write(finish)

    def write(self, change: Callable[[Connection], T]) -> T:
        """Write, unless the run has ended or moved to another worker. All writes come here."""

        def once() -> T:
            with self.database.write() as connection:
                if claims.lock(connection, self.run_id, self.attempt or 0) is None:
                    raise Cancelled
                return change(connection)

        return self.patiently(once)

    @contextlib.contextmanager
    def ending(self) -> Iterator[None]:
        """Record how the work ends. If the worker is stopping, leave the run to be resumed."""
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
            raise  # The command gives up. The next measurement on this machine will end the run.
        except (Refused, OSError) as error:
            self.end(RunStatus.FAILED, str(error))
        except Exception as error:
            log.exception("run %s failed", self.run_id)
            self.end(RunStatus.FAILED, f"a fault in speedgate: {type(error).__name__}: {error}")


@contextlib.contextmanager
def local_job(
    database: Database, settings: Settings, request: Request, listener: ProgressListener
) -> Iterator[Job]:
    """Create a run for this process to measure, holding the machine's lock."""
    holder = f"speedgate measuring {', '.join(request.suites)}"
    with machine_lock(settings.lock, holder, listener.doing, lambda: None):
        fail_abandoned(database, settings)
        with database.write() as connection:
            run = Run(**vars(request), status=RunStatus.RUNNING)
            run_id, _ = runs.insert(connection, run, owner=_owner(settings))
        job = Job(database, settings, run_id, listener)
        with job.ending():
            yield job


def fail_abandoned(database: Database, settings: Settings) -> None:
    """Fail the runs of killed commands. Call it with the machine's lock, which they also held."""
    with database.write() as connection:
        for run_id in runs.owned_by(connection, _owner(settings)):
            ending.end(connection, run_id, RunStatus.FAILED, "the command measuring it was killed")


def _owner(settings: Settings) -> str:
    return f"{socket.gethostname()}:{settings.lock.absolute()}"
