"""What endpoints are given."""

from typing import Annotated

from fastapi import Depends, Header, Request

from speedgate.formats.requests import check_key
from speedgate.jobs import Queue
from speedgate.store import Database


async def _database(request: Request) -> Database:
    database: Database = request.state.database
    return database


async def _queue(request: Request) -> Queue:
    queue: Queue = request.app.state.queue
    return queue


async def _body(request: Request) -> bytes:
    return await request.body()


async def _key(
    idempotency_key: Annotated[
        str | None, Header(description="The same request with the same key queues nothing more")
    ] = None,
) -> str | None:
    return check_key(idempotency_key)


KeyIn = Annotated[str | None, Depends(_key)]
DatabaseIn = Annotated[Database, Depends(_database)]
QueueIn = Annotated[Queue, Depends(_queue)]
BodyIn = Annotated[bytes, Depends(_body)]
