"""Walk through all that a project holds, and put its pins and first levels back."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from speedgate.model import Quantity
from speedgate.store import database, runs
from speedgate.store.schema import acceptance, alert, due, origin, pin, report, result, run, series
from speedgate.store.series import COLUMNS as QUANTITY

BATCH = 1_000

Reference = tuple[str | None, str, Quantity, tuple[int, ...]]
"""A branch (None for a pin), a testbed, a series on it, and the runs to measure its drift from."""


def run_ids(connection: sa.Connection) -> Iterator[int]:
    """Of the runs that are over. Like the other ids, they rise."""
    return _ids(connection, run, ~runs.UNDER_WAY)


def acceptance_ids(connection: sa.Connection) -> Iterator[int]:
    return _ids(connection, acceptance)


def alert_ids(connection: sa.Connection) -> Iterator[int]:
    return _ids(connection, alert)


def reports(connection: sa.Connection) -> Iterator[tuple[datetime, dict[str, Any]]]:
    ours = sa.select(report.c.id).join(run).where(_ours(connection, run), ~runs.UNDER_WAY)
    for (report_id,) in _rows(connection, ours.order_by(report.c.id)):
        one = sa.select(*report.c["created", "document"]).where(report.c.id == report_id)
        created, document = connection.execute(one).one()
        yield created, document


def pins(connection: sa.Connection) -> Iterator[Reference]:
    """In an order that does not depend on the series' ids."""
    query = sa.select(series, pin.c.run_id).join(pin).where(_ours(connection, series))
    rows = _rows(connection, query.order_by(series.c.testbed, series.c.key, pin.c.run_id))
    for _, group in itertools.groupby(rows, key=lambda row: row.id):
        own = list(group)
        yield None, own[0].testbed, _quantity(own[0]), tuple(row.run_id for row in own)


def origins(connection: sa.Connection) -> Iterator[Reference]:
    query = sa.select(series, *origin.c["branch", "runs"]).join(origin)
    query = query.where(_ours(connection, series))
    for row in _rows(connection, query.order_by(origin.c.branch, series.c.testbed, series.c.key)):
        yield row.branch, row.testbed, _quantity(row), tuple(row.runs)


def due_runs(connection: sa.Connection) -> Iterator[tuple[str, int]]:
    """By branch, then id."""
    columns = due.c["branch", "run_id"]
    query = sa.select(*columns).where(_ours(connection, due)).distinct().order_by(*columns)
    return ((branch, run_id) for branch, run_id in _rows(connection, query))


def add_pins(connection: sa.Connection, new: Mapping[int, Collection[int]]) -> None:
    """`new` has the runs of series that have no pin yet."""
    rows = [{"series_id": owner, "run_id": each} for owner in new for each in set(new[owner])]
    if rows:
        connection.execute(pin.insert(), rows)


def watched(connection: sa.Connection, ids: Collection[int]) -> set[int]:
    """Those of these runs that hold a series which has been examined on their branch."""
    known = sa.and_(origin.c.series_id == result.c.series_id, origin.c.branch == result.c.branch)
    query = sa.select(result.c.run_id).join(origin, known).distinct()
    return set(connection.scalars(query.where(database.among(result.c.run_id, ids))))


def _ours(connection: sa.Connection, table: sa.Table) -> sa.ColumnElement[bool]:
    return table.c.project == database.project_of(connection)


def _ids(
    connection: sa.Connection, table: sa.Table, *chosen: sa.ColumnElement[bool]
) -> Iterator[int]:
    query = sa.select(table.c.id).where(_ours(connection, table), *chosen).order_by(table.c.id)
    return (row.id for row in _rows(connection, query))


def _rows(connection: sa.Connection, query: sa.Select[Any]) -> Iterator[Any]:
    with connection.execute(query.execution_options(yield_per=BATCH)) as rows:
        yield from rows


def _quantity(row: Any) -> Quantity:
    return Quantity(**{name: getattr(row, name) for name in QUANTITY})
