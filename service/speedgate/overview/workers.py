"""The state of the workers and of their pools."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

from speedgate.db import Connection, Database
from speedgate.model import BUILTIN_NAMES, DEFAULT_POOL, RunStatus, now
from speedgate.overview.model import PoolStatus, WorkerStatus
from speedgate.runs.queries import runs, workers

FORGOTTEN = timedelta(days=1)


def list_workers(database: Database) -> list[WorkerStatus]:
    with database.read() as connection:
        return known_workers(connection)


def known_workers(connection: Connection) -> list[WorkerStatus]:
    """The live workers, and those that stopped responding within the last day."""
    return [
        WorkerStatus(
            id=each.id,
            pool=each.pool,
            alive=each.alive,
            seen=each.seen,
            suites=tuple(name for name in each.suites if name not in BUILTIN_NAMES),
        )
        for each in workers.every(connection)
        if each.seen and now() - each.seen < FORGOTTEN
    ]


def pools(connection: Connection, known: list[WorkerStatus]) -> list[PoolStatus]:
    """The pools that have a worker, or a queued or running run of this project."""
    load = Counter((pool, status) for _, pool, status in runs.backlog(connection))
    return _statuses({each.pool for each in known}, load, known)


def pool_loads(database: Database) -> list[tuple[PoolStatus, float]]:
    """Each pool over all projects, with the seconds that its oldest queued run has waited."""
    with database.read() as connection:
        jobs, known = runs.under_way(connection), workers.every(connection)
    load = Counter((job.pool, job.status) for job in jobs)
    oldest = {job.pool: job.created for job in reversed(jobs) if job.status is RunStatus.QUEUED}
    moment = now()
    return [
        (pool, (moment - oldest.get(pool.name, moment)).total_seconds())
        for pool in _statuses({DEFAULT_POOL, *(each.pool for each in known)}, load, known)
    ]


def _statuses(
    names: set[str],
    load: Counter[tuple[str | None, RunStatus]],
    known: Sequence[WorkerStatus | workers.WorkerRecord],
) -> list[PoolStatus]:
    return [
        PoolStatus(
            name=name,
            workers=sum(each.alive for each in known if each.pool == name),
            running=load[name, RunStatus.RUNNING],
            queued=load[name, RunStatus.QUEUED],
        )
        for name in sorted(names | {pool for pool, _ in load if pool})
    ]
