"""One alert: its triage, its commit range, the chart around it and the series that moved."""

import shlex
from functools import partial
from typing import Annotated

from fastapi import Query, Response
from starlette.datastructures import QueryParams

from speedgate.alerts.service import read_alert
from speedgate.db import Database
from speedgate.history.schemas import Id
from speedgate.history.service import history_around
from speedgate.model import Alert, Refused, abbreviated, is_commit_id
from speedgate.model.validation import Name
from speedgate.render.figures import Scale
from speedgate.runs.schemas import PageNumber, search
from speedgate_web.charts.history import history_chart
from speedgate_web.forms import FormIn, form_status, lead_to
from speedgate_web.rendering import render
from speedgate_web.routing import DatabaseIn, PathId, page_router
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
def alert_page(id: PathId, view: ViewIn, database: DatabaseIn) -> Response:
    return _page(database, id, view, QueryParams(), None)


@router.post("/alerts/{id}")
def triage_one(id: PathId, view: ViewIn, form: FormIn, database: DatabaseIn) -> Response:
    try:
        triage(database, [id], form)
    except Refused as error:
        return _page(database, id, view, form, error)
    return lead_to(view.url(f"/alerts/{id}"))


def _page(
    database: Database, alert_id: int, view: AlertView, form: QueryParams, error: Refused | None
) -> Response:
    alert = read_alert(database, alert_id)
    matches = search(view.q)
    matching = [each for each in alert.shifts if matches(f"{each.title} {each.testbed}")]
    shown = matching[(view.page - 1) * PAGE_SIZE : view.page * PAGE_SIZE]
    # Later runs may move a series to another alert, so a link to it must not be an error.
    charted = [*(each for each in alert.shifts if each.series == view.series), *shown]
    shift = next(iter(charted), alert.shifts[0])
    history = history_around(database, shift.series, alert.branch, shift.good, shift.bad)
    units = {each.unit for each in shown}
    figures = (value for each in shown for value in (each.before, each.after))
    return render(
        "alert.html",
        form_status(error),
        alert=alert,
        view=view,
        url=partial(view.url, f"/alerts/{alert_id}"),
        paged=lambda **changes: f"{view.url(f'/alerts/{alert_id}', **changes)}#shifts",
        command=alert.bisect or _git_bisect(alert),
        charted=shift,
        chart=history_chart(history, highlights=[(shift.good, shift.bad)]),
        shifts=shown,
        total=len(matching),
        page_size=PAGE_SIZE,
        scale=Scale.fitting(figures, *units) if len(units) == 1 else None,
        form=form,
        error=error,
    )


def _git_bisect(alert: Alert) -> str | None:
    """A git bisect command, for results that speedgate cannot measure again."""
    good, bad = alert.good.commit or "", alert.bad.commit or ""
    if good == bad or not (is_commit_id(good) and is_commit_id(bad)):
        return None
    return shlex.join(
        [
            "git",
            "bisect",
            "start",
            abbreviated(bad, for_command=True),
            abbreviated(good, for_command=True),
        ]
    )
