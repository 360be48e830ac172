"""Queries that read a whole project for an export, and that restore its pins."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from speedgate.db import Connection, project_of
from speedgate.db.schema import due, origin, pin, report, run, series
from speedgate.model import Quantity
from speedgate.runs.queries import runs
from speedgate.runs.queries.series import COLUMNS as QUANTITY

BATCH = 1_000

Reference = tuple[str | None, str, Quantity, tuple[int, ...]]
"""A branch (None for a pin), a testbed, a series on it, and the runs to measure its drift from."""


def run_ids(connection: Connection) -> Iterator[int]:
    """The ids of the runs that are over, in ascending order."""
    return ids(connection, run, ~runs.UNDER_WAY)


def reports(connection: Connection) -> Iterator[tuple[datetime, dict[str, Any]]]:
    ours = sa.select(report.c.id).join(run).where(_ours(connection, run), ~runs.UNDER_WAY)
    for (report_id,) in _rows(connection, ours.order_by(report.c.id)):
        one = sa.select(*report.c["created", "document"]).where(report.c.id == report_id)
        created, document = connection.execute(one).one()
        yield created, document


def pins(connection: Connection) -> Iterator[Reference]:
    """In an order that does not depend on the series' ids."""
    query = sa.select(series, pin.c.run_id).join(pin).where(_ours(connection, series))
    rows = _rows(connection, query.order_by(series.c.testbed, series.c.key, pin.c.run_id))
    for _, group in itertools.groupby(rows, key=lambda row: row.id):
        own = list(group)
        yield None, own[0].testbed, _quantity(own[0]), tuple(row.run_id for row in own)


def origins(connection: Connection) -> Iterator[Reference]:
    query = sa.select(series, *origin.c["branch", "runs"]).join(origin)
    query = query.where(_ours(connection, series))
    for row in _rows(connection, query.order_by(origin.c.branch, series.c.testbed, series.c.key)):
        yield row.branch, row.testbed, _quantity(row), tuple(row.runs)


def due_runs(connection: Connection) -> Iterator[tuple[str, int]]:
    """By branch, then id."""
    columns = due.c["branch", "run_id"]
    query = sa.select(*columns).where(_ours(connection, due)).distinct().order_by(*columns)
    return ((branch, run_id) for branch, run_id in _rows(connection, query))


def add_pins(connection: Connection, new: Mapping[int, Collection[int]]) -> None:
    """Add pins. `new` maps each series, which must have no pin yet, to its runs."""
    rows = [{"series_id": owner, "run_id": each} for owner in new for each in set(new[owner])]
    if rows:
        connection.execute(pin.insert(), rows)


def _ours(connection: Connection, table: sa.Table) -> sa.ColumnElement[bool]:
    return table.c.project == project_of(connection)


def ids(connection: Connection, table: sa.Table, *chosen: sa.ColumnElement[bool]) -> Iterator[int]:
    query = sa.select(table.c.id).where(_ours(connection, table), *chosen).order_by(table.c.id)
    return (row.id for row in _rows(connection, query))


def _rows(connection: Connection, query: sa.Select[Any]) -> Iterator[Any]:
    with connection.execute(query.execution_options(yield_per=BATCH)) as rows:
        yield from rows


def _quantity(row: Any) -> Quantity:
    return Quantity(**{name: getattr(row, name) for name in QUANTITY})
