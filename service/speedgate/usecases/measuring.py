"""Measure a run and store its results one by one, for a worker or for the command line."""

import contextlib
import functools
import logging
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from speedgate.formats.requests import Labels
from speedgate.measure import git, provenance
from speedgate.measure.bench import WHOLE_SUITE, Bench
from speedgate.measure.lock import machine_lock
from speedgate.measure.suites import SuiteFile, unknown
from speedgate.model import Refused, Request, Result, Revision, Run, RunStatus, Status, now
from speedgate.settings import Settings
from speedgate.store import Database, results, runs
from speedgate.usecases.runs import find, read_run

log = logging.getLogger(__name__)

CANCEL_POLL_SECONDS = 0.5
KEPT_SUITES = 4
"""How many suites keep the process that listed their cases, to save importing them again."""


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
        run = self.update(message=activity)
        self.watcher.doing(activity, run.done, run.total)

    def record(self, result: Result, versions: dict[str, str]) -> None:
        with self.database.write() as connection:
            run = find(connection, self.run_id)
            environment = run.environment | versions
            if not runs.update(connection, run.id, done=run.done + 1, environment=environment):
                raise Cancelled
            results.add(connection, run, result)
        self.watcher.measured(result)

    def end(self, status: RunStatus, message: str | None = None) -> None:
        with self.database.write() as connection:
            runs.end(connection, self.run_id, status, message)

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
        for run in runs.owned_by(connection, _owner(settings)):
            runs.end(connection, run.id, RunStatus.FAILED, "the command measuring it was killed")


def _owner(settings: Settings) -> str:
    return f"{socket.gethostname()}:{settings.lock.absolute()}"


def run_here(
    database: Database,
    settings: Settings,
    request: Request,
    suites: Sequence[SuiteFile],
    watcher: Watcher,
    labels: Labels,
) -> Run:
    with local_job(database, settings, request, watcher) as job:
        revision = provenance.revision(suites, branch=labels.branch, base=labels.base)
        measure(job, suites, revision, lambda work: work())
    return read_run(database, job.run_id, samples=True)


def measure(
    job: Job,
    suites: Sequence[SuiteFile],
    revision: Revision,
    step: Callable[[Callable[[], bool]], bool],
) -> None:
    """Measure the cases that the run lacks, each in one `step`."""
    run = _begin(job, suites, revision)
    with contextlib.ExitStack() as stack:
        benches = [Bench(suite, run, job.settings.timeout, job.poll) for suite in suites]
        planned = []
        for index, (suite, bench) in enumerate(zip(suites, benches, strict=True)):
            stack.callback(bench.close)
            job.tell(f"importing {suite.name}")
            planned += [(bench, case) for case in bench.cases()]
            if index >= KEPT_SUITES:
                bench.close()
        chosen = {case.key for case in select([case for _, case in planned], run)}
        job.update(total=len(chosen))
        chosen -= {result.key for result in run.results}
        todo = deque((bench, case) for bench, case in planned if case.key in chosen)
        # A step takes whichever case is next, so replaying recorded steps skips nothing.
        while todo:
            step(functools.partial(_measure_next, job, todo))
    # If the checkout moved meanwhile, later processes may have imported other code.
    after = provenance.revision(suites)
    job.update(dirty=run.dirty or after.dirty or after.commit != run.commit)


def _measure_next(job: Job, todo: deque[tuple[Bench, Result]]) -> bool:
    bench, case = todo.popleft()
    job.tell(f"measuring {case.case_id}")
    result = bench.measure(case) if case.status is Status.OK else case
    job.record(result, dict(bench.versions))
    if not todo or todo[0][0] is not bench:
        bench.close()
    return True


def select(cases: Sequence[Result], request: Request) -> list[Result]:
    """The cases that the request's filter picks. An option that picks nothing is a mistake."""
    chosen = [case for case in cases if case.matches(request.filter) or case.name == WHOLE_SUITE]
    if all(case.name != WHOLE_SUITE for case in cases):
        known = {key for case in cases for key in case.params}
        for key in request.overrides.keys() - known:
            raise Refused(f"--set: {unknown('parameter', key, known)}")
    if not cases:
        raise Refused(f"the {request.preset} preset has no case: try --preset full")
    if not chosen:
        some = ", ".join(case.case_id for case in cases[:3])
        raise Refused(f"no case's id contains {request.filter!r}. Ids look like {some}")
    return chosen


def facts(settings: Settings, suites: Sequence[SuiteFile]) -> dict[str, object]:
    """What a run records when it starts, beside its revision."""
    files = {}
    for suite in suites:
        if not suite.builtin:
            top = git.top(suite.path.parent) or suite.path.parent
            files[suite.name] = str(suite.path.relative_to(top))
    return {
        "status": RunStatus.RUNNING,
        "started": now(),
        "testbed": settings.testbed or provenance.testbed(),
        "environment": provenance.machine(),
        "files": files,
    }


def _begin(job: Job, suites: Sequence[SuiteFile], revision: Revision) -> Run:
    """Label the run with what is about to be measured; or check that a resumed one still is."""
    run = read_run(job.database, job.run_id)
    start = facts(job.settings, suites)
    if not run.results:
        return job.update(**start, **vars(revision))
    if (run.commit, run.dirty, run.testbed) != (revision.commit, revision.dirty, start["testbed"]):
        raise Refused("the code or the machine changed while it was interrupted: submit it again")
    return run
