"""Serve a pool: advertise suites, send heartbeats and measure the runs in its queue."""

import contextlib
import functools
import logging
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TypeVar

from speedgate import jobs
from speedgate.access.projects import view_of
from speedgate.alerts.queries import investigations
from speedgate.db import Connection, Database
from speedgate.measure import paired
from speedgate.measure import service as measuring
from speedgate.measure.fetched import Fetched
from speedgate.measure.job import POLL_SECONDS, Cancelled, Job, fail_abandoned
from speedgate.measure.kinds.discovery import builtin_suites
from speedgate.measure.kinds.spec import ReadResults, SuiteSpec
from speedgate.measure.processes.lock import machine_lock
from speedgate.measure.processes.pool import Location
from speedgate.measure.revisions import provenance
from speedgate.model import (
    BUILTIN_NAMES,
    DEFAULT_POOL,
    Refused,
    Result,
    Run,
    RunStatus,
    Unavailable,
    now,
)
from speedgate.render.text import printable
from speedgate.runs.queries import claims, runs, workers
from speedgate.runs.tables import progress_line
from speedgate.settings import Settings
from speedgate.watching.investigation import Investigator
from speedgate.watching.watcher import Watcher
from speedgate.workers import background, handover, ranges

log = logging.getLogger(__name__)

T = TypeVar("T")


@dataclass(frozen=True)
class ProgressLog:
    run_id: int

    def doing(self, activity: str, done: float = 0, total: int | None = None) -> None:
        log.debug("%s", printable(activity))

    def measured(self, result: Result) -> None:
        facts = {"run": self.run_id, "case": result.case_id, "status": result.status}
        log.info("  %s", printable(progress_line(result)), extra={"facts": facts})


@dataclass(frozen=True)
class WorkerConfig:
    """What a worker serves beside the built-in suites, and where."""

    pool: str
    suites: Sequence[SuiteSpec]
    repositories: Mapping[str, str]
    """URLs or paths by name. The worker runs whatever code they hold."""
    read: ReadResults
    pythons: Mapping[str, str] = field(default_factory=dict)
    """The paths of other interpreters, by name."""
    watched: Mapping[str, str] = field(default_factory=dict)
    """The repositories to watch, each with the project that its runs belong to."""


class GivingWay(Exception):
    """A watched repository's run is put aside for one that a person has asked for."""


