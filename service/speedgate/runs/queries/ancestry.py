"""The ancestors of each run's commit."""

from collections.abc import Mapping

import sqlalchemy as sa

from speedgate.db import Connection, bulk, database
from speedgate.db.schema import ancestry as table
from speedgate.model import Ancestry


def save(connection: Connection, by_run: Mapping[int, Ancestry | None]) -> None:
    """A run whose ancestry is None keeps the one that it has."""
    rows = [{"run_id": run_id, **vars(each)} for run_id, each in by_run.items() if each]
    if rows:
        ids = [row["run_id"] for row in rows]
        connection.execute(table.delete().where(database.among(table.c.run_id, ids)))
        bulk.insert(connection, table, rows)


def of_run(connection: Connection, run_id: int) -> Ancestry | None:
    row = connection.execute(sa.select(table).filter_by(run_id=run_id)).first()
    return Ancestry(commits=tuple(row.commits), since=row.since) if row else None
