"""What each worker serves, and when it was last heard from."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from speedgate.model import Request, now
from speedgate.store import database
from speedgate.store.schema import worker as table

HEARTBEAT = timedelta(seconds=5)


@dataclass(frozen=True)
class Worker:
    id: str
    pool: str
    suites: dict[str, str]
    """The users' suites that it registered, with their descriptions."""
    repositories: list[str]
    seen: datetime | None
    """None once it has said goodbye."""

    @property
    def alive(self) -> bool:
        return self.seen is not None and now() - self.seen < 4 * HEARTBEAT

    def serves(self, request: Request, builtin: Collection[str]) -> bool:
        if request.repository is not None:  # Its suites are known only once it has been fetched.
            offered = request.repository in self.repositories
        else:
            offered = set(request.suites) <= {*builtin, *self.suites}
        return offered and request.pool == self.pool


def save(connection: sa.Connection, worker: Worker) -> None:
    values = asdict(worker)
    statement = database.insert(connection, table).values(values)
    connection.execute(statement.on_conflict_do_update(index_elements=["id"], set_=values))


def every(connection: sa.Connection) -> list[Worker]:
    return [Worker(*row) for row in connection.execute(table.select().order_by(table.c.id))]
