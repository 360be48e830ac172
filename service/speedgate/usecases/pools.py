"""How busy each pool is, over all projects."""

from dataclasses import dataclass

from speedgate.model import DEFAULT_POOL, RunStatus, now
from speedgate.store import Database, runs, workers


@dataclass(frozen=True, kw_only=True)
class PoolLoad:
    pool: str
    queued: int
    running: int
    waited: float
    """In seconds, by the oldest queued run."""
    workers: int


def pool_loads(database: Database) -> list[PoolLoad]:
    with database.read() as connection:
        jobs, known = runs.under_way(connection), workers.every(connection)
    loads, pools = [], {each.pool for each in known} | {job.pool for job in jobs if job.pool}
    for pool in sorted({DEFAULT_POOL, *pools}):
        ours = [job for job in jobs if job.pool == pool]
        queued = [job.created for job in ours if job.status is RunStatus.QUEUED]
        loads.append(
            PoolLoad(
                pool=pool,
                queued=len(queued),
                running=len(ours) - len(queued),
                waited=(now() - min(queued)).total_seconds() if queued else 0,
                workers=sum(each.alive and each.pool == pool for each in known),
            )
        )
    return loads
