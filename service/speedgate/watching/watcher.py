"""The background task that polls a repository, and queues the runs that its branches need."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta

from speedgate import jobs
from speedgate.alerts.queries import watches
from speedgate.alerts.service import find_alert
from speedgate.db import Connection, Database, take_turns
from speedgate.measure.revisions.mirrors import remote_refs
from speedgate.model import Refused, Watch, WatchedBranch, now
from speedgate.runs.queries import runs
from speedgate.settings import Settings
from speedgate.watching.branches import BranchSteps, can_advance
from speedgate.watching.service import queue_investigation

log = logging.getLogger(__name__)

NOTED_FOR = timedelta(days=7)


@dataclass(frozen=True)
class Watcher:
    """Several workers may watch one repository. Each step is one transaction, under one lock."""

    database: Database
    queue: jobs.Queue
    settings: Settings
    repository: str
    url: str
    pool: str

    def start(self) -> jobs.BackgroundTask:
        """Have the repository polled at once, and return the task that keeps doing so."""
        with self._locked() as (connection, watch):
            watches.save(connection, replace(watch, due=now()))
        name = f"watch/{self.database.project}/{self.pool}/{self.repository}"
        return jobs.BackgroundTask(name, self._is_due, self._work)

    def _is_due(self) -> bool:
        with self.database.read() as connection:
            watch = self._read(connection)
            return (
                watch.due <= now()
                or any(can_advance(connection, each) for each in watch.branches)
                or bool(watches.to_investigate(connection, watch))
            )

    def _work(self, stopping: threading.Event) -> None:
        self._poll(stopping)
        with self._locked() as (connection, watch):
            steps = BranchSteps(connection, self.queue, watch, self.settings.alert_threshold)
            branches = tuple(map(steps.advance, watch.branches))
            measured = runs.by_id(connection, [each.base for each in branches if each.base])
            suites = {name for run in measured for name in (*run.suites, *run.files)}
            watch = replace(watch, branches=branches, suites=tuple(sorted(suites)))
            watches.save(connection, watch)
            take_turns(connection, "alerts")
            for alert_id in watches.to_investigate(connection, watch):
                alert = find_alert(connection, alert_id)
                queue_investigation(
                    connection, self.queue, alert, self.repository, self.pool, watched=True
                )

    def _poll(self, stopping: threading.Event) -> None:
        def check() -> None:
            if stopping.is_set():
                raise jobs.Interrupted

        with self._locked() as (connection, watch):
            if watch.due > (start := now()):
                return
            # This comes first, so that a push which is announced meanwhile is not missed.
            due = start + timedelta(seconds=self.settings.poll)
            watches.save(connection, replace(watch, due=due))
        heads, problem = self._heads(check)
        with self._locked() as (connection, watch):
            if watch.polled and start < watch.polled <= now():  # Another worker knows better.
                return
            if problem and problem != watch.problem:
                log.warning("Watching %s: %s", self.repository, problem)
            branches = watch.branches if heads is None else _moved(watch, heads)
            watches.save(
                connection, replace(watch, polled=start, problem=problem, branches=branches)
            )

    def _heads(self, check: Callable[[], None]) -> tuple[dict[str, str] | None, str | None]:
        """The base branches' commits, or None if the remote does not answer; and any problem."""
        names = {f"refs/heads/{name}": name for name in self.settings.branches}
        try:
            refs = remote_refs(self.settings.folder("mirrors"), self.url, check, *names)
        except Refused as error:
            return None, str(error)
        heads = {name: refs[ref] for ref, name in names.items() if ref in refs}
        missing = f"it has no branch {' or '.join(names.values())} (SPEEDGATE_BASE_BRANCHES)"
        return heads, None if heads else missing

    @contextlib.contextmanager
    def _locked(self) -> Iterator[tuple[Connection, Watch]]:
        with self.database.write() as connection:
            take_turns(connection, "watches")
            yield connection, self._read(connection)

    def _read(self, connection: Connection) -> Watch:
        known = {(each.repository, each.pool): each for each in watches.every(connection)}
        new = Watch(repository=self.repository, pool=self.pool, due=now())
        return known.get((self.repository, self.pool), new)


def _moved(watch: Watch, heads: Mapping[str, str]) -> tuple[WatchedBranch, ...]:
    """The branches with their new heads. A deleted one is kept for as long as its note."""
    known = {name: WatchedBranch(name=name) for name in heads}
    known |= {each.name: each for each in watch.branches}
    moved = []
    for name, branch in known.items():
        if branch.head and name not in heads:
            branch = replace(branch, note="the branch was deleted", noted=now(), problem=None)
        if branch.noted and now() - branch.noted > NOTED_FOR:
            branch = replace(branch, note=None, noted=None)
        if watch.problem and branch.problem:  # The remote is back, so its head gets another try.
            branch = replace(branch, tried=None)
        if name in heads or branch.note:
            moved.append(replace(branch, head=heads.get(name)))
    return tuple(moved)
