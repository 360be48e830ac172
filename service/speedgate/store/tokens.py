"""Tokens, each known by the digest of its secret."""

import sqlalchemy as sa

from speedgate.model import Scope, Token, now
from speedgate.store import database
from speedgate.store.schema import token as table

EVERY = sa.select(*table.c["id", "name", "project", "scope", "created", "revoked"])
LIVE = EVERY.where(table.c.digest == sa.bindparam("digest"), table.c.revoked.is_(None))
"""Built once, since most requests ask it."""


def add(connection: sa.Connection, name: str, scope: Scope, digest: str) -> None:
    project = database.project_of(connection)
    values = {"name": name, "scope": scope, "digest": digest, "created": now(), "project": project}
    connection.execute(table.insert().values(values))


def of_project(connection: sa.Connection) -> list[Token]:
    query = EVERY.where(table.c.project == database.project_of(connection)).order_by(table.c.id)
    return list(map(_token, connection.execute(query).mappings()))


def live(connection: sa.Connection, digest: str) -> Token | None:
    """Of any project."""
    row = connection.execute(LIVE, {"digest": digest}).mappings().first()
    return None if row is None else _token(row)


def any_exist(connection: sa.Connection) -> bool:
    return connection.scalar(sa.select(table.c.id).limit(1)) is not None


def revoke(connection: sa.Connection, token: Token) -> None:
    connection.execute(table.update().where(table.c.id == token.id).values(revoked=token.revoked))


def _token(row: sa.RowMapping) -> Token:
    return Token(**{**row, "scope": Scope(row["scope"])})
