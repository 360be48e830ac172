"""Serve a pool: advertise suites, send heartbeats and measure the runs in its queue."""

import contextlib
import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import sqlalchemy as sa

from speedgate import jobs
from speedgate.measure import provenance
from speedgate.measure.lock import machine_lock
from speedgate.measure.suites import BUILTIN_NAMES, SuiteFile, builtin_suites
from speedgate.model import Refused, Result, Run, now
from speedgate.report.runs import progress_line
from speedgate.report.text import printable
from speedgate.settings import Settings
from speedgate.store import Database, runs, workers
from speedgate.usecases import background, measuring, paired
from speedgate.usecases.job import Job, fail_abandoned
from speedgate.usecases.runs import read_run

log = logging.getLogger(__name__)

T = TypeVar("T")


class Log:
    def doing(self, activity: str, done: int = 0, total: int | None = None) -> None:
        log.debug("%s", printable(activity))

    def measured(self, result: Result) -> None:
        log.info("  %s", printable(progress_line(result)))


@dataclass(frozen=True)
class Offer:
    """What a worker serves beside the built-in suites, and where."""

    pool: str
    suites: Sequence[SuiteFile]
    repositories: Mapping[str, str]
    """URLs or paths by name. The worker runs whatever code they hold."""


class Worker:
    def __init__(self, database: Database, settings: Settings, offer: Offer) -> None:
        self._own = [suite for suite in offer.suites if not suite.builtin]
        for suite in self._own:
            if suite.name in BUILTIN_NAMES:
                raise Refused(f"{suite.name} is the name of a built-in suite: rename {suite.path}")
        self._database, self._settings, self._pool = database, settings, offer.pool
        self._suites = {suite.name: suite for suite in (*builtin_suites(), *self._own)}
        self._repositories = offer.repositories
        self._stopping = threading.Event()
        self._busy = threading.Lock()

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        """Work in the background. A run under way at the end resumes at the next start."""
        measurements = jobs.Measurements(self._pool, self._job)
        chores = background.chores(self._database, self._settings)
        with (
            background.identity(self._settings, self._pool) as identity,
            self._heartbeats(identity),
            jobs.serving(self._database.url, identity, measurements, chores),
        ):
            try:
                yield
            finally:
                self._stopping.set()
                with self._busy:  # Its processes are gone once the job lets go.
                    pass

    def _job(self, run_id: int, step: jobs.Step) -> None:
        with self._database.read() as connection:
            database = self._database.within(runs.project_of(connection, run_id))
        job = Job(database, self._settings, run_id, Log(), self._stopping)
        with self._busy, job.ending():
            job.poll()
            holder = f"a speedgate worker measuring run {run_id}"
            with machine_lock(self._settings.lock, holder, job.tell, job.poll):
                fail_abandoned(self._database, self._settings)
                log.info("Run %s: started", run_id)
                self._measure(job, read_run(database, run_id), step)
        log.info("Run %s: %s", run_id, read_run(database, run_id).status)

    def _measure(self, job: Job, run: Run, step: jobs.Step) -> None:
        if run.repository is None:
            suites = [self._offered("suite", self._suites, name) for name in run.suites]
            measuring.measure(job, suites, provenance.revision(suites), step)
        else:
            url = self._offered("repository", self._repositories, run.repository)
            paired.compare_fetched(job, run, url, list(self._suites.values()), step)

    def _offered(self, kind: str, offered: Mapping[str, T], name: str) -> T:
        if name not in offered:
            raise Refused(
                f"the worker that took this run lacks the {kind} {name}: "
                f"give every worker of the pool {self._pool} the same --{kind} options"
            )
        return offered[name]

    @contextlib.contextmanager
    def _heartbeats(self, identity: str) -> Iterator[None]:
        descriptions = {suite.name: suite.description for suite in self._own}
        advert = workers.Worker(
            identity, self._pool, descriptions, list(self._repositories), seen=None
        )
        done = threading.Event()

        def save(worker: workers.Worker) -> None:
            try:
                with self._database.write() as connection:
                    workers.save(connection, worker)
            except sa.exc.DBAPIError as error:
                log.warning("cannot send a heartbeat: %s", error.orig)

        def beat() -> None:
            while not done.wait(workers.HEARTBEAT.total_seconds()):
                save(replace(advert, seen=now()))

        save(replace(advert, seen=now()))
        thread = threading.Thread(target=beat, name="heartbeat", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
            save(advert)
