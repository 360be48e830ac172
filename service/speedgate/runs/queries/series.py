"""Queries for series: their ids, and their points."""

import hashlib
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from speedgate.db import Connection, database, project_of
from speedgate.db.schema import result, run
from speedgate.db.schema import series as table
from speedgate.model import Direction, Point, Quantity, Series
from speedgate.runs.queries import baselines
from speedgate.runs.queries.runs import FINISHED, LARGEST_ID

COLUMNS = ("suite", "name", "params", "metric", "unit")

# Built once: building a statement takes as long as running it.
ONE = table.select().filter_by(id=sa.bindparam("series"), project=sa.bindparam("project"))
LATEST = (
    sa.select(
        *result.c["id", "run_id", "higher", "value", "low", "high", "exact", "source", "date"]
    )
    .add_columns(run.c.commit, run.c.dirty)
    .select_from(result.join(run))
    .where(result.c.series_id == sa.bindparam("series"), result.c.branch == sa.bindparam("branch"))
    .where(FINISHED)
    .order_by(result.c.date.desc(), result.c.run_id.desc())
    .limit(sa.bindparam("limit", type_=sa.Integer))
    .execution_options(binary=True)
)
"""A series' results in a branch's finished runs, latest first."""


def key(connection: Connection, of: Quantity) -> str:
    """A digest that identifies a series on a given testbed."""
    return database.scoped(connection, hashlib.sha256(of.quantity_key.encode()).hexdigest()[:32])


def ids(connection: Connection, of: Sequence[Quantity], testbed: str | None) -> list[int | None]:
    """Each quantity's series, or None if the testbed has never had it."""
    keys = [key(connection, each) for each in of]
    return list(map(_by_key(connection, keys, testbed).get, keys))


def intern(connection: Connection, of: Sequence[Quantity], testbed: str | None) -> list[int]:
    """The ids of these quantities' series, creating any that are missing."""
    keys = [key(connection, each) for each in of]
    known = _by_key(connection, keys, testbed)
    new = {name: each for name, each in zip(keys, of, strict=True) if name not in known}
    if new:
        place = {"testbed": testbed, "project": project_of(connection)}
        rows = [
            {column: getattr(each, column) for column in COLUMNS}
            | place
            | {"key": name, "words": each.title.casefold()}
            for name, each in new.items()
        ]
        connection.execute(database.insert(connection, table).on_conflict_do_nothing(), rows)
        known |= _by_key(connection, list(new), testbed)
    return [known[name] for name in keys]


def _by_key(connection: Connection, keys: Sequence[str], testbed: str | None) -> dict[str, int]:
    query = sa.select(table.c.key, table.c.id).where(
        database.among(table.c.key, set(keys)), table.c.testbed == testbed
    )
    return dict(connection.execute(query).all())


def get(connection: Connection, series_id: int) -> Series | None:
    if not 0 < series_id <= LARGEST_ID:
        return None
    chosen = {"series": series_id, "project": project_of(connection)}
    row = connection.execute(ONE, chosen).mappings().first()
    return None if row is None else _series(row)


def where(connection: Connection, query: sa.Select[Any]) -> list[Series]:
    """Run a query for series, limited to the connection's project."""
    ours = query.where(table.c.project == project_of(connection))
    return [_series(row) for row in connection.execute(ours).mappings()]


def _series(row: sa.RowMapping) -> Series:
    return Series(**{name: row[name] for name in (*COLUMNS, "id", "testbed")})


def as_points(connection: Connection, rows: Sequence[Sequence[Any]]) -> list[Point]:
    """Convert rows of LATEST, which must all have values, to points."""
    theirs = baselines.of_results(connection, {owner: higher for owner, _, higher, *_ in rows})
    return [
        Point(
            run=run_id,
            commit=commit,
            dirty=dirty,
            date=date,
            value=value,
            low=low,
            high=high,
            direction=Direction.HIGHER if higher else Direction.LOWER,
            exact=exact,
            source=source,
            baselines=theirs.get(owner, ()),
        )
        for owner, run_id, higher, value, low, high, exact, source, date, commit, dirty, *_ in rows
    ]
