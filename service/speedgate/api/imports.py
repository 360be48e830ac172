"""Uploads of runs that were measured elsewhere."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from speedgate.api.context import BodyIn, DatabaseIn
from speedgate.formats import native, readers
from speedgate.formats.requests import Labels
from speedgate.model import Forbidden, Run, Scope
from speedgate.usecases import archives, imports

router = APIRouter(tags=["runs"])

FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


@router.post("/imports", openapi_extra={"requestBody": {"required": True, "content": FILE}})
def import_runs(
    labels: Annotated[Labels, Query()],
    file: BodyIn,
    database: DatabaseIn,
    request: Request,
    response: Response,
) -> list[Run]:
    """Store the runs of a result file, in any format that `speedgate import` reads.

    The parameters override what the file says. The header Speedgate-New-Runs counts the runs
    that were not stored before. An export with acceptances, pins or alerts needs an admin.
    """
    reading = readers.Reading(file, labels)
    if reading.archive is None:
        imported = imports.store_runs(database, reading.plain_runs())
    else:
        if reading.archive.needs_admin:
            _demand_admin(request)
        imported = archives.store_archive(database, reading.archive)
    response.headers[native.NEW_RUNS_HEADER] = str(imported.new)
    return imported.runs


def _demand_admin(request: Request) -> None:
    token = request.state.visit.token
    if request.app.state.settings.guarded and not token.scope.allows(Scope.ADMIN):
        raise Forbidden(
            "this export holds acceptances, pins or alerts, which overrule the gate and the alerts "
            f"here, so it needs a token with the scope admin, and yours has {token.scope}",
            "Authorization",
        )
