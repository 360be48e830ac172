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
from speedgate.alerts import detection, webhook
from speedgate.db import Database
from speedgate.measure.processes.lock import try_lock
from speedgate.model import Unavailable
from speedgate.runs.queries import workers
from speedgate.settings import Settings
from speedgate.workers.handover import HeartbeatMonitor

log = logging.getLogger(__name__)

BURST_SECONDS = 0.05
"""After working this long, a pass sleeps just as long: a measurement may share its cores."""


@contextlib.contextmanager
def running_tasks(database: Database, queue: jobs.Queue, settings: Settings) -> Iterator[None]:
    """Run the background tasks in a server that has no worker."""
    with (
        identity(settings, "+server") as executor,  # No pool can have this name.
        monitoring_workers(database, queue, settings),
        jobs.serving(database.url, executor, tasks(database, settings)),
    ):
        yield


@contextlib.contextmanager
def identity(settings: Settings, role: str) -> Iterator[str]:
    """Claim the first free id for this machine, home and role. A restart gets the same id again."""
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
    """A random id for this home, since machines made from one image may share a host name."""
    with contextlib.suppress(FileExistsError):  # Creating a symlink is atomic.
        (folder / "mark").symlink_to(secrets.token_hex(8))
    return str((folder / "mark").readlink())


def monitoring_workers(
    database: Database, queue: jobs.Queue, settings: Settings
) -> contextlib.AbstractContextManager[None]:
    monitor = HeartbeatMonitor(database, queue, settings.worker_timeout)

    def look() -> None:
        monitor.look()
        queue.forget_finished()

    return repeating("look after the queues", look, settings)


@contextlib.contextmanager
def repeating(what: str, work: Callable[[], None], settings: Settings) -> Iterator[None]:
    """Call `work` in a thread at every heartbeat. Errors are logged, and do not stop it."""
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


def tasks(
    database: Database, settings: Settings, *others: jobs.BackgroundTask
) -> jobs.BackgroundTasks:
    is_due = functools.partial(detection.is_due, database, settings)
    found = [jobs.BackgroundTask("alerts", is_due, functools.partial(_examine, database, settings))]
    if settings.webhook_url is not None:
        is_due = functools.partial(webhook.is_due, database)
        found.append(
            jobs.BackgroundTask("webhook", is_due, lambda _: webhook.deliver(database, settings))
        )
    return jobs.BackgroundTasks([*found, *others])


def _examine(database: Database, settings: Settings, stopping: threading.Event) -> None:
    rested = time.monotonic()

    def rest() -> None:
        nonlocal rested
        if (worked := time.monotonic() - rested) >= BURST_SECONDS:
            if stopping.wait(min(worked, 1)):
                raise jobs.Interrupted
            rested = time.monotonic()

    detection.catch_up(database, settings, patient=True, rest=rest)
