"""One alert: its triage, the commits behind it, the chart around it and the series that moved."""

import contextlib
import shlex
from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response
from starlette.datastructures import QueryParams

from speedgate.alerts.service import read_alert
from speedgate.db import Database
from speedgate.history.schemas import MOST_POINTS, Id
from speedgate.history.service import history_around
from speedgate.model import Alert, Conflict, Refused, abbreviated
from speedgate.model.validation import Name
from speedgate.render.figures import Scale
from speedgate.runs.schemas import PageNumber, search
from speedgate.watching.schemas import InvestigationRequest
from speedgate.watching.service import searchable_in, start_investigation, stop_investigation
from speedgate_web.charts.history import history_chart
from speedgate_web.forms import FormIn, form_status, lead_to
from speedgate_web.links import link
from speedgate_web.rendering import render, render_live
from speedgate_web.routing import DatabaseIn, PathId, QueueIn, page_router
from speedgate_web.triage import triage
from speedgate_web.views import PageQuery

router = page_router()

PAGE_SIZE = 50


class AlertView(PageQuery):
    series: Id | None = None
    """The one to chart. Default: the first that is listed."""
    q: Name | None = None
    page: PageNumber = 1


ViewIn = Annotated[AlertView, Query()]


@router.get("/alerts/{id}")
def alert_page(id: PathId, view: ViewIn, request: Request, database: DatabaseIn) -> Response:
    alert = read_alert(database, id)
    context = partial(_context, database, alert, view, request.query_params)
    if alert.investigation and not alert.investigation.state.over:
        return render_live(request, "alert.html", alert, context)
    return render("alert.html", **context())


@router.post("/alerts/{id}")
def triage_one(id: PathId, view: ViewIn, form: FormIn, database: DatabaseIn) -> Response:
    try:
        triage(database, [id], form)
    except Refused as error:
        context = _context(database, read_alert(database, id), view, form)
        return render("alert.html", form_status(error), **context | {"error": error})
    return lead_to(view.url(f"/alerts/{id}"))


@router.post("/alerts/{id}/investigation")
def investigate(id: PathId, form: FormIn, database: DatabaseIn, queue: QueueIn) -> Response:
    if form.get("action") == "stop":
        with contextlib.suppress(Conflict):  # It has just ended, as the page will show.
            stop_investigation(database, id)
    else:
        wanted = InvestigationRequest.read({"repository": form.get("repository")})
        start_investigation(database, queue, id, wanted)
    return lead_to(link(f"/alerts/{id}"))


def _context(
    database: Database, alert: Alert, view: AlertView, form: QueryParams
) -> dict[str, object]:
    matches = search(view.q)
    matching = [each for each in alert.shifts if matches(f"{each.title} {each.testbed}")]
    shown = matching[(view.page - 1) * PAGE_SIZE : view.page * PAGE_SIZE]
    # Later runs may move a series to another alert, so a link to it must not be an error.
    charted = [*(each for each in alert.shifts if each.series == view.series), *shown]
    shift = next(iter(charted), alert.shifts[0])
    history = history_around(database, shift.series, alert.branch, shift.good, shift.bad)
    units = {each.unit for each in shown}
    figures = (value for each in shown for value in (each.before, each.after))
    url = partial(view.url, f"/alerts/{alert.id}")
    return {
        "alert": alert,
        "view": view,
        "url": url,
        "paged": lambda **changes: f"{url(**changes)}#shifts",
        "command": alert.bisect or _git_bisect(alert),
        "repositories": searchable_in(database, alert),
        "charted": shift,
        "chart": history_chart(history, highlights=[(shift.good, shift.bad)]),
        "shifts": shown,
        "total": len(matching),
        "page_size": PAGE_SIZE,
        "scale": Scale.for_column(figures, *units) if len(units) == 1 else None,
        "form": form,
        "every_run": MOST_POINTS,
        "error": None,
    }


def _git_bisect(alert: Alert) -> str | None:
    """A git bisect command, for results that speedgate cannot measure again."""
    ends = (abbreviated(each.commit, for_command=True) for each in (alert.bad, alert.good))
    return shlex.join(["git", "bisect", "start", *ends]) if alert.spans_commits else None
