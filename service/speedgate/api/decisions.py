"""Hiding runs and suites, and the record of decisions."""

from fastapi import APIRouter

from speedgate.api.routing import DatabaseIn, expose, route
from speedgate.decisions import service
from speedgate.decisions.schemas import Hiding
from speedgate.model import Run

router = APIRouter(tags=["decisions"])
expose(router, service.list_decisions)
expose(router, service.hide_suite)
expose(router, service.restore_suite)


@route(router, service.hide_run)
def hide_run(id: int, database: DatabaseIn, body: Hiding | None = None) -> Run:
    """Take a run out of the histories, the overview and the alerts. Nothing is deleted."""
    return service.hide_run(database, id, body or Hiding())


@route(router, service.restore_run)
def restore_run(id: int, database: DatabaseIn, body: Hiding | None = None) -> Run:
    """Let a hidden run count again."""
    return service.restore_run(database, id, body or Hiding())
