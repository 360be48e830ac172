"""The export of a project."""

import contextlib
import os
import tempfile
import threading
from collections.abc import AsyncIterator, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

import anyio
from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from starlette import types
from starlette.requests import ClientDisconnect

from speedgate.api.routing import DatabaseIn
from speedgate.archive.export import export as export_lines
from speedgate.db import Database
from speedgate.model import Overloaded

router = APIRouter(tags=["runs"])

AT_ONCE = 2
"""How many exports may be reading the database."""
DOWNLOADS = 8
"""How many may have a temporary file."""
STALL_SECONDS = 60
"""A client that takes nothing for this long is dropped."""
CHUNK = 2**18
POLL_SECONDS = 0.02
_readers = threading.BoundedSemaphore(AT_ONCE)
_downloads = threading.BoundedSemaphore(DOWNLOADS)


@router.get("/export")
def export(database: DatabaseIn) -> Response:
    """All that the project holds, except runs under way and tokens. /imports takes it back."""
    download = {"Content-Disposition": f'attachment; filename="speedgate-{database.project}.json"'}
    with contextlib.ExitStack() as held:
        held.enter_context(_slot(_downloads, f"{DOWNLOADS} downloads"))
        return _Download(_lines(database), download, held)


def _lines(database: Database) -> Generator[str, None, None]:
    with _slot(_readers, f"{AT_ONCE} exports"):
        yield from export_lines(database)


@contextlib.contextmanager
def _slot(slots: threading.BoundedSemaphore, all_of_them: str) -> Iterator[None]:
    if not slots.acquire(blocking=False):
        raise Overloaded(f"{all_of_them} are under way: try again when one has ended")
    try:
        yield
    finally:
        slots.release()


class _Download(StreamingResponse):
    """A thread writes the lines to a temporary file, and the client reads behind it.

    So a slow client holds no snapshot of the database, and keeps nobody else from exporting.
    """

    def __init__(
        self, lines: Generator[str, None, None], headers: dict[str, str], held: contextlib.ExitStack
    ) -> None:
        """It takes over what is `held`, and lets go of that when the download ends."""
        first = next(lines)  # Before the headers go out, so that an error gets its status.
        self._file = held.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._held = held.pop_all()
        self._wanted = True
        thread = ThreadPoolExecutor(1)
        self._writing = thread.submit(self._write, first, lines)
        thread.shutdown(wait=False)
        super().__init__(self._chunks(), 200, headers, "application/json")

    def _write(self, line: str, lines: Generator[str, None, None]) -> None:
        with contextlib.closing(lines):
            while line and self._wanted:
                self._file.write(line.encode())
                self._file.flush()
                line = next(lines, "")

    async def _chunks(self) -> AsyncIterator[bytes]:
        offset = 0
        while True:
            complete = self._writing.done()
            if chunk := os.pread(self._file.fileno(), CHUNK, offset):
                offset += len(chunk)
                yield chunk
            elif complete:
                self._writing.result()  # An error breaks the answer off, so it cannot look whole.
                return
            await anyio.sleep(0 if chunk else POLL_SECONDS)

    async def __call__(self, scope: types.Scope, receive: types.Receive, send: types.Send) -> None:
        async def send_in_time(message: types.Message) -> None:
            with anyio.fail_after(STALL_SECONDS):
                await send(message)

        try:
            with contextlib.suppress(TimeoutError, ClientDisconnect):
                await super().__call__(scope, receive, send_in_time)
        finally:
            self._wanted = False
            self._writing.add_done_callback(lambda _: self._held.close())
