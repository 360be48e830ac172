"""What every page's module starts from."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, cast

from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute

from speedgate.db import Database
from speedgate.jobs import Queue
from speedgate.model import Refused
from speedgate_web import links
from speedgate_web.errors import error_page


class PageRoute(APIRoute):
    """A route that answers errors with a page, where the API would answer with JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            links.enter(request)
            try:
                return await handler(request)
            except (Refused, RequestValidationError) as error:
                return error_page(request, error)

        return handle


def page_router() -> APIRouter:
    return APIRouter(route_class=PageRoute)


async def _database(request: Request) -> Database:
    return cast(Database, request.state.database)


async def _queue(request: Request) -> Queue:
    return cast(Queue, request.app.state.queue)


DatabaseIn = Annotated[Database, Depends(_database)]
QueueIn = Annotated[Queue, Depends(_queue)]
PathId = Annotated[int, Path(ge=0)]
