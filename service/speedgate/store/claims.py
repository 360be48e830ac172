"""Which worker has a run under way, in whichever project."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from speedgate.store.runs import UNDER_WAY
from speedgate.store.schema import run as table


@dataclass(frozen=True)
class Claim:
    run: int
    project: str
    pool: str
    attempt: int
    owner: str | None


def get(connection: sa.Connection, run_id: int) -> Claim | None:
    """None once the run is over."""
    return next(iter(_where(connection, _claims().where(table.c.id == run_id))), None)


def lock(connection: sa.Connection, run_id: int, attempt: int) -> Claim | None:
    """Keep the run as it is until the transaction ends; None if it is over or has changed hands."""
    if connection.dialect.name == "postgresql":
        # A machine that dies while it holds the lock would otherwise keep everybody from the run.
        connection.execute(sa.text("SET LOCAL idle_in_transaction_session_timeout = '20s'"))
    query = _claims().where(table.c.id == run_id, table.c.attempt == attempt)
    return next(iter(_where(connection, query.with_for_update(key_share=True))), None)


def in_pools(connection: sa.Connection) -> list[Claim]:
    return _where(connection, _claims().where(table.c.pool.is_not(None)))


def _claims() -> sa.Select[Any]:
    return sa.select(*table.c["id", "project", "pool", "attempt", "owner"]).where(UNDER_WAY)


def _where(connection: sa.Connection, query: sa.Select[Any]) -> list[Claim]:
    return [Claim(*row.values()) for row in connection.execute(query).mappings()]
