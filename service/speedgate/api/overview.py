"""A project at a glance, and the workers."""

from typing import Annotated

from fastapi import APIRouter, Query, Request

from speedgate.api.routing import DatabaseIn
from speedgate.overview import service as overview
from speedgate.overview import workers
from speedgate.overview.model import WorkerStatus
from speedgate.overview.schemas import OverviewQuery

router = APIRouter(tags=["overview"])


@router.get("/overview")
def read_overview(
    query: Annotated[OverviewQuery, Query()], database: DatabaseIn, request: Request
) -> overview.Overview:
    """Open alerts, each suite's standing and trend, recent runs, the pools and the workers."""
    return overview.read_overview(database, query, request.app.state.settings.branches)


@router.get("/workers")
def list_workers(database: DatabaseIn) -> list[WorkerStatus]:
    """Those that are alive, and those that fell silent within the last day."""
    return workers.list_workers(database)
