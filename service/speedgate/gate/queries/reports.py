"""Stored gate reports, each with the policy that produced it."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from speedgate.db import Connection
from speedgate.db.schema import report as table
from speedgate.model import now


def add(
    connection: Connection,
    run_id: int,
    document: dict[str, Any],
    created: datetime | None = None,
) -> int:
    statement = table.insert().values(run_id=run_id, created=created or now(), document=document)
    return int(connection.execute(statement.returning(table.c.id)).scalar_one())


def holds(connection: Connection, run_id: int, created: datetime) -> bool:
    query = sa.select(table.c.id).filter_by(run_id=run_id, created=created)
    return connection.scalar(query.limit(1)) is not None


def of_run(connection: Connection, run_id: int, limit: int) -> list[dict[str, Any]]:
    """Latest first."""
    query = sa.select(table.c.id, table.c.document).where(table.c.run_id == run_id)
    rows = connection.execute(query.order_by(table.c.id.desc()).limit(limit))
    return [document | {"id": report_id} for report_id, document in rows]
