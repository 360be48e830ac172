"""The list of runs."""

from fastapi import Request, Response
from pydantic import Field

from speedgate.formats.policy import Name
from speedgate.formats.problems import Strict
from speedgate.model import RunStatus
from speedgate.usecases.runs import any_under_way, list_runs, tally_results
from speedgate_web.rendering import render, render_live
from speedgate_web.routing import DatabaseIn, page_router
from speedgate_web.views import View

router = page_router()

PAGE_SIZE = 50


class ListView(View, Strict):
    """Which runs to list."""

    branch: Name | None = None
    status: RunStatus | None = None
    before: int | None = Field(default=None, ge=1)


@router.get("/runs")
def runs_page(request: Request, database: DatabaseIn) -> Response:
    view = ListView.read(dict(request.query_params))
    # Whether listed or not, since a filter may come to match it; and asked first, so that a run
    # ending meanwhile cannot be left on the page as running.
    live = any_under_way(database)
    found = list_runs(database, PAGE_SIZE + 1, **view.model_dump())
    runs = found[:PAGE_SIZE]

    def context() -> dict[str, object]:
        return {
            "view": view,
            "runs": runs,
            "tallies": tally_results(database, runs),
            "older": view.url("/runs", before=runs[-1].id) if len(found) > PAGE_SIZE else None,
            "statuses": list(RunStatus),
            "section": lambda: "/runs",  # The front page answers for the list too.
        }

    if live or any(not run.status.over for run in runs):
        return render_live(request, "runs.html", found, context)
    return render("runs.html", **context())
