"""A project's tokens. These routes need an admin's token."""

from fastapi import APIRouter, Response

from speedgate.access import tokens
from speedgate.access.model import Token
from speedgate.access.schemas import NewToken
from speedgate.api.routing import DatabaseIn, expose, route

router = APIRouter(tags=["tokens"])
expose(router, tokens.list_tokens)
expose(router, tokens.revoke_token)


@route(router, tokens.create_token, status_code=201)
def create_token(body: NewToken, database: DatabaseIn, response: Response) -> Token:
    """Create a token. Its secret appears only in this answer."""
    response.headers["Cache-Control"] = "no-store"
    return tokens.create_token(database, body.name, body.scope)
