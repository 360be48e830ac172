"""Queries for projects. Unlike other queries, these are not limited to one project."""

import sqlalchemy as sa

from speedgate.access.model import Project
from speedgate.db import Connection, database
from speedgate.db.schema import project as table

ONE = table.select().where(table.c.name == sa.bindparam("name"))
"""Built once, since most requests ask it."""


def save(connection: Connection, project: Project) -> None:
    statement = database.insert(connection, table).values(vars(project))
    connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_=vars(project)))


def get(connection: Connection, name: str) -> Project | None:
    row = connection.execute(ONE, {"name": name}).mappings().first()
    return None if row is None else Project(**row)


def every(connection: Connection) -> list[Project]:
    rows = connection.execute(table.select().order_by(table.c.name)).mappings()
    return [Project(**row) for row in rows]
