"""What each worker serves, and when it was last heard from."""

from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta

from speedgate.db import Connection, database
from speedgate.db.schema import worker as table
from speedgate.model import Request, now

HEARTBEAT = timedelta(seconds=5)


@dataclass(frozen=True)
class WorkerRecord:
    id: str
    pool: str
    suites: dict[str, str]
    """The suites that it can measure, with their descriptions."""
    repositories: list[str]
    seen: datetime | None
    """None once the worker has shut down cleanly."""
    pythons: list[str] = field(default_factory=list)
    """The names of its other interpreters."""

    @property
    def alive(self) -> bool:
        return self.seen is not None and now() - self.seen < 4 * HEARTBEAT

    def serves(self, request: Request) -> bool:
        # A repository's suites are unknown until it has been fetched.
        if request.repository is not None:
            offered = request.repository in self.repositories
        else:
            offered = set(request.suites) <= self.suites.keys()
        pythons = {request.python, request.base_python} <= {None, *self.pythons}
        return offered and pythons and request.pool == self.pool


def save(connection: Connection, worker: WorkerRecord) -> None:
    values = asdict(worker)
    statement = database.insert(connection, table).values(values)
    connection.execute(statement.on_conflict_do_update(index_elements=["id"], set_=values))


def every(connection: Connection) -> list[WorkerRecord]:
    return [WorkerRecord(*row) for row in connection.execute(table.select().order_by(table.c.id))]
