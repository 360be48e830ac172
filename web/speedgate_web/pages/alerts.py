"""The list of alerts, where several can be triaged at once."""

from typing import Annotated

from fastapi import Query, Request, Response
from starlette.datastructures import QueryParams

from speedgate.alerts.schemas import AlertFilter
from speedgate.alerts.service import is_examining, list_alerts
from speedgate.db import Database
from speedgate.history.schemas import Id
from speedgate.model import AlertKind, AlertState, Refused
from speedgate.model.validation import Strict
from speedgate_web.forms import FormIn, form_status, lead_to
from speedgate_web.rendering import render, render_live
from speedgate_web.routing import DatabaseIn, page_router
from speedgate_web.triage import triage
from speedgate_web.views import PageQuery

router = page_router()

MOST_TICKED = 200


class AlertsView(PageQuery, AlertFilter):
    pass


class Ticked(Strict):
    alert: list[Id]


ViewIn = Annotated[AlertsView, Query()]


@router.get("/alerts")
def alerts_page(view: ViewIn, request: Request, database: DatabaseIn) -> Response:
    # Ask before listing, so that alerts which are raised in between are not missed.
    examining = is_examining(database, request.app.state.settings.branches)
    context = _context(database, view, request.query_params) | {"examining": examining}
    if examining:
        return render_live(request, "alerts.html", context["alerts"], lambda: context)
    return render("alerts.html", **context)


@router.post("/alerts")
def triage_ticked(view: ViewIn, form: FormIn, database: DatabaseIn) -> Response:
    try:
        ids = Ticked.read({"alert": form.getlist("alert")}).alert
        if not 0 < len(ids) <= MOST_TICKED:
            raise Refused(f"tick the alerts to act on: at least one, and at most {MOST_TICKED}")
        triage(database, ids, form)
    except Refused as error:
        context = _context(database, view, form) | {"error": error}
        return render("alerts.html", form_status(error), **context)
    return lead_to(view.url("/alerts"))


def _context(database: Database, view: AlertsView, form: QueryParams) -> dict[str, object]:
    found = list_alerts(database, view.model_copy(update={"limit": view.limit + 1}))
    alerts = found[: view.limit]
    return {
        "view": view,
        "alerts": alerts,
        "older": view.url("/alerts", before=alerts[-1].id) if len(found) > view.limit else None,
        "states": list(AlertState),
        "kinds": list(AlertKind),
        "form": form,
        "error": None,
        "examining": False,
    }
