"""Uploads of runs that were measured elsewhere."""

from typing import Annotated

from fastapi import APIRouter, Query

from speedgate.api.context import BodyIn, DatabaseIn
from speedgate.formats.requests import Labels
from speedgate.model import Run
from speedgate.usecases import imports

router = APIRouter(tags=["runs"])

FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@router.post("/imports", openapi_extra={"requestBody": {"required": True, "content": FILE}})
def import_runs(
    labels: Annotated[Labels, Query()], file: BodyIn, database: DatabaseIn
) -> list[Run]:
    """Store the runs of a speedgate export. The parameters override what the file says."""
    return imports.import_runs(database, file, labels)
