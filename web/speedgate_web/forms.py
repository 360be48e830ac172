"""Forms that are posted to a page."""

import secrets
from http import HTTPStatus
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import QueryParams

from speedgate.model import Overloaded, Refused, Unavailable

MAX_BYTES = 2**16


async def _form(request: Request) -> QueryParams:
    body = await request.body()
    if len(body) > MAX_BYTES:
        raise Refused(f"a form may hold {MAX_BYTES >> 10} KiB: shorten what you typed")
    return QueryParams(parse_qsl(body.decode(errors="replace")))


FormIn = Annotated[QueryParams, Depends(_form)]
"""The fields that are not blank."""


def new_key() -> str:
    """An idempotency key for a hidden field, so that a form sent twice is handled once."""
    return secrets.token_urlsafe(12)


def lead_to(address: str) -> Response:
    """Redirect after a form, so that reloading the next page does not send the form again."""
    return RedirectResponse(address, HTTPStatus.SEE_OTHER)


def form_status(error: Exception | None) -> HTTPStatus:
    """The status of a page that shows a form, possibly with the error that refused it."""
    if isinstance(error, Overloaded | Unavailable) and error.status:
        return HTTPStatus(error.status)
    return HTTPStatus.UNPROCESSABLE_ENTITY if error else HTTPStatus.OK
