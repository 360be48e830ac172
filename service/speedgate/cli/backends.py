"""The state that commands work on: the local database, or a service."""

from __future__ import annotations

import time
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, Protocol

from speedgate.model import (
    UNSERVED,
    Acceptance,
    Alert,
    Comparison,
    Imported,
    Policy,
    Refused,
    Report,
    Run,
    Suite,
    Token,
    Unavailable,
)

if TYPE_CHECKING:
    from speedgate.formats.acceptances import Decision, Listing, Selection
    from speedgate.formats.archives import Archive
    from speedgate.formats.comparisons import Question
    from speedgate.formats.requests import Submission
    from speedgate.formats.tokens import NewToken
from speedgate.model import Explanation

if TYPE_CHECKING:
    from speedgate.formats.requests import Inquiry, Submission
    from speedgate.formats.triage import AlertFilter, Pin, Triage
    from speedgate.store import Database

WAIT_SECONDS = 1.0
UNSERVED_SECONDS = 600
"""Without a deadline: how long to wait for a run that no worker serves."""


class Backend(Protocol):
    def tokens(self) -> list[Token]: ...
    def create_token(self, wanted: NewToken) -> Token: ...
    def revoke_token(self, which: str) -> Token: ...
    def suites(self) -> list[Suite]: ...
    def submit(self, submission: Submission, key: str | None) -> Run: ...
    def read(self, run_id: int, *, samples: bool = False) -> Run: ...
    def newest(self, limit: int) -> list[Run]: ...
    def alerts(self, chosen: AlertFilter) -> list[Alert]: ...
    def alert(self, alert_id: int) -> Alert: ...
    def triage(self, alert_id: int, triage: Triage) -> Alert: ...
    def pins(self) -> list[Run]: ...
    def pin(self, wanted: Pin) -> list[Run]: ...
    def clear_pins(self) -> list[Run]: ...
    def explain(self, run_id: int, inquiry: Inquiry) -> Explanation: ...
    def diff(self, question: Question) -> Comparison: ...
    def cancel(self, run_id: int) -> Run: ...
    def gate(self, run_id: int, policy: Policy) -> Report: ...
    def accept(self, run_id: int, decision: Decision) -> list[Acceptance]: ...
    def withdraw(self, run_id: int, selection: Selection) -> list[Acceptance]: ...
    def acceptances(self, listing: Listing) -> list[Acceptance]: ...
    def store(self, runs: Sequence[Run]) -> Imported: ...
    def store_archive(self, archive: Archive) -> Imported: ...
    def export(self) -> Generator[str, None, None]: ...


def connect(server: str | None) -> Backend:
    from speedgate.settings import load_settings

    settings = load_settings(server=server)
    if settings.server is None:
        from speedgate.cli.local import Local

        return Local(settings)
    from speedgate.cli.remote import Remote

    return Remote(settings.server, settings.token, settings.project)


def operated(*, new: bool = True) -> Database:
    """For an operator's commands, which need the database itself, and may begin a `new` one."""
    from speedgate.settings import load_settings
    from speedgate.usecases import DATABASE_FILE, open_database

    settings = load_settings()
    if settings.server and not settings.database_url:
        raise Refused(
            "this command works on a database, not on a service: run it where the service runs, "
            "without SPEEDGATE_SERVER, or set SPEEDGATE_DATABASE_URL"
        )
    if not (new or settings.database_url or (settings.home / DATABASE_FILE).exists()):
        raise Refused(
            f"there is no database in {settings.home}: set SPEEDGATE_HOME or SPEEDGATE_DATABASE_URL"
        )
    return open_database(settings)


def wait(backend: Backend, run_id: int, deadline: float | None) -> Run:
    """Show a run's progress until it is over."""
    from speedgate.cli.progress import Progress

    start, shown = time.monotonic(), 0
    limit = UNSERVED_SECONDS if deadline is None else deadline
    with Progress() as progress:
        while not (run := _read_patiently(backend, run_id, start + limit)).status.over:
            for result in run.results[shown:]:
                progress.measured(result)
            shown = len(run.results)
            progress.doing(run.message or run.status, run.done, run.total)
            if deadline is None and not (run.message or "").startswith(UNSERVED):
                start = time.monotonic()
            if time.monotonic() - start >= limit:
                why = f" ({run.message})" if run.message else ""
                raise Refused(f"run {run_id} is still {run.status} after {limit:g} s{why}")
            time.sleep(WAIT_SECONDS)
    return run


def _read_patiently(backend: Backend, run_id: int, deadline: float) -> Run:
    """The worker outlasts a database that is away, and so should whoever waits for it."""
    while True:
        try:
            return backend.read(run_id)
        except Unavailable:
            if time.monotonic() >= deadline:
                raise
        time.sleep(WAIT_SECONDS)
