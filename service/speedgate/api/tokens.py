"""A project's tokens. All of this needs an admin's."""

from fastapi import APIRouter, Response

from speedgate.api.context import DatabaseIn
from speedgate.formats.tokens import NewToken
from speedgate.model import Token
from speedgate.usecases import tokens

router = APIRouter(tags=["tokens"])


@router.get("/tokens")
def list_tokens(database: DatabaseIn) -> list[Token]:
    """Revoked ones too, and no secrets."""
    return tokens.list_tokens(database)


@router.post("/tokens", status_code=201)
def create_token(body: NewToken, database: DatabaseIn, response: Response) -> Token:
    """Only this answer ever holds its secret."""
    response.headers["Cache-Control"] = "no-store"
    return tokens.create_token(database, body.name, body.scope)


@router.delete("/tokens/{id}")
def revoke_token(id: str, database: DatabaseIn) -> Token:
    """It stops working at once. Its name will do for its id."""
    return tokens.revoke_token(database, id)
