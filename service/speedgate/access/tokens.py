"""Create and revoke tokens, and find out whose token a request carries."""

import hashlib
import secrets
from dataclasses import dataclass, replace

from speedgate.access.model import PROJECT_NAME, Project, Scope, Token
from speedgate.access.queries import projects, tokens
from speedgate.db import Connection, Database
from speedgate.model import Conflict, NotFound, now
from speedgate.operation import operation

SHARED_ID = 0


@dataclass(frozen=True)
class Visit:
    """The project that a request is addressed to, and the token that it carries."""

    project: Project | None
    """None if there is no such project."""
    token: Token | None
    """None if the request has no valid token. The token may belong to another project."""


@operation("POST", "/tokens")
def create_token(database: Database, name: str, scope: Scope) -> Token:
    secret = f"sg_{secrets.token_urlsafe(32)}"
    with database.write() as connection:
        tokens.add(connection, name, scope, _digest(secret))
        created = tokens.live(connection, _digest(secret))
    assert created is not None
    return replace(created, secret=secret)


@operation("GET", "/tokens")
def list_tokens(database: Database) -> list[Token]:
    """All the project's tokens, including revoked ones, without their secrets."""
    with database.read() as connection:
        return tokens.of_project(connection)


def any_tokens(database: Database) -> bool:
    with database.read() as connection:
        return tokens.any_exist(connection)


@operation("DELETE", "/tokens/{id}")
def revoke_token(database: Database, which: str) -> Token:
    """Revoke a token at once, by its id or its name."""
    with database.write() as connection:
        known = tokens.of_project(connection)
        chosen = [each for each in known if str(each.id) == which]
        chosen = chosen or [each for each in known if each.name == which and not each.revoked]
        if not chosen:
            where = f"the project {database.project}"
            raise NotFound(f"{where} has no such token: `speedgate token list` gives their ids")
        if len(chosen) > 1:
            ids = ", ".join(str(each.id) for each in chosen)
            raise Conflict(f"several tokens have that name: give one of the ids {ids}")
        token = replace(chosen[0], revoked=chosen[0].revoked or now())
        tokens.revoke(connection, token)
    return token


def visit(database: Database, secret: str, shared: str | None) -> Visit:
    """Identify a caller. `shared` is SPEEDGATE_TOKEN, which is an admin in every project."""
    with database.glance() as connection:
        named = PROJECT_NAME.fullmatch(database.project)
        project = projects.get(connection, database.project) if named else None
        return Visit(project, _holder(connection, database.project, secret, shared))


def _holder(connection: Connection, project: str, secret: str, shared: str | None) -> Token | None:
    if shared and secrets.compare_digest(_digest(secret), _digest(shared)):
        return Token(id=SHARED_ID, name="shared", project=project, scope=Scope.ADMIN, created=now())
    return tokens.live(connection, _digest(secret)) if secret else None


def _digest(secret: str) -> str:
    """A secret is 256 random bits, so it needs neither salt nor a slow hash."""
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()
