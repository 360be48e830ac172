"""The front page: open alerts, how the suites stand, recent runs and the workers."""

from dataclasses import replace
from functools import partial
from urllib.parse import quote

from fastapi import Request, Response

from speedgate.alerts.service import is_examining
from speedgate.decisions.schemas import DecisionsPage
from speedgate.decisions.service import list_decisions
from speedgate.gate.service import outcome_words
from speedgate.overview.model import SuiteStanding
from speedgate.overview.schemas import OverviewQuery
from speedgate.overview.service import read_activity, suites_under_way
from speedgate.overview.standings import PAGE_SIZE, Standings, read_standings
from speedgate.runs.service import tally_results
from speedgate_web.links import address, link
from speedgate_web.pages import runs
from speedgate_web.rendering import render_live
from speedgate_web.routing import DatabaseIn, page_router
from speedgate_web.views import PageQuery

router = page_router()


class OverviewView(PageQuery, OverviewQuery):
    pass


@router.get("/")
def overview_page(request: Request, database: DatabaseIn) -> Response:
    # Earlier releases listed the runs at this address.
    if request.query_params.keys() & runs.ListView.model_fields:
        return runs.runs_page(request, database)
    view = OverviewView.read(dict(request.query_params))
    activity = read_activity(database)

    branches = request.app.state.settings.branches
    examining, judged = is_examining(database, branches), outcome_words(database, activity.runs)

    def context() -> dict[str, object]:
        standings = read_standings(database, view, branches)
        known = {*standings.hidden_suites, *(each.suite for each in standings.suites)}
        so_far = (
            suites_under_way(database, activity.runs) if standings.suite_count < PAGE_SIZE else []
        )
        return {
            "examining": examining,
            "so_far": [each for each in so_far if each.suite not in known],
            "outcomes": judged,
            "view": view,
            "url": partial(view.url, "/"),
            "activity": activity,
            "standings": standings,
            "tallies": tally_results(database, activity.runs),
            "page_size": PAGE_SIZE,
            "share": _share,
            "badge": partial(_badge, view),
            "address": partial(address, request),
            "form": request.query_params,
        }

    # Always poll, since an import or an alert may come at any time. Ignore mere heartbeats.
    workers = [(each.id, each.alive, each.suites) for each in activity.workers]
    attended = [each.attended for each in activity.watches]
    decided = list_decisions(database, DecisionsPage(limit=1))
    state = replace(activity, workers=()), workers, attended, examining, decided, judged
    return render_live(request, "overview.html", state, context)


def _share(suite: SuiteStanding) -> str:
    """The share of correct cases, rounded down so that 100% means all.

    Blank if none was checked.
    """
    if suite.tool or not (suite.checked or suite.incorrect):
        return ""
    return f"{100 * suite.checked // suite.cases}%"


def _badge(view: OverviewQuery, standings: Standings, suite: SuiteStanding) -> str:
    """The badge's address. It names the testbed unless the suite has only one."""
    partly = view.testbed or len(standings.suites) < standings.suite_count
    rows = sum(each.suite == suite.suite for each in standings.suites)
    testbed = suite.testbed if len(standings.testbeds) > 1 and (partly or rows > 1) else None
    path = f"/badge/{quote(suite.suite, safe='')}.svg"
    return link(path, branch=view.base_branch, testbed=testbed)
