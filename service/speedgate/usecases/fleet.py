"""Who is measuring, and what waits for them."""

from collections import Counter
from datetime import timedelta

import sqlalchemy as sa

from speedgate.model import PoolStatus, RunStatus, WorkerStatus, now
from speedgate.store import Database, runs, workers

FORGOTTEN = timedelta(days=1)


def list_workers(database: Database) -> list[WorkerStatus]:
    with database.read() as connection:
        return known_workers(connection)


def known_workers(connection: sa.Connection) -> list[WorkerStatus]:
    """Those that are alive, and those that lately fell silent without saying goodbye."""
    return [
        WorkerStatus(
            id=each.id, pool=each.pool, alive=each.alive, seen=each.seen, suites=tuple(each.suites)
        )
        for each in workers.every(connection)
        if each.seen and now() - each.seen < FORGOTTEN
    ]


def pools(connection: sa.Connection, known: list[WorkerStatus]) -> list[PoolStatus]:
    """Those with a worker, or with one of the project's runs."""
    load = Counter((pool, status) for _, pool, status in runs.backlog(connection))
    names = {pool for pool, _ in load if pool} | {each.pool for each in known}
    return [
        PoolStatus(
            name=name,
            workers=sum(each.alive for each in known if each.pool == name),
            running=load[name, RunStatus.RUNNING],
            queued=load[name, RunStatus.QUEUED],
        )
        for name in sorted(names)
    ]
