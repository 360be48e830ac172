"""Accepted regressions."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from speedgate.db import Connection, database, project_of
from speedgate.db.schema import acceptance as table
from speedgate.db.schema import run
from speedgate.db.schema import series as series_table
from speedgate.gate.schemas import AcceptancesPage
from speedgate.model import Acceptance, Direction, now
from speedgate.model.gate import LIFETIME
from speedgate.runs.queries import series
from speedgate.runs.queries.runs import LARGEST_ID

COLUMNS = ("branch", "reason", "created", "direction", "base", "head", "change", "speedup")

_IN_FORCE = sa.union(
    sa.select(table.c.id).where(table.c.run_id == sa.bindparam("run")),
    sa.select(table.c.id).where(
        table.c.project == sa.bindparam("project"),
        table.c.branch == sa.bindparam("branch"),
        table.c.created >= sa.bindparam("since"),
    ),
)


def add(connection: Connection, new: Sequence[Acceptance]) -> None:
    """Add acceptances of one run."""
    owners = series.ids(connection, new, new[0].testbed)
    place = {"run_id": new[0].run, "project": project_of(connection)}
    rows = [
        {name: getattr(each, name) for name in COLUMNS} | place | {"series_id": owner}
        for each, owner in zip(new, owners, strict=True)
    ]
    connection.execute(table.insert(), rows)


def remove(connection: Connection, ids: Collection[int]) -> None:
    connection.execute(table.delete().where(database.among(table.c.id, ids)))


def holds(connection: Connection, run_id: int, series_id: int) -> bool:
    query = sa.select(table.c.id).filter_by(run_id=run_id, series_id=series_id)
    return connection.scalar(query) is not None


def by_id(connection: Connection, ids: Collection[int]) -> list[Acceptance]:
    return _where(connection, database.among(table.c.id, ids))


def of_run(connection: Connection, run_id: int) -> list[Acceptance]:
    # In one query, SQLite would choose the project's index over the run's.
    ids = connection.scalars(sa.select(table.c.id).filter_by(run_id=run_id)).all()
    return by_id(connection, ids) if ids else []


def in_force(connection: Connection, run_id: int, branch: str) -> list[Acceptance]:
    """The run's own acceptances, and then the recent ones of its branch's visible runs."""
    place = {"run": run_id, "project": project_of(connection), "branch": branch}
    ids = connection.scalars(_IN_FORCE, place | {"since": now() - LIFETIME}).all()
    visible = ~run.c.hidden | (run.c.id == run_id)
    found = _where(connection, database.among(table.c.id, ids), visible) if ids else []
    return sorted(found, key=lambda each: each.run != run_id)


def newest(connection: Connection, page: AcceptancesPage) -> list[Acceptance]:
    chosen = [table.c.id < min(page.before or LARGEST_ID, LARGEST_ID)]
    if page.branch is not None:
        chosen.append(table.c.branch == page.branch)
    return _where(connection, *chosen, limit=page.limit)


def of_series(connection: Connection, series_id: int) -> list[Acceptance]:
    """Recent acceptances of the series' case and metric, on any branch and testbed."""
    key = sa.select(series_table.c.key).where(series_table.c.id == series_id).correlate(None)
    return _where(
        connection, series_table.c.key == key.scalar_subquery(), table.c.created >= now() - LIFETIME
    )


def _where(
    connection: Connection, *chosen: sa.ColumnElement[bool], limit: int | None = None
) -> list[Acceptance]:
    """Latest first."""
    names = series_table.c[(*series.COLUMNS, "testbed")]
    query = (
        sa.select(table.c.id, table.c.run_id.label("run"), run.c.commit, *table.c[COLUMNS], *names)
        .select_from(table.join(series_table).join(run))
        .where(table.c.project == project_of(connection), *chosen)
    )
    rows = connection.execute(query.order_by(table.c.id.desc()).limit(limit)).mappings()
    return [_acceptance(dict(row)) for row in rows]


def _acceptance(values: dict[str, Any]) -> Acceptance:
    values["direction"] = Direction(values["direction"])
    return Acceptance(**values)
