"""Accepted regressions."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from speedgate.model import Acceptance, Direction, now
from speedgate.model.acceptances import LIFETIME
from speedgate.store import database, series
from speedgate.store.runs import LARGEST_ID
from speedgate.store.schema import acceptance as table
from speedgate.store.schema import run
from speedgate.store.schema import series as series_table

COLUMNS = ("branch", "reason", "created", "direction", "base", "head", "change", "speedup")

_IN_FORCE = sa.union(
    sa.select(table.c.id).where(table.c.run_id == sa.bindparam("run")),
    sa.select(table.c.id).where(
        table.c.project == sa.bindparam("project"),
        table.c.branch == sa.bindparam("branch"),
        table.c.created >= sa.bindparam("since"),
    ),
)


def add(connection: sa.Connection, new: Sequence[Acceptance]) -> None:
    """They are all of one run. One that it already has is replaced."""
    owners = series.ids(connection, new, new[0].testbed)
    same = sa.and_(table.c.run_id == new[0].run, database.among(table.c.series_id, owners))
    connection.execute(table.delete().where(same))
    place = {"run_id": new[0].run, "project": database.project_of(connection)}
    rows = [
        {name: getattr(each, name) for name in COLUMNS} | place | {"series_id": owner}
        for each, owner in zip(new, owners, strict=True)
    ]
    connection.execute(table.insert(), rows)


def remove(connection: sa.Connection, ids: Collection[int]) -> None:
    connection.execute(table.delete().where(database.among(table.c.id, ids)))


def holds(connection: sa.Connection, run_id: int, series_id: int) -> bool:
    query = sa.select(table.c.id).filter_by(run_id=run_id, series_id=series_id)
    return connection.scalar(query) is not None


def by_id(connection: sa.Connection, ids: Collection[int]) -> list[Acceptance]:
    return _where(connection, database.among(table.c.id, ids))


def of_run(connection: sa.Connection, run_id: int) -> list[Acceptance]:
    return _where(connection, table.c.run_id == run_id)


def in_force(connection: sa.Connection, run_id: int, branch: str) -> list[Acceptance]:
    """The run's own, and then the recent ones of its branch. Most runs have neither."""
    place = {"run": run_id, "project": database.project_of(connection), "branch": branch}
    ids = connection.scalars(_IN_FORCE, place | {"since": now() - LIFETIME}).all()
    found = _where(connection, database.among(table.c.id, ids)) if ids else []
    return sorted(found, key=lambda each: each.run != run_id)


def newest(
    connection: sa.Connection, limit: int, *, before: int | None = None, branch: str | None = None
) -> list[Acceptance]:
    chosen = [table.c.id < min(before or LARGEST_ID, LARGEST_ID)]
    if branch is not None:
        chosen.append(table.c.branch == branch)
    return _where(connection, *chosen, limit=limit)


def of_series(connection: sa.Connection, series_id: int) -> list[Acceptance]:
    """The recent ones for its case and metric, on any branch and testbed."""
    key = sa.select(series_table.c.key).where(series_table.c.id == series_id).correlate(None)
    return _where(
        connection, series_table.c.key == key.scalar_subquery(), table.c.created >= now() - LIFETIME
    )


def _where(
    connection: sa.Connection, *chosen: sa.ColumnElement[bool], limit: int | None = None
) -> list[Acceptance]:
    """Latest first."""
    names = series_table.c[(*series.COLUMNS, "testbed")]
    query = (
        sa.select(table.c.id, table.c.run_id.label("run"), run.c.commit, *table.c[COLUMNS], *names)
        .select_from(table.join(series_table).join(run))
        .where(table.c.project == database.project_of(connection), *chosen)
    )
    rows = connection.execute(query.order_by(table.c.id.desc()).limit(limit)).mappings()
    return [_acceptance(dict(row)) for row in rows]


def _acceptance(values: dict[str, Any]) -> Acceptance:
    values["direction"] = Direction(values["direction"])
    return Acceptance(**values)
