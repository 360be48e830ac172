"""The jobs that every server and worker runs in the background."""

import contextlib
import functools
import hashlib
import itertools
import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from speedgate import jobs
from speedgate.measure.lock import try_lock
from speedgate.model import Unavailable
from speedgate.settings import Settings
from speedgate.store import Database, workers
from speedgate.usecases import watching, webhook
from speedgate.usecases.handover import Lookout

log = logging.getLogger(__name__)

BURST_SECONDS = 0.05
"""A pass rests as long as it has worked, this often: it may share its cores with a measurement."""


@contextlib.contextmanager
def doing_chores(database: Database, queue: jobs.Queue, settings: Settings) -> Iterator[None]:
    """For a server that has no worker."""
    with (
        identity(settings, "+server") as executor,  # No pool can have this name.
        looking_out(database, queue, settings),
        jobs.serving(database.url, executor, chores(database, settings)),
    ):
        yield


@contextlib.contextmanager
def identity(settings: Settings, role: str) -> Iterator[str]:
    """The first free slot of this machine, home and role: unique, and kept over a restart."""
    folder = settings.folder("workers")
    place = f"{socket.gethostname()}\n{folder}\n{_mark(folder)}"
    place = hashlib.sha256(os.fsencode(place)).hexdigest()[:12]
    for slot in itertools.count():
        name = f"{role}-{place}-{slot}"
        with (folder / name).open("w") as file:
            if try_lock(file.fileno()):
                yield name
                return


def _mark(folder: Path) -> str:
    """Tells apart the homes of machines that have one name, as those made from one image may."""
    with contextlib.suppress(FileExistsError):  # A link is made whole, and only once.
        (folder / "mark").symlink_to(secrets.token_hex(8))
    return str((folder / "mark").readlink())


def looking_out(
    database: Database, queue: jobs.Queue, settings: Settings
) -> contextlib.AbstractContextManager[None]:
    lookout = Lookout(database, queue, settings.worker_timeout)

    def look() -> None:
        lookout.look()
        queue.forget_finished()

    return repeating("look after the queues", look, settings)


@contextlib.contextmanager
def repeating(what: str, work: Callable[[], None], settings: Settings) -> Iterator[None]:
    """Do something at each heartbeat, in a thread, whatever went wrong the last time."""
    period = min(workers.HEARTBEAT.total_seconds(), settings.worker_timeout / 6)
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(period):
            try:
                work()
            except (Unavailable, OSError) as error:
                log.warning("Cannot %s: %s", what, error)
            except Exception:
                log.exception("Cannot %s.", what)

    thread = threading.Thread(target=repeat, name=what, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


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
