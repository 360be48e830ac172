"""Back up, restore and prune a whole database."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from speedgate.archive.queries import maintenance
from speedgate.db import Database
from speedgate.model import Conflict, Refused, RunStatus, now
from speedgate.runs.queries import ending, runs

PRUNED_AT_ONCE = 2_000


def back_up(database: Database, path: Path) -> None:
    """Write a consistent copy as a SQLite file. The file appears only once it is complete."""
    if path.exists():
        raise Conflict(f"{path} exists already: give the backup a new name")
    with _scratch(path.parent) as draft:
        if database.file:
            maintenance.snapshot(database.file, draft)
        else:
            with (
                contextlib.closing(Database.in_file(draft)) as backup,
                database.read() as source,
                backup.write() as target,
            ):
                maintenance.copy(source, target)
        maintenance.seal(draft)
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.chmod(0o600)
        draft.rename(path)


def restore(database: Database, path: Path, scratch: Path) -> dict[str, int]:
    """Fill an unused database from a backup or another SQLite database, which is only read."""
    from speedgate.jobs import Queue  # DBOS is slow to import.

    with _scratch(scratch) as draft:
        maintenance.snapshot(path, draft)
        with (
            contextlib.closing(Database.in_file(draft)) as backup,  # Opening migrates it.
            contextlib.closing(Queue(database.url)) as queue,
            backup.read() as source,
            database.write() as target,
        ):
            if not maintenance.is_unused(target):
                raise Conflict(
                    "this database holds runs, tokens or projects, which restoring would destroy: "
                    "name a new one in SPEEDGATE_HOME or SPEEDGATE_DATABASE_URL"
                )
            counts = maintenance.copy(source, target)
            for job in runs.under_way(target):
                if job.status is RunStatus.QUEUED and job.pool:
                    runs.update(target, job.id, attempt=0, owner=None)
                    queue.enqueue(target, job.id, job.pool, watched=job.watched)
                else:
                    why = "it was under way when the backup was taken: run it again"
                    ending.end(target, job.id, RunStatus.FAILED, why)
    return counts


def prune(database: Database, age: timedelta, *, dry_run: bool) -> int:
    """Drop the raw samples of results of old commits, and count those results."""
    cutoff, pruned = now() - age, 0
    after: int | None = 0
    while after is not None:
        with database.read() as connection:
            old, after = maintenance.old_samples(connection, cutoff, after, PRUNED_AT_ONCE)
        if old and not dry_run:
            # One short transaction for each batch, so that others can write in between.
            with database.write() as connection:
                maintenance.delete_samples(connection, old)
        pruned += len(old)
    return pruned


@contextlib.contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".speedgate-", dir=folder) as made:
            yield Path(made) / "draft.db"
    except OSError as error:
        raise Refused(f"cannot write in {folder}: {error.strerror}") from None
