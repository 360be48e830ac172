"""The list of alerts, where several can be triaged at once."""

from typing import Annotated

from fastapi import Query, Response
from starlette.datastructures import QueryParams

from speedgate.alerts.schemas import AlertFilter
from speedgate.alerts.service import list_alerts
from speedgate.db import Database
from speedgate.history.schemas import Id
from speedgate.model import AlertKind, AlertState, Refused
from speedgate.model.validation import Strict
from speedgate_web.forms import FormIn, form_status, lead_to
from speedgate_web.rendering import render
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
def alerts_page(view: ViewIn, database: DatabaseIn) -> Response:
    return _page(database, view, QueryParams(), None)


@router.post("/alerts")
def triage_ticked(view: ViewIn, form: FormIn, database: DatabaseIn) -> Response:
    try:
        ids = Ticked.read({"alert": form.getlist("alert")}).alert
        if not 0 < len(ids) <= MOST_TICKED:
            raise Refused(f"tick the alerts to triage: at least one, and at most {MOST_TICKED}")
        triage(database, ids, form)
    except Refused as error:
        return _page(database, view, form, error)
    return lead_to(view.url("/alerts"))


def _page(
    database: Database, view: AlertsView, form: QueryParams, error: Refused | None
) -> Response:
    found = list_alerts(database, view.model_copy(update={"limit": view.limit + 1}))
    alerts = found[: view.limit]
    return render(
        "alerts.html",
        form_status(error),
        view=view,
        alerts=alerts,
        older=view.url("/alerts", before=alerts[-1].id) if len(found) > view.limit else None,
        states=list(AlertState),
        kinds=list(AlertKind),
        form=form,
        error=error,
    )
