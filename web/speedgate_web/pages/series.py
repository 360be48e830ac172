"""One series: its chart, what changed, its alerts, and its points."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from fastapi import Query, Response
from pydantic import Field

from speedgate.alerts.schemas import AlertFilter
from speedgate.alerts.service import list_alerts
from speedgate.history.schemas import MOST_POINTS, HistoryRange, Id, Text
from speedgate.history.service import RelatedSeries, read_history, read_neighbours, read_overlays
from speedgate.history.tables import baseline_names, baseline_of, changes
from speedgate.model import (
    Alert,
    AlertState,
    Baseline,
    NotFound,
    Refused,
    SeriesHistory,
    Shift,
    suggestion,
)
from speedgate.model.validation import Name
from speedgate.render.figures import scale_of
from speedgate_web.charts.history import MOST_OVERLAYS, history_chart, named_lines
from speedgate_web.charts.timeline import Axis, Entry
from speedgate_web.links import link
from speedgate_web.rendering import render
from speedgate_web.routing import DatabaseIn, PathId, page_router
from speedgate_web.views import PageQuery

router = page_router()

PAGE_SIZE = 50
LISTED = 20
"""How many alerts and changes are listed."""
LIMITS = (30, 100, 200, 500, 2_000, MOST_POINTS)


class HistoryView(PageQuery, HistoryRange):
    limit: int = Field(default=200, ge=1, le=MOST_POINTS)
    baseline: Text | None = None
    with_branch: list[Name] = Field(default=[])
    with_testbed: list[Text] = Field(default=[])
    axis: Axis = Axis.COMMIT
    scale: Literal["linear", "log"] = "linear"
    zoom: str | None = Field(default=None, pattern=r"^\d{1,19}-\d{1,19}$")
    """The first and the last run in view. Only the script reads it."""
    base: Id | None = None
    head: Id | None = None
    page: int = Field(default=1, ge=1, le=MOST_POINTS)


@dataclass(frozen=True)
class HistoryRow:
    """A run in the table: one from this page, or one that was picked on another."""

    line: str
    entry: Entry
    baseline: Baseline | None


@router.get("/series/{id}")
def series_page(
    id: PathId, view: Annotated[HistoryView, Query()], database: DatabaseIn
) -> Response:
    if view.since:  # A date says how far back to go, however many runs that takes.
        view = view.model_copy(update={"limit": MOST_POINTS})
    history = read_history(database, id, view)
    neighbours = read_neighbours(database, history)
    overlays = read_overlays(database, history, view, _overlaid(view, history, neighbours))
    lines = named_lines(history, overlays)
    baselines = list({name: None for line in lines for name in baseline_names(line.history)})
    baseline = view.baseline or next(iter(baselines), None)
    alerts = [
        (alert, next(shift for shift in alert.shifts if shift.series == id))
        for alert in list_alerts(database, AlertFilter(limit=LISTED, series=id))
    ]
    chart = history_chart(
        history,
        highlights=[(own.good, own.bad) for alert, own in alerts if _stands(alert, own, history)],
        overlays=overlays,
        baseline=baseline,
        axis=view.axis,
        log=view.scale == "log",
        title="History",
    )
    every = [(line.name, entry) for line in lines for entry in line.history.entries]
    every.sort(key=lambda each: (each[1].date, each[1].run), reverse=True)
    rows = [
        HistoryRow(name, entry, baseline_of(entry, baseline))
        for at, (name, entry) in enumerate(every)
        if at // PAGE_SIZE == view.page - 1 or entry.run in (view.base, view.head)
    ]
    window = view.model_dump(include=set(HistoryRange.model_fields)) | {"branch": history.branch}
    return render(
        "series.html",
        view=view,
        url=partial(view.url, f"/series/{id}"),
        api=partial(link, f"/api/v1/series/{id}", **window),
        history=history,
        neighbours=neighbours,
        limits=sorted({*LIMITS, view.limit}),
        baselines=baselines,
        baseline=baseline,
        chart=chart,
        changes=changes(history)[::-1],
        alerts=alerts,
        rows=rows,
        total=len(every),
        newest=every[0][1] if every else None,
        scale=scale_of((p.value for line in lines for p in line.history.points), history.unit),
        LISTED=LISTED,
        PAGE_SIZE=PAGE_SIZE,
        MOST_OVERLAYS=MOST_OVERLAYS,
    )


def _overlaid(
    view: HistoryView, history: SeriesHistory, neighbours: RelatedSeries
) -> list[tuple[int, str]]:
    lines = [(history.id, branch) for branch in view.with_branch]
    testbeds = {each.testbed: each.id for each in (history, *neighbours.siblings)}
    for name in view.with_testbed:
        if name not in testbeds:
            raise NotFound(f"no machine {name} has this case. {suggestion(name, testbeds)}")
        lines.append((testbeds[name], history.branch))
    others = [line for line in dict.fromkeys(lines) if line != (history.id, history.branch)]
    if len(others) > MOST_OVERLAYS:
        raise Refused(f"a chart takes {MOST_OVERLAYS} overlays, not {len(others)}: choose fewer")
    return others


def _stands(alert: Alert, shift: Shift, history: SeriesHistory) -> bool:
    heeded = alert.state in (AlertState.OPEN, AlertState.ACKNOWLEDGED)
    return heeded and not shift.ended and alert.branch == history.branch
