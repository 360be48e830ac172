"""The front page: open alerts, how the suites stand, recent runs and the workers."""

import shlex
from dataclasses import replace
from functools import partial
from urllib.parse import quote

from fastapi import Request, Response

from speedgate.formats.overview import Outlook
from speedgate.model import SuiteStanding
from speedgate.usecases.overview import read_activity
from speedgate.usecases.runs import tally_results
from speedgate.usecases.standings import PAGE_SIZE, Standings, read_standings
from speedgate_web.links import address, link
from speedgate_web.pages import runs
from speedgate_web.rendering import render_live
from speedgate_web.routing import DatabaseIn, page_router
from speedgate_web.views import View

router = page_router()


class OverviewView(View, Outlook):
    pass


@router.get("/")
def overview_page(request: Request, database: DatabaseIn) -> Response:
    if request.query_params.keys() & runs.ListView.model_fields:  # The list's older address.
        return runs.runs_page(request, database)
    view = OverviewView.read(dict(request.query_params))
    activity = read_activity(database)

    def context() -> dict[str, object]:
        return {
            "view": view,
            "url": partial(view.url, "/"),
            "activity": activity,
            "standings": read_standings(database, view, request.app.state.settings.branches),
            "tallies": tally_results(database, activity.runs),
            "page_size": PAGE_SIZE,
            "share": _share,
            "badge": partial(_badge, view),
            "address": partial(address, request),
            "server": shlex.quote(address(request, link(""))),
        }

    # Always live, since an import or an alert comes unannounced. A heartbeat alone is no news.
    workers = [(each.id, each.alive, each.suites) for each in activity.workers]
    return render_live(request, "overview.html", (replace(activity, workers=()), workers), context)


def _share(suite: SuiteStanding) -> str:
    """Rounded down, so that 100% means every case. Blank if no output was checked."""
    if suite.tool or not (suite.compared or suite.incorrect):
        return ""
    return f"{100 * suite.correct // suite.cases}%"


def _badge(view: Outlook, standings: Standings, suite: SuiteStanding) -> str:
    """It names the testbed unless the suite is known to have no other."""
    partly = view.testbed or len(standings.suites) < standings.suite_count
    rows = sum(each.suite == suite.suite for each in standings.suites)
    testbed = suite.testbed if len(standings.testbeds) > 1 and (partly or rows > 1) else None
    path = f"/badge/{quote(suite.suite, safe='')}.svg"
    return link(path, branch=view.base_branch, testbed=testbed)
