"""What the routes share: their dependencies, and common kinds of response."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast

from fastapi import APIRouter, Body, Depends, Header, Path, Query, Request, Response

from speedgate.db import Database
from speedgate.jobs import Queue
from speedgate.operation import Operation
from speedgate.render.markdown import markdown
from speedgate.render.spreadsheet import spreadsheet
from speedgate.render.tables import Document, Table
from speedgate.runs.schemas import check_key

F = TypeVar("F", bound=Callable[..., Any])


async def _database(request: Request) -> Database:
    return cast(Database, request.state.database)


async def _queue(request: Request) -> Queue:
    return cast(Queue, request.app.state.queue)


async def _body(request: Request) -> bytes:
    return await request.body()


async def _key(
    idempotency_key: Annotated[
        str | None, Header(description="The same request with the same key queues nothing more")
    ] = None,
) -> str | None:
    return check_key(idempotency_key)


async def _address(request: Request) -> str:
    """Where people reach the request's project, without a slash at the end."""
    origin = request.app.state.settings.origin(f"{request.url.scheme}://{request.url.netloc}")
    return f"{origin}{request.scope['root_path']}"


AddressIn = Annotated[str, Depends(_address)]
KeyIn = Annotated[str | None, Depends(_key)]
DatabaseIn = Annotated[Database, Depends(_database)]
QueueIn = Annotated[Queue, Depends(_queue)]
BodyIn = Annotated[bytes, Depends(_body)]


def as_markdown(document: Document) -> Response:
    return Response(markdown(document), media_type="text/markdown")


def as_csv(table: Table, name: str) -> Response:
    """A CSV download. `name` goes into a header, so it must not hold a user's text."""
    download = {"Content-Disposition": f'attachment; filename="speedgate-{name}.csv"'}
    return Response(spreadsheet(table), media_type="text/csv", headers=download)


def link_next(response: Response, request: Request, **changes: object) -> None:
    """The next page is this request with some parameters changed."""
    response.headers["Link"] = f'<{request.url.include_query_params(**changes)}>; rel="next"'


def expose(router: APIRouter, served: Operation[Any, Any]) -> None:
    """Serve an operation as it is. Its name and its docstring go into the API's description."""
    signature = inspect.signature(served.function, eval_str=True)
    database, *others = signature.parameters.values()
    parameters = [database.replace(annotation=DatabaseIn)]
    for index, each in enumerate(others):
        if index == 0 and "{id}" in served.path:
            each = each.replace(annotation=Annotated[each.annotation, Path(alias="id")])
        elif served.method != "POST":
            each = each.replace(annotation=Annotated[each.annotation, Query()])
        elif not hasattr(each.annotation, "model_fields"):
            each = each.replace(annotation=Annotated[each.annotation, Body(embed=True)])
        parameters.append(each)

    @functools.wraps(served.function)
    def endpoint(database: Database, **given: Any) -> Any:
        return served(database, **given)

    endpoint.__dict__["__signature__"] = signature.replace(parameters=parameters)
    route(router, served)(endpoint)


def route(router: APIRouter, served: Operation[Any, Any], **options: Any) -> Callable[[F], F]:
    """Decorate an operation's own endpoint, for when it needs headers or other formats."""
    return router.api_route(served.path, methods=[served.method], **options)
