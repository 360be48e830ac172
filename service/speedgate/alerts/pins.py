"""Choose the runs that drift is measured from."""

from collections.abc import Collection

from speedgate.alerts.queries import values
from speedgate.alerts.schemas import Pin
from speedgate.db import Connection, Database, take_turns
from speedgate.model import Conflict, NotFound, Refused, Run, RunStatus
from speedgate.model.commits import are_one_commit
from speedgate.operation import operation
from speedgate.runs.queries import pending
from speedgate.runs.service import find


@operation("GET", "/pins")
def list_pins(database: Database) -> list[Run]:
    """The runs that drift is measured from, without their results."""
    with database.read() as connection:
        return values.pinned_runs(connection)


@operation("POST", "/pins")
def pin(database: Database, wanted: Pin) -> list[Run]:
    """Measure the drift of a run's or a commit's series from there. Answers with all the pins."""
    with database.write() as connection:
        take_turns(connection, "alerts")
        run_ids = [run.id for run in _chosen(connection, wanted)]
        if not values.pin_to(connection, run_ids):
            raise Conflict(f"run {run_ids[0]} holds no value to measure drift from")
        _examine_again(connection, run_ids)
        return values.pinned_runs(connection)


@operation("DELETE", "/pins")
def clear_pins(database: Database) -> list[Run]:
    """Measure every series' drift from its own first level again. Answers with the old pins."""
    with database.write() as connection:
        take_turns(connection, "alerts")
        pinned = values.pinned_runs(connection)
        run_ids = [run.id for run in pinned]
        values.unpin(connection, run_ids)
        _examine_again(connection, run_ids)
        return pinned


def _chosen(connection: Connection, wanted: Pin) -> list[Run]:
    usable = "a finished run of committed code, and not a paired one"
    if wanted.commit is None:
        run = find(connection, wanted.run or 0)
        if run.status is not RunStatus.FINISHED or run.dirty or run.paired:
            raise Conflict(f"run {run.id} cannot be pinned: choose {usable}", "run")
        return [run]
    found = values.runs_at(connection, wanted.commit)
    if not found:
        raise NotFound(f"{wanted.commit} has no run to pin: that takes {usable}", "commit")
    commits = {run.commit or "" for run in found}
    if not are_one_commit(commits):
        raise Refused(f"{wanted.commit} fits {len(commits)} commits: give more of it", "commit")
    return found


def _examine_again(connection: Connection, run_ids: Collection[int]) -> None:
    for branch in values.watched_branches(connection, pending.series_of(connection, run_ids)):
        pending.mark(connection, run_ids, branch)
