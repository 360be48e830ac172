"""Choose the runs that drift is measured from."""

from collections.abc import Collection

import sqlalchemy as sa

from speedgate.formats.triage import Pin
from speedgate.model import Conflict, NotFound, Refused, Run, RunStatus
from speedgate.store import Database, due, readings
from speedgate.store.database import take_turns
from speedgate.usecases.runs import find


def list_pins(database: Database) -> list[Run]:
    with database.read() as connection:
        return readings.pinned_runs(connection)


def pin(database: Database, wanted: Pin) -> list[Run]:
    """Other series keep their references. Gives all the runs that are now pinned."""
    with database.write() as connection:
        take_turns(connection, "alerts")
        run_ids = [run.id for run in _chosen(connection, wanted)]
        if not readings.pin_to(connection, run_ids):
            raise Conflict(f"run {run_ids[0]} holds no value to measure drift from")
        _examine_again(connection, run_ids)
        return readings.pinned_runs(connection)


def clear_pins(database: Database) -> list[Run]:
    """Gives the runs that were pinned."""
    with database.write() as connection:
        take_turns(connection, "alerts")
        pinned = readings.pinned_runs(connection)
        run_ids = [run.id for run in pinned]
        readings.unpin(connection, run_ids)
        _examine_again(connection, run_ids)
        return pinned


def _chosen(connection: sa.Connection, wanted: Pin) -> list[Run]:
    usable = "a finished run of committed code, and not a paired one"
    if wanted.commit is None:
        run = find(connection, wanted.run or 0)
        if run.status is not RunStatus.FINISHED or run.dirty or run.paired:
            raise Conflict(f"run {run.id} cannot be pinned: choose {usable}", "run")
        return [run]
    found = readings.runs_at(connection, wanted.commit)
    if not found:
        raise NotFound(f"{wanted.commit} has no run to pin: that takes {usable}", "commit")
    commits = sorted({run.commit or "" for run in found}, key=len)
    if not all(commits[-1].startswith(each) for each in commits):
        raise Refused(f"{wanted.commit} fits {len(commits)} commits: give more of it", "commit")
    return found


def _examine_again(connection: sa.Connection, run_ids: Collection[int]) -> None:
    for branch in readings.watched_branches(connection, due.series_of(connection, run_ids)):
        due.mark(connection, run_ids, branch)