class Worker:
    def __init__(self, database: Database, settings: Settings, config: WorkerConfig) -> None:
        self._own = [suite for suite in config.suites if not suite.builtin]
        for suite in self._own:
            if suite.name in BUILTIN_NAMES:
                raise Refused(f"{suite.name} is the name of a built-in suite: rename {suite.path}")
        self._database, self._settings, self._pool = database, settings, config.pool
        self._suites = {suite.name: suite for suite in (*builtin_suites(), *self._own)}
        self._repositories, self._read = config.repositories, config.read
        self._pythons = config.pythons
        self._watched = {name: view_of(database, each) for name, each in config.watched.items()}
        self._stopping = threading.Event()
        self._busy = threading.Lock()

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """Serve the pool in the background. An interrupted run resumes at the next start."""
        database, settings = self._database, self._settings
        with contextlib.ExitStack() as stack:
            identity = stack.enter_context(background.identity(settings, self._pool))
            suites = {name: suite.description for name, suite in self._suites.items()}
            me = workers.WorkerRecord(
                identity, self._pool, suites, list(self._repositories), None, list(self._pythons)
            )
            queue = stack.enter_context(contextlib.closing(jobs.Queue(database.url)))
            stack.enter_context(self._heartbeats(me))
            stack.enter_context(background.monitoring_workers(database, queue, settings))
            job = functools.partial(self._job, me, queue)
            duties = (
                jobs.Measurements(self._pool, identity, job, watched=bool(self._repositories)),
                background.tasks(database, settings, *self._watchers(queue)),
            )
            stack.enter_context(jobs.serving(database.url, identity, *duties))
            try:
                yield
            finally:
                self._stopping.set()
                with self._busy:  # Wait for the job to end its processes.
                    pass

    def _watchers(self, queue: jobs.Queue) -> Iterator[jobs.BackgroundTask]:
        for name, view in self._watched.items():
            url = self._repositories[name]
            yield Watcher(view, queue, self._settings, name, url, self._pool).start()

    def _job(
        self,
        me: workers.WorkerRecord,
        queue: jobs.Queue,
        run_id: int,
        attempt: int,
        step: jobs.Step,
    ) -> None:
        job = Job(
            self._database, self._settings, run_id, ProgressLog(run_id), self._stopping, attempt
        )
        claim = job.patiently(lambda: self._claim(run_id))
        if claim is None or claim.attempt != attempt:
            return
        job.database = self._database.within(claim.project)
        facts = {"facts": {"run": run_id, "project": claim.project, "worker": me.id}}
        with job.ending():
            if not job.patiently(lambda: handover.take(job.database, queue, me, claim)):
                raise Cancelled
            log.info("Run %s: started", run_id, extra=facts)
            give_way = functools.partial(_give_way, job, me if claim.watched else None)
            while not self._attempt(job, queue, step, give_way):
                job.stopping.wait(POLL_SECONDS)
                job.poll()
        log.info("Run %s: %s", run_id, job.read().status, extra=facts)

    def _attempt(
        self, job: Job, queue: jobs.Queue, step: jobs.Step, give_way: Callable[[], None]
    ) -> bool:
        """Measure what the run lacks. Return False if it has to give way to another first."""

        def polite_step(work: Callable[[], bool]) -> bool:
            give_way()
            return step(work)

        holder = f"a speedgate worker measuring run {job.run_id}"
        try:
            give_way()
            with self._busy, machine_lock(self._settings.lock, holder, job.tell, job.poll):
                job.poll()
                give_way()
                job.patiently(lambda: fail_abandoned(self._database, self._settings))
                self._measure(job, queue, polite_step, give_way)
        except GivingWay:
            return False
        return True

    def _claim(self, run_id: int) -> claims.Claim | None:
        with self._database.read() as connection:
            return claims.get(connection, run_id)

    def _measure(
        self, job: Job, queue: jobs.Queue, step: jobs.Step, give_way: Callable[[], None]
    ) -> None:
        run = job.read()
        python = (
            self._offered("python", self._pythons, run.python) if run.python else sys.executable
        )
        base = (
            self._offered("python", self._pythons, run.base_python) if run.base_python else python
        )
        if run.repository is None:
            suites = [self._offered("suite", self._suites, name) for name in run.suites]
            suites, *others = provenance.by_repository(suites)
            ids = _hand_on(job, run, suites, others, queue) if others else ""
            if run.paired:
                paired.compare_interpreters(job, suites, (python, base), step)
            else:
                revision = provenance.revision(suites)
                measuring.measure(job, suites, revision, step, Location(python=python))
            if ids:
                job.end(RunStatus.FINISHED, f"The suites of other repositories went to run {ids}.")
            return
        url = self._offered("repository", self._repositories, run.repository)

        def fetch(run: Run) -> Fetched:
            return Fetched(job, run, url, list(self._suites.values()), self._read)

        if alert_id := job.write(lambda connection: investigations.alert_of(connection, run.id)):
            Investigator(job, alert_id, python, give_way).run(fetch, step)
        elif run.paired:
            paired.compare_fetched(job, fetch(run), (python, base), step)
        else:
            ranges.measure_commit(job, fetch(run), python, queue, step)

    def _offered(self, kind: str, offered: Mapping[str, T], name: str) -> T:
        if name not in offered:
            raise Refused(
                f"no worker of the pool {self._pool} has the {kind} {name}, or none has all that "
                f"the run needs: start one with --{kind}"
            )
        return offered[name]

    @contextlib.contextmanager
    def _heartbeats(self, me: workers.WorkerRecord) -> Iterator[None]:
        def save(seen: datetime | None) -> None:
            with self._database.write() as connection:
                workers.save(connection, replace(me, seen=seen))

        def beat() -> None:
            save(now())
            (self._settings.folder("workers") / "heartbeat").touch()  # For health checks.

        beat()
        try:
            with background.repeating("send a heartbeat", beat, self._settings):
                yield
        finally:
            with contextlib.suppress(Unavailable):
                save(None)


def _give_way(job: Job, me: workers.WorkerRecord | None) -> None:
    """Raise GivingWay while a person's run waits for this worker. Without `me`, never."""
    if me and (ahead := job.patiently(lambda: handover.request_ahead(job.database, me))):
        job.tell(f"waiting for run {ahead}, which a person asked for")
        raise GivingWay


def _hand_on(
    job: Job,
    run: Run,
    kept: Sequence[SuiteSpec],
    others: Sequence[Sequence[SuiteSpec]],
    queue: jobs.Queue,
) -> str:
    """Queue a run for each other repository's suites, in the transaction that narrows this one."""

    def split(connection: Connection) -> str:
        ids = []
        for suites in others:
            names = tuple(suite.name for suite in suites)
            request = replace(run.request, suites=names)
            ids.append(runs.insert(connection, Run(**vars(request), status=RunStatus.QUEUED))[0])
            queue.enqueue(connection, ids[-1], run.pool or DEFAULT_POOL)
        runs.update(connection, run.id, suites=tuple(suite.name for suite in kept))
        return ", ".join(map(str, ids))

    return job.write(split)
