"""Forms that are posted to a page."""

import secrets
from http import HTTPStatus
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import Depends, Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import QueryParams

from speedgate.model import Overloaded, Refused, Unavailable
from speedgate_web.errors import STATUSES

MAX_BYTES = 2**16


async def _form(request: Request) -> QueryParams:
    body = await request.body()
    if len(body) > MAX_BYTES:
        raise Refused(f"a form may hold {MAX_BYTES >> 10} KiB: shorten what you typed")
    return QueryParams(parse_qsl(body.decode(errors="replace")))


FormIn = Annotated[QueryParams, Depends(_form)]
"""The fields that are not blank."""


def new_key() -> str:
    """For a hidden field, by which a form that is sent twice is known to be the same one."""
    return secrets.token_urlsafe(12)


def lead_to(address: str) -> Response:
    """Answers a form, so that reloading the next page does not send it again."""
    return RedirectResponse(address, HTTPStatus.SEE_OTHER)


def form_status(error: Exception | None) -> HTTPStatus:
    """Of a page that shows a form, again if it was refused."""
    if isinstance(error, Overloaded | Unavailable):
        return STATUSES[type(error)]
    return HTTPStatus.UNPROCESSABLE_ENTITY if error else HTTPStatus.OK
