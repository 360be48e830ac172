"""What endpoints are given."""

from typing import Annotated

from fastapi import Depends, Request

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


DatabaseIn = Annotated[Database, Depends(_database)]
QueueIn = Annotated[Queue, Depends(_queue)]
BodyIn = Annotated[bytes, Depends(_body)]
