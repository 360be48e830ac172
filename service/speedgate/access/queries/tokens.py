"""Tokens, each known by the digest of its secret."""

import sqlalchemy as sa

from speedgate.access.model import Scope, Token
from speedgate.db import Connection, project_of
from speedgate.db.schema import token as table
from speedgate.model import now

EVERY = sa.select(*table.c["id", "name", "project", "scope", "created", "revoked"])
LIVE = EVERY.where(table.c.digest == sa.bindparam("digest"), table.c.revoked.is_(None))
"""Built once, since most requests ask it."""


def add(connection: Connection, name: str, scope: Scope, digest: str) -> None:
    project = project_of(connection)
    values = {"name": name, "scope": scope, "digest": digest, "created": now(), "project": project}
    connection.execute(table.insert().values(values))


def of_project(connection: Connection) -> list[Token]:
    query = EVERY.where(table.c.project == project_of(connection)).order_by(table.c.id)
    return list(map(_token, connection.execute(query).mappings()))


def live(connection: Connection, digest: str) -> Token | None:
    """The unrevoked token with this digest, in whichever project."""
    row = connection.execute(LIVE, {"digest": digest}).mappings().first()
    return None if row is None else _token(row)


def any_exist(connection: Connection) -> bool:
    return connection.scalar(sa.select(table.c.id).limit(1)) is not None


def revoke(connection: Connection, token: Token) -> None:
    connection.execute(table.update().where(table.c.id == token.id).values(revoked=token.revoked))


def _token(row: sa.RowMapping) -> Token:
    return Token(**{**row, "scope": Scope(row["scope"])})
