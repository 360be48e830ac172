"""The jobs that every server and worker runs in the background."""

import contextlib
import functools
import hashlib
import itertools
import os
import socket
import threading
import time
from collections.abc import Iterator

from speedgate import jobs
from speedgate.measure.lock import try_lock
from speedgate.settings import Settings
from speedgate.store import Database
from speedgate.usecases import watching, webhook

BURST_SECONDS = 0.05
"""A pass rests as long as it has worked, this often: it may share its cores with a measurement."""


@contextlib.contextmanager
def doing_chores(database: Database, settings: Settings) -> Iterator[None]:
    """For a server that has no worker."""
    with (
        identity(settings, "+server") as executor,  # No pool can have this name.
        jobs.serving(database.url, executor, chores(database, settings)),
    ):
        yield


@contextlib.contextmanager
def identity(settings: Settings, role: str) -> Iterator[str]:
    """The first free slot of this machine, home and role: unique, and kept over a restart."""
    folder = settings.folder("workers")
    place = hashlib.sha256(os.fsencode(f"{socket.gethostname()}\n{folder}")).hexdigest()[:12]
    for slot in itertools.count():
        name = f"{role}-{place}-{slot}"
        with (folder / name).open("w") as file:
            if try_lock(file.fileno()):
                yield name
                return


def chores(database: Database, settings: Settings) -> jobs.Chores:
    is_due = functools.partial(watching.is_due, database, settings)
    found = [jobs.Chore("alerts", is_due, functools.partial(_examine, database, settings))]
    if settings.webhook_url is not None:
        is_due = functools.partial(webhook.is_due, database)
        found.append(jobs.Chore("webhook", is_due, lambda _: webhook.deliver(database, settings)))
    return jobs.Chores(found)


def _examine(database: Database, settings: Settings, stopping: threading.Event) -> None:
    rested = time.monotonic()

    def rest() -> None:
        nonlocal rested
        if (worked := time.monotonic() - rested) >= BURST_SECONDS:
            if stopping.wait(min(worked, 1)):
                raise jobs.Interrupted
            rested = time.monotonic()

    watching.catch_up(database, settings, patient=True, rest=rest)
