"""Uploads of runs that were measured elsewhere."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from speedgate.api.context import BodyIn, DatabaseIn
from speedgate.formats import native, readers
from speedgate.formats.requests import Labels
from speedgate.model import Run
from speedgate.usecases import imports

router = APIRouter(tags=["runs"])

FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@router.post("/imports", openapi_extra={"requestBody": {"required": True, "content": FILE}})
def import_runs(
    labels: Annotated[Labels, Query()], file: BodyIn, database: DatabaseIn, response: Response
) -> list[Run]:
    """Store the runs of a result file, in any format that `speedgate import` reads.

    The parameters override what the file says. The header Speedgate-New-Runs counts the runs
    that were not stored before.
    """
    imported = imports.store_runs(database, readers.runs_of(file, labels))
    response.headers[native.NEW_RUNS_HEADER] = str(imported.new)
    return imported.runs
