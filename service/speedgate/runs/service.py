"""Read, list and cancel runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from speedgate.db import Connection, Database
from speedgate.model import BUILTIN_NAMES, Conflict, NotFound, Request, Run, RunStatus, Status
from speedgate.model.runs import NO_BUILTIN_SUITES
from speedgate.operation import operation
from speedgate.runs.queries import ancestry, ending, results, runs, summaries, workers
from speedgate.runs.schemas import RunFilter


@operation("GET", "/runs/{id}")
def read_run(database: Database, run_id: int, *, samples: bool = False) -> Run:
    """A run with its results so far, and their raw samples if asked for."""
    with database.read() as connection:
        return load(connection, run_id, samples=samples)


def read_summary(database: Database, run_id: int) -> Run:
    """A run without its results."""
    with database.read() as connection:
        return with_unserved(connection, [find(connection, run_id)])[0]


def load(connection: Connection, run_id: int, *, samples: bool = False) -> Run:
    """A run with its results."""
    (run,) = with_unserved(connection, [find(connection, run_id)])
    known = ancestry.of_run(connection, run_id) if samples else None
    return replace(run, results=results.of_run(connection, run_id, samples=samples), ancestry=known)


def find(connection: Connection, run_id: int) -> Run:
    """A run without its results."""
    run = runs.get(connection, run_id)
    if run is None:
        raise NotFound(f"there is no run {run_id}: `speedgate runs` lists them", "id")
    return run


@operation("GET", "/runs")
def list_runs(database: Database, wanted: RunFilter) -> list[Run]:
    """Newest first, without their results."""
    with database.read() as connection:
        return with_unserved(connection, runs.newest(connection, wanted))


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


@operation("POST", "/runs/{id}/cancel", repeatable=True)
def cancel_run(database: Database, run_id: int) -> Run:
    """Stop a queued or running run. Its results so far stay."""
    with database.write() as connection:
        find(connection, run_id)
        ending.end(connection, run_id, RunStatus.CANCELLED)
        run = load(connection, run_id)
    if run.status is not RunStatus.CANCELLED:
        raise Conflict(f"run {run_id} has already {run.status}, so there is nothing to cancel")
    return run


def with_unserved(connection: Connection, found: list[Run]) -> list[Run]:
    """Mark the runs that no live worker can take, and say which worker to start."""
    waiting = {run.id for run in found if run.pool and not run.status.over}
    if not waiting:
        return found
    live = [worker for worker in workers.every(connection) if worker.alive]
    return [
        replace(run, message=why, unserved=True)
        if run.id in waiting and (why := unserved(run, live))
        else run
        for run in found
    ]


def unserved(request: Request, live: Sequence[workers.WorkerRecord]) -> str | None:
    if any(worker.serves(request) for worker in live):
        return None
    pool = request.pool
    if all(worker.pool != pool for worker in live):
        return f"no worker serves the pool {pool}: start one with `speedgate worker --pool {pool}`"
    own = [name for name in request.suites if name not in BUILTIN_NAMES]
    if not (own or request.repository):
        return f"no worker of the pool {pool} can measure this: {NO_BUILTIN_SUITES}"
    kind, names = ("repository", [request.repository]) if request.repository else ("suite", own)
    return (
        f"no worker of the pool {pool} has the {kind} {', '.join(names)}: "
        f"start one with `speedgate worker --pool {pool} --{kind} ...`"
    )
