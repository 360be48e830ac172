"""The runs whose series have yet to be examined for alerts."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from speedgate.model import RunStatus, now
from speedgate.store import database
from speedgate.store.schema import Moment, result, run
from speedgate.store.schema import due as table


@dataclass(frozen=True)
class Backlog:
    """One project's marks on one branch."""

    project: str
    branch: str
    oldest: datetime
    newest: datetime


def mark(connection: sa.Connection, run_ids: Collection[int], branch: str | None = None) -> None:
    """Mark those of these runs that enter a history, for their own branch unless one is given.

    Which branches count is for the examining process's settings to say.
    """
    where = run.c.branch if branch is None else sa.literal(branch)
    marks = sa.select(run.c.project, where, run.c.id, sa.literal(now(), Moment)).where(
        database.among(run.c.id, run_ids),
        run.c.status == RunStatus.FINISHED,
        ~run.c.paired,
        ~run.c.dirty,
    )
    connection.execute(table.insert().from_select(["project", "branch", "run_id", "marked"], marks))


def backlogs(connection: sa.Connection, branches: Collection[str]) -> list[Backlog]:
    """Of every project."""
    where = table.c.project, table.c.branch
    query = sa.select(*where, sa.func.min(table.c.marked), sa.func.max(table.c.marked))
    rows = connection.execute(query.where(table.c.branch.in_(branches)).group_by(*where))
    return [Backlog(*row) for row in rows]


def marks(connection: sa.Connection, branch: str) -> dict[int, int]:
    """The marked runs, by the ids of their marks."""
    query = sa.select(table.c.id, table.c.run_id).where(
        table.c.branch == branch, table.c.project == database.project_of(connection)
    )
    return dict(connection.execute(query).all())


def series_of(connection: sa.Connection, run_ids: Collection[int]) -> set[int]:
    query = sa.select(result.c.series_id).where(database.among(result.c.run_id, run_ids))
    return set(connection.scalars(query.distinct()))


def clear(connection: sa.Connection, ids: Collection[int]) -> bool:
    """Remove these marks; or none, if another pass has removed any. Say which."""
    chosen = database.among(table.c.id, ids)
    if connection.scalar(sa.select(sa.func.count()).where(chosen)) != len(ids):
        return False
    connection.execute(table.delete().where(chosen))
    return True
