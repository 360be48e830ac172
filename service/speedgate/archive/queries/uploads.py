"""The parts of uploads that have yet to be joined."""

from datetime import datetime

import sqlalchemy as sa

from speedgate.db import Connection, database, project_of
from speedgate.db.schema import upload_part as table
from speedgate.model import now


def save(connection: Connection, name: str, number: int, data: bytes) -> None:
    """A part that is sent again replaces the earlier one."""
    place = {"project": project_of(connection), "name": name, "number": number}
    content = {"created": now(), "data": data}
    statement = database.insert(connection, table).values(place | content)
    connection.execute(statement.on_conflict_do_update(index_elements=list(place), set_=content))


def parts(connection: Connection, name: str) -> dict[int, bytes]:
    query = sa.select(table.c.number, table.c.data)
    return dict(
        connection.execute(query.filter_by(project=project_of(connection), name=name)).all()
    )


def remove(connection: Connection, name: str) -> None:
    connection.execute(table.delete().filter_by(project=project_of(connection), name=name))


def remove_older(connection: Connection, moment: datetime) -> None:
    """In every project."""
    connection.execute(table.delete().where(table.c.created < moment))
