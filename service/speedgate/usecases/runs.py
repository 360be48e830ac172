"""Read, list and cancel runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import sqlalchemy as sa

from speedgate.measure.suites import BUILTIN_NAMES
from speedgate.model import UNSERVED, Conflict, NotFound, Request, Run, RunStatus, Status
from speedgate.store import Database, results, runs, summaries, workers


def read_run(database: Database, run_id: int, *, samples: bool = False) -> Run:
    with database.read() as connection:
        return load(connection, run_id, samples=samples)


def read_summary(database: Database, run_id: int) -> Run:
    """A run without its results."""
    with database.read() as connection:
        return explained(connection, [find(connection, run_id)])[0]


def load(connection: sa.Connection, run_id: int, *, samples: bool = False) -> Run:
    """A run with its results."""
    (run,) = explained(connection, [find(connection, run_id)])
    return replace(run, results=results.of_run(connection, run_id, samples=samples))


def find(connection: sa.Connection, run_id: int) -> Run:
    """A run without its results."""
    run = runs.get(connection, run_id)
    if run is None:
        raise NotFound(f"there is no run {run_id}: `speedgate runs` lists them", "id")
    return run


def list_runs(
    database: Database,
    limit: int,
    *,
    before: int | None = None,
    branch: str | None = None,
    status: RunStatus | None = None,
) -> list[Run]:
    """Newest first, without their results."""
    with database.read() as connection:
        found = runs.newest(connection, limit, before=before, branch=branch, status=status)
        return explained(connection, found)


def tally_results(database: Database, of: Sequence[Run]) -> Mapping[int, Mapping[Status, int]]:
    """How many results of each status each run holds."""
    with database.read() as connection:
        return {
            **summaries.tally(connection, [run.id for run in of if run.status.over]),
            **results.tally(connection, [run.id for run in of if not run.status.over]),
        }


def any_under_way(database: Database) -> bool:
    with database.read() as connection:
        return bool(runs.backlog(connection))


def cancel_run(database: Database, run_id: int) -> Run:
    """Whoever measures the run notices within a second. Its results so far stay."""
    with database.write() as connection:
        find(connection, run_id)
        runs.end(connection, run_id, RunStatus.CANCELLED)
        run = load(connection, run_id)
    if run.status is not RunStatus.CANCELLED:
        raise Conflict(f"run {run_id} has already {run.status}, so there is nothing to cancel")
    return run


def explained(connection: sa.Connection, found: list[Run]) -> list[Run]:
    """The queue accepts jobs that nobody serves, so we say when a run waits in vain."""
    waiting = {run.id for run in found if run.pool and not run.status.over}
    if not waiting:
        return found
    live = [worker for worker in workers.every(connection) if worker.alive]
    return [
        replace(run, message=why) if run.id in waiting and (why := unserved(run, live)) else run
        for run in found
    ]


def unserved(request: Request, live: Sequence[workers.Worker]) -> str | None:
    if any(worker.serves(request, BUILTIN_NAMES) for worker in live):
        return None
    pool = request.pool
    if all(worker.pool != pool for worker in live):
        return f"{UNSERVED} serves the pool {pool}: start one with `speedgate worker --pool {pool}`"
    own = [name for name in request.suites if name not in BUILTIN_NAMES]
    kind, names = ("repository", [request.repository]) if request.repository else ("suite", own)
    return (
        f"{UNSERVED} of the pool {pool} has the {kind} {', '.join(names)}: "
        f"start one with `speedgate worker --pool {pool} --{kind} ...`"
    )
