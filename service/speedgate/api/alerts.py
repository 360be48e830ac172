"""Alerts, their investigations, and the runs that drift is measured from."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from speedgate.alerts import pins
from speedgate.alerts import service as alerts
from speedgate.alerts.schemas import AlertFilter
from speedgate.api.routing import DatabaseIn, QueueIn, expose, link_next, route
from speedgate.model import Alert
from speedgate.watching import service as watching
from speedgate.watching.schemas import InvestigationRequest

router = APIRouter(tags=["alerts"])
expose(router, alerts.read_alert)
expose(router, alerts.triage_alert)
expose(router, watching.stop_investigation)
expose(router, watching.announce_push)
expose(router, pins.list_pins)
expose(router, pins.pin)
expose(router, pins.clear_pins)


@route(router, alerts.list_alerts)
def list_alerts(
    page: Annotated[AlertFilter, Query()],
    database: DatabaseIn,
    request: Request,
    response: Response,
) -> list[Alert]:
    """Newest first, each with its ten worst series. The `Link` header leads to the next page."""
    found = alerts.list_alerts(database, page)
    if len(found) == page.limit:
        link_next(response, request, before=found[-1].id)
    return found


@router.post("/alerts/{id}/investigation", status_code=202)
def start_investigation(
    id: int, database: DatabaseIn, queue: QueueIn, body: InvestigationRequest | None = None
) -> Alert:
    """Start or repeat the search for its commits. One that is under way goes on."""
    return watching.start_investigation(database, queue, id, body or InvestigationRequest())
