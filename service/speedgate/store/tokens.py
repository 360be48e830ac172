"""Tokens, each known by the digest of its secret."""

import sqlalchemy as sa

from speedgate.model import Scope, Token, now
from speedgate.store import database
from speedgate.store.schema import token as table


def add(connection: sa.Connection, name: str, scope: Scope, digest: str) -> None:
    project = database.project_of(connection)
    values = {"name": name, "scope": scope, "digest": digest, "created": now(), "project": project}
    connection.execute(table.insert().values(values))


def of_project(connection: sa.Connection) -> list[Token]:
    return _where(connection, table.c.project == database.project_of(connection))


def live(connection: sa.Connection, digest: str) -> Token | None:
    """Of any project."""
    found = _where(connection, sa.and_(table.c.digest == digest, table.c.revoked.is_(None)))
    return found[0] if found else None


def any_exist(connection: sa.Connection) -> bool:
    return connection.scalar(sa.select(table.c.id).limit(1)) is not None


def revoke(connection: sa.Connection, token: Token) -> None:
    connection.execute(table.update().where(table.c.id == token.id).values(revoked=token.revoked))


def _where(connection: sa.Connection, chosen: sa.ColumnElement[bool]) -> list[Token]:
    query = sa.select(*table.c["id", "name", "project", "scope", "created", "revoked"])
    rows = connection.execute(query.where(chosen).order_by(table.c.id)).mappings()
    return [Token(**{**row, "scope": Scope(row["scope"])}) for row in rows]
