"""Queue runs of the suites that workers can measure."""

import hashlib
from dataclasses import replace

import sqlalchemy as sa

from speedgate.jobs import Queue
from speedgate.measure.suites import unknown
from speedgate.model import DEFAULT_POOL, Overloaded, Refused, Request, Run, RunStatus
from speedgate.store import Database, runs, workers
from speedgate.store.database import take_turns
from speedgate.usecases.runs import load
from speedgate.usecases.suites import list_suites


def submit(database: Database, queue: Queue, request: Request, key: str | None = None) -> Run:
    """The same request with the same `key` again gives the run that it gave before."""
    check_offered(database, request)
    pool = request.pool or DEFAULT_POOL
    request = replace(request, suites=tuple(dict.fromkeys(request.suites)), pool=pool)
    key = key and hashlib.sha256(repr((key, request)).encode()).hexdigest()
    with database.write() as connection:
        take_turns(connection, "submit")
        run = Run(**vars(request), status=RunStatus.QUEUED)
        run_id, new = runs.insert(connection, run, key=key)
        if new:
            _check_room(connection, queue.limit)
            queue.enqueue(connection, run_id, pool)
        return load(connection, run_id)


def check_offered(database: Database, request: Request) -> None:
    pool = request.pool or DEFAULT_POOL
    if request.repository is None:
        _check_suites(database, pool, request.suites)
    else:  # Its suites are known only once it has been fetched.
        _check_repository(database, pool, request.repository)


def _check_room(connection: sa.Connection, limit: int | None) -> None:
    queued = sum(status is RunStatus.QUEUED for _, _, status in runs.backlog(connection))
    if limit is not None and queued > limit:
        raise Overloaded(
            f"the queue is full, with {limit} waiting: try again later, cancel a run, "
            "or raise SPEEDGATE_MAX_QUEUE"
        )


def _check_suites(database: Database, pool: str, wanted: tuple[str, ...]) -> None:
    names = [suite.name for suite in list_suites(database, pool)]
    for name in wanted:
        if name not in names:
            raise Refused(
                f"in the pool {pool}, {unknown('suite', name, names)} A request names suites, "
                "never files: register yours with `speedgate worker --suite FILE.py`.",
                "suites",
            )


def _check_repository(database: Database, pool: str, name: str) -> None:
    with database.read() as connection:
        names = {
            n for each in workers.every(connection) if each.pool == pool for n in each.repositories
        }
    if name not in names:
        raise Refused(
            f"in the pool {pool}, {unknown('repository', name, names)} A request names one, and "
            "never a URL: register it with `speedgate worker --repository NAME=URL`.",
            "repository",
        )
