"""Old raw samples, of every project."""

from datetime import datetime

import sqlalchemy as sa

from speedgate.store import database
from speedgate.store.schema import result, sample


def older(
    connection: sa.Connection, than: datetime, after: int, limit: int
) -> tuple[list[int], int | None]:
    """The old ones among the next results that have samples; and where to go on, if anywhere."""
    ids = sa.select(sample.c.result_id).where(sample.c.result_id > after).distinct()
    batch = ids.order_by(sample.c.result_id).limit(limit).scalar_subquery()
    rows = connection.execute(
        sa.select(*result.c["id", "date"]).where(result.c.id.in_(batch))
    ).all()
    return [key for key, date in rows if date < than], max((key for key, _ in rows), default=None)


def delete(connection: sa.Connection, result_ids: list[int]) -> None:
    connection.execute(sample.delete().where(database.among(sample.c.result_id, result_ids)))
