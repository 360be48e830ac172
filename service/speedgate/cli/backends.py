"""Where a command does its work: in the local database, or on a service."""

from __future__ import annotations

import os
import time
from collections.abc import Generator
from typing import TYPE_CHECKING, Protocol

from speedgate.model import Alert, Imported, Refused, Run, Unavailable

if TYPE_CHECKING:
    from speedgate.archive.records import Archive
    from speedgate.db import Database
    from speedgate.jobs import Queue
    from speedgate.operation import Operation, P, R
    from speedgate.runs.schemas import Submission
    from speedgate.settings import Settings
    from speedgate.watching.schemas import InvestigationRequest

WAIT_SECONDS = 1.0
UNSERVED_SECONDS = 600
"""Without a deadline: how long to wait for a run that no worker serves."""


class Backend(Protocol):
    """`call` runs any operation. The other methods need separate local and remote code."""

    def call(self, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def submit(self, submission: Submission, key: str | None) -> Run: ...

    def confirm(self, run_id: int) -> Run: ...

    def investigate(self, alert_id: int, wanted: InvestigationRequest) -> Alert: ...

    def store(self, archive: Archive) -> Imported: ...

    def export(self) -> Generator[str, None, None]: ...

    def update_alerts(self) -> None: ...


class Local:
    """The local database. Its imports are late because they are slow."""

    def __init__(self, settings: Settings) -> None:
        from speedgate.access.projects import open_project

        user = os.environ.get("USER") or os.environ.get("LOGNAME") or "the command line"
        self._database, self._settings = open_project(settings).acting_as(user), settings

    def call(self, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        return operation(self._database, *args, **kwargs)

    def submit(self, submission: Submission, key: str | None) -> Run:
        from speedgate.workers.service import submit

        return submit(self._database, self._queue(), submission.request(), key)

    def confirm(self, run_id: int) -> Run:
        from speedgate.workers.service import confirm

        return confirm(self._database, self._queue(), run_id)

    def investigate(self, alert_id: int, wanted: InvestigationRequest) -> Alert:
        from speedgate.watching.service import start_investigation

        return start_investigation(self._database, self._queue(), alert_id, wanted)

    def measured_here(self, run_id: int) -> bool:
        """Whether a command line measured the run into this database. If not, it was uploaded."""
        from speedgate.runs.queries import claims

        with self._database.read() as connection:
            return claims.has_owner(connection, run_id)

    def _queue(self) -> Queue:
        from speedgate.jobs import Queue

        return Queue(self._database.url, self._settings.max_queue)

    def store(self, archive: Archive) -> Imported:
        from speedgate.archive.storing import store_archive

        return store_archive(self._database, archive)

    def export(self) -> Generator[str, None, None]:
        from speedgate.archive.export import export

        return export(self._database)

    def update_alerts(self) -> None:
        """Do what a service does in the background, since none may be running."""
        from speedgate.alerts import detection, webhook

        detection.catch_up(self._database, self._settings)
        webhook.deliver(self._database, self._settings)


def connect(server: str | None) -> Backend:
    from speedgate.settings import load_settings

    settings = load_settings(server=server)
    if settings.server is None:
        return Local(settings)
    from speedgate.cli.remote import Remote

    return Remote(settings.server, settings.token, settings.project)


def whole_database(*, create: bool = True) -> Database:
    """The database with all its projects, for the commands that cannot go through a service."""
    from speedgate.db import open_database
    from speedgate.db.database import DATABASE_FILE
    from speedgate.settings import load_settings

    settings = load_settings()
    if settings.server and not settings.database_url:
        raise Refused(
            "this command works on a database, not on a service: run it where the service runs, "
            "without SPEEDGATE_SERVER, or set SPEEDGATE_DATABASE_URL"
        )
    if not (create or settings.database_url or (settings.home / DATABASE_FILE).exists()):
        raise Refused(
            f"there is no database in {settings.home}: set SPEEDGATE_HOME or SPEEDGATE_DATABASE_URL"
        )
    return open_database(settings)


def wait(backend: Backend, run_id: int, deadline: float | None) -> Run:
    """Show a run's progress until it is over. A database outage is waited out too."""
    import tenacity

    from speedgate.cli.progress import Progress
    from speedgate.runs.service import read_run

    start, shown = time.monotonic(), 0
    limit = UNSERVED_SECONDS if deadline is None else deadline

    @tenacity.retry(
        retry=tenacity.retry_if_exception_type(Unavailable),
        stop=lambda _: time.monotonic() - start >= limit,
        wait=tenacity.wait_fixed(WAIT_SECONDS),
        reraise=True,
    )
    def read() -> Run:
        return backend.call(read_run, run_id)

    with Progress() as progress:
        while not (run := read()).status.over:
            for result in run.results[shown:]:
                progress.measured(result)
            shown = len(run.results)
            progress.doing(run.message or run.status, run.done, run.total)
            if deadline is None and not run.unserved:
                start = time.monotonic()
            if time.monotonic() - start >= limit:
                why = f" ({run.message})" if run.message else ""
                raise Refused(f"run {run_id} is still {run.status} after {limit:g} s{why}")
            time.sleep(WAIT_SECONDS)
    return run
