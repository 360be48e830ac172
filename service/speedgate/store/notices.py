"""The alerts that wait for a moment: for the webhook's next try, or for the end of a mute."""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa

from speedgate.model import now
from speedgate.store import database
from speedgate.store.schema import alert


def ready(connection: sa.Connection) -> set[str]:
    """The projects for which it is time to try the webhook."""
    return set(connection.scalars(sa.select(alert.c.project).where(alert.c.notify_at <= now())))


def unsent(connection: sa.Connection) -> dict[int, int]:
    """Those whose time has come, with how often each has been tried."""
    ours = alert.c.project == database.project_of(connection)
    query = sa.select(alert.c.id, alert.c.attempts).where(ours, alert.c.notify_at <= now())
    return dict(connection.execute(query).all())


def schedule(
    connection: sa.Connection, ids: Collection[int], moment: datetime | None, attempts: int
) -> None:
    chosen = database.among(alert.c.id, ids)
    connection.execute(alert.update().where(chosen).values(notify_at=moment, attempts=attempts))


def expired_mutes(connection: sa.Connection) -> list[tuple[str, int]]:
    """Each one's project and id."""
    query = sa.select(alert.c.project, alert.c.id).where(alert.c.muted_until <= now())
    return [(project, alert_id) for project, alert_id in connection.execute(query)]
