"""What every page's module starts from."""

import contextlib
from collections.abc import Callable, Coroutine
from http import HTTPStatus
from typing import Annotated, Any, cast
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from speedgate.db import Database
from speedgate.jobs import Queue
from speedgate.model import Refused
from speedgate_web import links
from speedgate_web.errors import described, error_page

MOST_TRIES = 8

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


class PageRoute(APIRoute):
    """A route that answers errors with a page, where the API would answer with JSON."""

    def get_route_handler(self) -> Handler:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            links.enter(request)
            try:
                return await handler(request)
            except (Refused, RequestValidationError) as error:
                return await _without_culprit(handler, request, error) or error_page(request, error)

        return handle


async def _without_culprit(
    handler: Handler, request: Request, error: Refused | RequestValidationError
) -> Response | None:
    """The page without the parameter that it refused, so that its form can be corrected."""
    status, message, fields = described(error)
    if request.method != "GET" or status not in (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND):
        return None
    given = request.query_params.multi_items()
    names = list(dict.fromkeys(name for name, value in reversed(given) if value))[:MOST_TRIES]
    named = [set(fields)] * bool(set(fields) & set(names))
    for dropped in (*named, *({name} for name in names)):
        query = urlencode([(name, value) for name, value in given if name not in dropped])
        retried = Request({**request.scope, "query_string": query.encode()}, request.receive)
        typed = ", ".join(f"{name} = {value[:80]}" for name, value in given if name in dropped)
        links.enter(retried, f"{message.rstrip('.')}. This page leaves out {typed}.")
        with contextlib.suppress(Refused, RequestValidationError):
            response = await handler(retried)
            response.status_code = status
            return response
    links.enter(request)
    return None


def page_router() -> APIRouter:
    return APIRouter(route_class=PageRoute)


async def _database(request: Request) -> Database:
    return cast(Database, request.state.database)


async def _queue(request: Request) -> Queue:
    return cast(Queue, request.app.state.queue)


DatabaseIn = Annotated[Database, Depends(_database)]
QueueIn = Annotated[Queue, Depends(_queue)]
PathId = Annotated[int, Path(ge=0)]
