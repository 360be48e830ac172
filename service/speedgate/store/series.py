"""Series: their interned identities, and their points."""

import hashlib
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from speedgate.model import Direction, Point, Quantity, Series
from speedgate.store import baselines, database
from speedgate.store.runs import FINISHED, LARGEST_ID
from speedgate.store.schema import result, run
from speedgate.store.schema import series as table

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
VALUES = LATEST.where(result.c.value.is_not(None))


def key(connection: sa.Connection, of: Quantity) -> str:
    """Names a series, together with its testbed."""
    return database.scoped(connection, hashlib.sha256(of.quantity_key.encode()).hexdigest()[:32])


def ids(connection: sa.Connection, of: Sequence[Quantity], testbed: str | None) -> list[int | None]:
    """Each quantity's series, or None if the testbed has never had it."""
    keys = [key(connection, each) for each in of]
    return list(map(_by_key(connection, keys, testbed).get, keys))


def intern(connection: sa.Connection, of: Sequence[Quantity], testbed: str | None) -> list[int]:
    """The ids of these quantities' series, new where need be."""
    keys = [key(connection, each) for each in of]
    known = _by_key(connection, keys, testbed)
    new = {name: each for name, each in zip(keys, of, strict=True) if name not in known}
    if new:
        place = {"testbed": testbed, "project": database.project_of(connection)}
        rows = [
            {column: getattr(each, column) for column in COLUMNS}
            | place
            | {"key": name, "words": each.title.casefold()}
            for name, each in new.items()
        ]
        connection.execute(database.insert(connection, table).on_conflict_do_nothing(), rows)
        known |= _by_key(connection, list(new), testbed)
    return [known[name] for name in keys]


def _by_key(connection: sa.Connection, keys: Sequence[str], testbed: str | None) -> dict[str, int]:
    query = sa.select(table.c.key, table.c.id).where(
        database.among(table.c.key, set(keys)), table.c.testbed == testbed
    )
    return dict(connection.execute(query).all())


def get(connection: sa.Connection, series_id: int) -> Series | None:
    if not 0 < series_id <= LARGEST_ID:
        return None
    chosen = {"series": series_id, "project": database.project_of(connection)}
    row = connection.execute(ONE, chosen).mappings().first()
    return None if row is None else _series(row)


def where(connection: sa.Connection, query: sa.Select[Any]) -> list[Series]:
    """Those of the query's series that are the project's."""
    ours = query.where(table.c.project == database.project_of(connection))
    return [_series(row) for row in connection.execute(ours).mappings()]


def _series(row: sa.RowMapping) -> Series:
    return Series(**{name: row[name] for name in (*COLUMNS, "id", "testbed")})


def points(connection: sa.Connection, series_id: int, branch: str, limit: int) -> list[Point]:
    """The latest values from the branch's finished runs, in commit order."""
    chosen = {"series": series_id, "branch": branch, "limit": limit}
    return as_points(connection, connection.execute(VALUES, chosen).all()[::-1])


def as_points(connection: sa.Connection, rows: Sequence[Sequence[Any]]) -> list[Point]:
    """From rows of LATEST that have values."""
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
