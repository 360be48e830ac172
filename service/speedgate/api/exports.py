"""The export of a project."""

import itertools
import threading
from collections.abc import Generator, Iterator

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from speedgate.api.context import DatabaseIn
from speedgate.model import Overloaded
from speedgate.usecases import exports

router = APIRouter(tags=["runs"])

AT_ONCE = 2
"""Each holds a connection to the database for as long as its reader likes."""
CHUNK = 2**18
_slots = threading.BoundedSemaphore(AT_ONCE)


@router.get("/export")
def export(database: DatabaseIn) -> Response:
    """All that the project holds, except runs under way and tokens. /imports takes it back."""
    download = {"Content-Disposition": f'attachment; filename="speedgate-{database.project}.json"'}
    return _Stream(_chunks(exports.export(database)), download)


class _Stream(StreamingResponse):
    def __init__(self, chunks: Generator[str, None, None], headers: dict[str, str]) -> None:
        self._chunks = chunks
        first = next(chunks)  # Until now, a refusal can have its status.
        super().__init__(itertools.chain([first], chunks), 200, headers, "application/json")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._chunks.close()  # The reader may have left.


def _chunks(lines: Generator[str, None, None]) -> Generator[str, None, None]:
    if not _slots.acquire(blocking=False):
        raise Overloaded(f"{AT_ONCE} exports are under way: try again when one has ended")
    try:
        while chunk := "".join(_some(lines)):
            yield chunk
    finally:
        _slots.release()
        lines.close()


def _some(lines: Iterator[str]) -> Iterator[str]:
    size = 0
    while size < CHUNK and (line := next(lines, "")):
        size += len(line)
        yield line
