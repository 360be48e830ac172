"""The outlines of large runs, stored so that a page need not read all their results."""

from collections.abc import Mapping

import sqlalchemy as sa

from speedgate.db import Connection, bulk
from speedgate.db.schema import outline as table
from speedgate.model import Result
from speedgate.runs.outline import Outline, notable
from speedgate.runs.serialization import from_json, to_json

LARGE = 2_000
"""A run of more results than this has its outline stored."""


def add(connection: Connection, by_run: Mapping[int, Mapping[int, Result]]) -> None:
    """`by_run` has each run's results by their series' ids."""
    rows = []
    for run_id, own in by_run.items():
        if len(own) > LARGE:
            every = list(own.values())
            chosen = set(map(id, notable(every)))
            series = [owner for owner, each in own.items() if id(each) in chosen]
            rows.append(
                {"run_id": run_id, "document": to_json(Outline.of(every)), "notable": series}
            )
    bulk.insert(connection, table, rows)


def get(connection: Connection, run_id: int) -> tuple[Outline, list[int]] | None:
    """The run's outline and the series of its notable results, if they are stored."""
    query = sa.select(table.c.document, table.c.notable).where(table.c.run_id == run_id)
    row = connection.execute(query).first()
    return (from_json(Outline, row.document), row.notable) if row else None
