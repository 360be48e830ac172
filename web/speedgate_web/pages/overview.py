"""The front page: open alerts, how the suites stand, recent runs and the workers."""

import shlex
from dataclasses import replace
from urllib.parse import quote

from fastapi import Request, Response

from speedgate.formats.overview import Outlook
from speedgate.model import Direction, SuiteStanding, SuiteTrend
from speedgate.report import alerts
from speedgate.report.figures import count, percent, times
from speedgate.usecases.overview import read_activity
from speedgate.usecases.runs import tally_results
from speedgate.usecases.standings import PAGE_SIZE, read_standings
from speedgate_web.links import address, link
from speedgate_web.pages import runs
from speedgate_web.rendering import render, render_live
from speedgate_web.routing import DatabaseIn, filled, page_router

router = page_router()


@router.get("/")
def overview_page(request: Request, database: DatabaseIn) -> Response:
    if request.query_params.keys() & runs.View.model_fields:  # The list's older address.
        return runs.runs_page(request, database)
    view = Outlook.read(filled(request, Outlook))
    activity = read_activity(database)

    def url(path: str = "/", **changes: object) -> str:
        return link(path, **view.model_dump(exclude_defaults=True) | changes)

    def badge(suite: SuiteStanding, *, one_of_several: bool) -> str:
        testbed = suite.testbed if one_of_several else None
        path = f"/badge/{quote(suite.suite, safe='')}.svg"
        return link(path, branch=view.base_branch, testbed=testbed)

    def context() -> dict[str, object]:
        return {
            "view": view,
            "url": url,
            "activity": activity,
            "standings": read_standings(database, **view.model_dump()),
            "tallies": tally_results(database, activity.runs),
            "page_size": PAGE_SIZE,
            "wording": alerts,
            "times": times,
            "count": count,
            "percent": percent,
            "share": _share,
            "sense": _sense,
            "badge": badge,
            "address": lambda local: address(request, local),
            "server": shlex.quote(address(request, link(""))),
        }

    if activity.under_way or not activity.runs:
        # A heartbeat alone is no news.
        workers = [(each.id, each.alive, each.suites) for each in activity.workers]
        state = replace(activity, workers=()), workers
        return render_live(request, "overview.html", state, context)
    return render("overview.html", **context())


def _share(suite: SuiteStanding) -> str:
    """Rounded down, so that 100% means every case."""
    return f"{100 * suite.correct // suite.cases}%"


def _sense(trend: SuiteTrend) -> str:
    if trend.change is None or percent(abs(trend.change)) == percent(0):
        return ""
    return "better" if (trend.change > 0) == (trend.direction is Direction.HIGHER) else "worse"
