"""A project at a glance, and the workers."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from speedgate.api.context import DatabaseIn
from speedgate.formats.overview import Outlook
from speedgate.model import WorkerStatus
from speedgate.usecases import fleet, overview

router = APIRouter(tags=["overview"])


@router.get("/overview")
def read_overview(
    query: Annotated[Outlook, Query()], database: DatabaseIn, request: Request
) -> overview.Overview:
    """Open alerts, each suite's standing and trend, recent runs, the pools and the workers."""
    return overview.read_overview(database, query, request.app.state.settings.branches)


@router.get("/workers")
def list_workers(database: DatabaseIn) -> list[WorkerStatus]:
    """Those that are alive, and those that fell silent within the last day."""
    return fleet.list_workers(database)
