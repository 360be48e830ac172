"""Alerts, and the runs that drift is measured from."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from speedgate.api.answers import link_next
from speedgate.api.context import DatabaseIn
from speedgate.formats.triage import AlertFilter, Pin, Triage
from speedgate.model import Alert, Run
from speedgate.usecases import alerts, pins

router = APIRouter(tags=["alerts"])


@router.get("/alerts")
def list_alerts(
    page: Annotated[AlertFilter, Query()],
    database: DatabaseIn,
    request: Request,
    response: Response,
) -> list[Alert]:
    """Newest first, each with its ten worst series. The `Link` header leads to the next page."""
    found = alerts.list_alerts(database, **page.model_dump())
    if len(found) == page.limit:
        link_next(response, request, before=found[-1].id)
    return found


@router.get("/alerts/{id}")
def read_alert(id: int, database: DatabaseIn) -> Alert:
    """An alert with all its series."""
    return alerts.read_alert(database, id)


@router.post("/alerts/{id}/triage")
def triage_alert(id: int, body: Triage, database: DatabaseIn) -> Alert:
    """Acknowledge, dismiss, mute or reopen an alert."""
    return alerts.triage_alert(database, id, body)


@router.get("/pins")
def list_pins(database: DatabaseIn) -> list[Run]:
    """The runs that drift is measured from, without their results."""
    return pins.list_pins(database)


@router.post("/pins")
def pin(body: Pin, database: DatabaseIn) -> list[Run]:
    """Measure the drift of a run's or a commit's series from there. Answers with all the pins."""
    return pins.pin(database, body)


@router.delete("/pins")
def clear_pins(database: DatabaseIn) -> list[Run]:
    """Measure every series' drift from its own first level again. Answers with the old pins."""
    return pins.clear_pins(database)
