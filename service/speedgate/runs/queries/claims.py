"""Which worker owns each unfinished run, in any project."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from speedgate.db import Connection
from speedgate.db.schema import run as table
from speedgate.runs.queries.runs import UNDER_WAY


@dataclass(frozen=True)
class Claim:
    run: int
    project: str
    pool: str
    attempt: int
    owner: str | None
    watched: bool


def get(connection: Connection, run_id: int) -> Claim | None:
    """None once the run is over."""
    return next(iter(_where(connection, _claims().where(table.c.id == run_id))), None)


def lock(connection: Connection, run_id: int, attempt: int) -> Claim | None:
    """Lock the run for this transaction. None if it is over or has moved to another worker."""
    if connection.dialect.name == "postgresql":
        # Otherwise a machine that dies with the lock would block the run for everybody.
        connection.execute(sa.text("SET LOCAL idle_in_transaction_session_timeout = '20s'"))
    query = _claims().where(table.c.id == run_id, table.c.attempt == attempt)
    return next(iter(_where(connection, query.with_for_update(key_share=True))), None)


def in_pools(connection: Connection) -> list[Claim]:
    return _where(connection, _claims().where(table.c.pool.is_not(None)))


def _claims() -> sa.Select[Any]:
    return sa.select(*table.c["id", "project", "pool", "attempt", "owner", "watched"]).where(
        UNDER_WAY
    )


def _where(connection: Connection, query: sa.Select[Any]) -> list[Claim]:
    return [Claim(*row.values()) for row in connection.execute(query).mappings()]


def has_owner(connection: Connection, run_id: int) -> bool:
    return connection.scalar(sa.select(table.c.owner).where(table.c.id == run_id)) is not None
