"""The projects. Unlike other queries, these see them all."""

import sqlalchemy as sa

from speedgate.model import Project
from speedgate.store import database
from speedgate.store.schema import project as table

ONE = table.select().where(table.c.name == sa.bindparam("name"))
"""Built once, since most requests ask it."""


def save(connection: sa.Connection, project: Project) -> None:
    statement = database.insert(connection, table).values(vars(project))
    connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_=vars(project)))


def get(connection: sa.Connection, name: str) -> Project | None:
    row = connection.execute(ONE, {"name": name}).mappings().first()
    return None if row is None else Project(**row)


def every(connection: sa.Connection) -> list[Project]:
    rows = connection.execute(table.select().order_by(table.c.name)).mappings()
    return [Project(**row) for row in rows]
