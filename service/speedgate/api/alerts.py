"""Alerts, and the runs that drift is measured from."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from speedgate.alerts import pins
from speedgate.alerts import service as alerts
from speedgate.alerts.schemas import AlertFilter
from speedgate.api.routing import DatabaseIn, expose, link_next, route
from speedgate.model import Alert

router = APIRouter(tags=["alerts"])
expose(router, alerts.read_alert)
expose(router, alerts.triage_alert)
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
