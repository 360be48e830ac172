"""Queries for what is scheduled: the webhook's next try, and the end of a mute."""

from collections.abc import Collection
from datetime import datetime

import sqlalchemy as sa

from speedgate.db import Connection, database, project_of
from speedgate.db.schema import alert
from speedgate.model import now


def ready(connection: Connection) -> set[str]:
    """The projects for which it is time to try the webhook."""
    return set(connection.scalars(sa.select(alert.c.project).where(alert.c.notify_at <= now())))


def unsent(connection: Connection) -> dict[int, int]:
    """The alerts to send now, each with the number of earlier tries."""
    ours = alert.c.project == project_of(connection)
    query = sa.select(alert.c.id, alert.c.attempts).where(ours, alert.c.notify_at <= now())
    return dict(connection.execute(query).all())


def schedule(
    connection: Connection, ids: Collection[int], moment: datetime | None, attempts: int
) -> None:
    chosen = database.among(alert.c.id, ids)
    connection.execute(alert.update().where(chosen).values(notify_at=moment, attempts=attempts))


def expired_mutes(connection: Connection) -> list[tuple[str, int]]:
    """The project and id of each alert whose mute has run out."""
    query = sa.select(alert.c.project, alert.c.id).where(alert.c.muted_until <= now())
    return [(project, alert_id) for project, alert_id in connection.execute(query)]


def send_now(connection: Connection, alert_id: int, *, again: bool) -> None:
    """End an alert's wait. One that was already sent is sent `again`, or else left."""
    chosen = alert.c.id == alert_id, sa.true() if again else alert.c.notify_at.is_not(None)
    connection.execute(alert.update().where(*chosen).values(notify_at=now(), attempts=0))
