"""The list of runs."""

from fastapi import Request, Response
from pydantic import Field

from speedgate.gate.service import outcome_words
from speedgate.model import RunStatus
from speedgate.model.validation import Name, Strict
from speedgate.runs.schemas import RunFilter
from speedgate.runs.service import any_under_way, list_runs, tally_results
from speedgate_web.rendering import render, render_live
from speedgate_web.routing import DatabaseIn, page_router
from speedgate_web.views import PageQuery

router = page_router()

PAGE_SIZE = 50


class ListView(PageQuery, Strict):
    """Which runs to list."""

    branch: Name | None = None
    status: RunStatus | None = None
    hidden: bool = False
    before: int | None = Field(default=None, ge=1)


@router.get("/runs")
def runs_page(request: Request, database: DatabaseIn) -> Response:
    view = ListView.read(dict(request.query_params))
    # Poll while any run is under way, since it may come to match the filter. Ask before listing, so
    # that a run which ends in between is not left showing as running.
    live = any_under_way(database)
    found = list_runs(database, RunFilter(limit=PAGE_SIZE + 1, **view.model_dump()))
    runs = found[:PAGE_SIZE]

    def context() -> dict[str, object]:
        return {
            "view": view,
            "runs": runs,
            "tallies": tally_results(database, runs),
            "outcomes": outcome_words(database, runs),
            "older": view.url("/runs", before=runs[-1].id) if len(found) > PAGE_SIZE else None,
            "statuses": list(RunStatus),
            "section": lambda: "/runs",  # The front page also serves this list, at its old address.
        }

    if live or any(not run.status.over for run in runs):
        return render_live(request, "runs.html", found, context)
    return render("runs.html", **context())
