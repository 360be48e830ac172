"""The runs whose series have yet to be examined for alerts."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from speedgate.db import Connection, database, project_of
from speedgate.db.schema import Moment, result, run
from speedgate.db.schema import due as table
from speedgate.model import RunStatus, now


@dataclass(frozen=True)
class Backlog:
    """When the oldest and the newest pending run of one project and branch were marked."""

    project: str
    branch: str
    oldest: datetime
    newest: datetime


def mark(connection: Connection, run_ids: Collection[int], branch: str | None = None) -> None:
    """Mark runs as pending, on their own branch unless one is given.

    Paired, dirty and unfinished runs are skipped. The examining process decides which branches
    raise alerts.
    """
    where = run.c.branch if branch is None else sa.literal(branch)
    marks = sa.select(run.c.project, where, run.c.id, sa.literal(now(), Moment)).where(
        database.among(run.c.id, run_ids),
        run.c.status == RunStatus.FINISHED,
        ~run.c.paired,
        ~run.c.dirty,
    )
    connection.execute(table.insert().from_select(["project", "branch", "run_id", "marked"], marks))


def backlogs(connection: Connection, branches: Collection[str]) -> list[Backlog]:
    """The backlogs of every project on these branches."""
    where = table.c.project, table.c.branch
    query = sa.select(*where, sa.func.min(table.c.marked), sa.func.max(table.c.marked))
    rows = connection.execute(query.where(table.c.branch.in_(branches)).group_by(*where))
    return [Backlog(*row) for row in rows]


def marks(connection: Connection, branch: str) -> dict[int, int]:
    """The marked runs, by the ids of their marks."""
    query = sa.select(table.c.id, table.c.run_id).where(
        table.c.branch == branch, table.c.project == project_of(connection)
    )
    return dict(connection.execute(query).all())


def series_of(connection: Connection, run_ids: Collection[int]) -> set[int]:
    query = sa.select(result.c.series_id).where(database.among(result.c.run_id, run_ids))
    return set(connection.scalars(query.distinct()))


def clear(connection: Connection, ids: Collection[int]) -> bool:
    """Remove these marks and return True, unless another process has already removed any."""
    chosen = database.among(table.c.id, ids)
    if connection.scalar(sa.select(sa.func.count()).where(chosen)) != len(ids):
        return False
    connection.execute(table.delete().where(chosen))
    return True
