"""Uploads of result files, and the export of a project."""

import itertools
import threading
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette import types

from speedgate.access.model import Scope
from speedgate.api.routing import AddressIn, BodyIn, DatabaseIn
from speedgate.archive import storing
from speedgate.archive.export import export as export_lines
from speedgate.archive.reading import ExportFile, read_upload
from speedgate.archive.records import Archive
from speedgate.model import Forbidden, Overloaded, Run
from speedgate.runs import serialization
from speedgate.runs.schemas import Labels

router = APIRouter(tags=["runs"])

AT_ONCE = 2
"""Limited, because an export holds a database connection for as long as its client reads."""
CHUNK = 2**18
_slots = threading.BoundedSemaphore(AT_ONCE)


@router.get("/export")
def export(database: DatabaseIn) -> Response:
    """All that the project holds, except runs under way and tokens. /imports takes it back."""
    download = {"Content-Disposition": f'attachment; filename="speedgate-{database.project}.json"'}
    return _Stream(_chunks(export_lines(database)), download)


class _Stream(StreamingResponse):
    def __init__(self, chunks: Generator[str, None, None], headers: dict[str, str]) -> None:
        self._chunks = chunks
        # Read this before the headers go out, so that an error gets its status.
        first = next(chunks)
        super().__init__(itertools.chain([first], chunks), 200, headers, "application/json")

    async def __call__(self, scope: types.Scope, receive: types.Receive, send: types.Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._chunks.close()  # The client may have disconnected.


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


FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@router.post("/imports", openapi_extra={"requestBody": {"required": True, "content": FILE}})
def import_runs(
    labels: Annotated[Labels, Query()],
    file: BodyIn,
    database: DatabaseIn,
    address: AddressIn,
    request: Request,
    response: Response,
) -> list[Run]:
    """Store the runs of a result file, in any format that `speedgate import` reads.

    The parameters override what the file says. The header Speedgate-New-Runs counts the runs
    that were not stored before. An export with acceptances, pins or alerts needs an admin.
    """
    read = read_upload(file, labels)
    (archive,) = read.parts if isinstance(read, ExportFile) else [Archive(tuple(read.plain_runs()))]
    if archive.needs_admin:
        _demand_admin(request)
    imported = storing.store_archive(database, archive)
    response.headers[serialization.NEW_RUNS_HEADER] = str(imported.new)
    return [replace(run, url=f"{address}/runs/{run.id}") for run in imported.runs]


def _demand_admin(request: Request) -> None:
    token = request.state.visit.token
    if request.app.state.settings.guarded and not token.scope.allows(Scope.ADMIN):
        raise Forbidden(
            "this export holds acceptances, pins, alerts or decisions, which overrule the gate "
            "and the alerts here, so it needs a token with the scope admin, "
            f"and yours has {token.scope}",
            "Authorization",
        )
