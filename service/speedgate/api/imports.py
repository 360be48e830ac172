"""Uploads of result files."""

import io
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated

from anyio import CapacityLimiter, Lock, to_thread
from fastapi import APIRouter, Path, Query, Request, Response

from speedgate._text import unzipped
from speedgate.access.model import Scope
from speedgate.api.routing import AddressIn, BodyIn, DatabaseIn
from speedgate.archive import storing, uploads
from speedgate.archive.reading import ExportFile, read_upload
from speedgate.archive.records import Archive
from speedgate.model import Forbidden, Run
from speedgate.runs import serialization
from speedgate.runs.schemas import Labels

router = APIRouter(tags=["runs"])

SMALL = 2**20
"""The bytes of the largest file, once unzipped, that does not queue behind large ones."""
THREADS = 4
"""How many projects may be storing at once. Each takes a database connection."""
FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
FILE_BODY = {"requestBody": {"required": True, "content": FILE}}

UploadName = Annotated[
    str, Path(pattern=r"^[\w-]{1,64}$", description="A name that you choose for the upload")
]


class ImportQueues:
    """Where imports wait for their turn, holding neither a thread nor a connection.

    Each project works on one small and one large file at a time. The two take turns to store a few
    runs each, so a small file never waits for the whole of a large one.
    """

    def __init__(self) -> None:
        self.files: dict[tuple[str, bool], Lock] = defaultdict(Lock)
        self.stores: dict[str, Lock] = defaultdict(Lock)
        self.threads = CapacityLimiter(THREADS)


@router.post("/imports", response_model=list[Run], openapi_extra=FILE_BODY)
async def import_runs(
    labels: Annotated[Labels, Query()], file: BodyIn, address: AddressIn, request: Request
) -> Response:
    """Store the runs of a result file, in any format that `speedgate import` reads.

    The parameters override what the file says. The header Speedgate-New-Runs counts the runs
    that were not stored before. An export with acceptances, pins or alerts needs an admin.
    """

    def read() -> Archive:
        found = read_upload(file, labels)
        if isinstance(found, ExportFile):
            return next(iter(found.parts))
        return Archive(tuple(found.plain_runs()))

    return await _store(request, read, address, large=_is_large(file))


def _is_large(file: bytes) -> bool:
    try:
        return len(unzipped(io.BytesIO(file)).read(SMALL + 1)) > SMALL
    except (OSError, EOFError, zlib.error):
        return False  # Reading it will say what is wrong.


@router.put("/uploads/{name}/{number}", status_code=204, openapi_extra=FILE_BODY)
def upload_part(
    name: UploadName,
    number: Annotated[int, Path(ge=0, lt=uploads.MOST_PARTS, description="Its place, from 0")],
    file: BodyIn,
    database: DatabaseIn,
) -> None:
    """Keep one part of an export that is too large for one request. Join them within a day."""
    uploads.add_part(database, name, number, file)


@router.post("/uploads/{name}", response_model=list[Run])
async def import_upload(
    name: UploadName, database: DatabaseIn, address: AddressIn, request: Request
) -> Response:
    """Join an upload's parts, and store the export that they make, as /imports would."""
    answer = await _store(request, partial(uploads.joined, database, name), address, large=True)
    await to_thread.run_sync(uploads.discard, database, name)
    return answer


async def _store(
    request: Request, read: Callable[[], Archive], address: str, *, large: bool
) -> Response:
    queues: ImportQueues = request.app.state.imports
    database = request.state.database
    runs: list[Run] = []
    new = 0
    async with queues.files[database.project, large]:
        archive = await to_thread.run_sync(read)
        if archive.needs_admin:
            _demand_admin(request)
        for batch in archive.in_batches():
            async with queues.stores[database.project]:
                imported = await to_thread.run_sync(
                    storing.store_archive, database, batch, limiter=queues.threads
                )
            runs += (replace(run, url=f"{address}/runs/{run.id}") for run in imported.runs)
            new += imported.new or 0
        body = await to_thread.run_sync(serialization.write_runs, runs)
    return Response(body, 200, {serialization.NEW_RUNS_HEADER: str(new)}, "application/json")


def _demand_admin(request: Request) -> None:
    token = request.state.visit.token
    if request.app.state.settings.guarded and not token.scope.allows(Scope.ADMIN):
        raise Forbidden(
            "this export holds acceptances, pins, alerts or decisions, which overrule the gate "
            "and the alerts here, so it needs a token with the scope admin, "
            f"and yours has {token.scope}",
            "Authorization",
        )
