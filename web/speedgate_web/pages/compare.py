"""Two runs, commits or branches, side by side."""

from http import HTTPStatus

from fastapi import Request, Response

from speedgate.db import Database
from speedgate.diff.schemas import ComparisonQuery
from speedgate.diff.service import narrowed
from speedgate.diff.tables import comparison_document, overall
from speedgate.model import DEFAULT_BRANCH, NotFound, Refused, RunStatus, Verdict
from speedgate.runs.schemas import PageNumber, RunFilter
from speedgate.runs.service import list_runs
from speedgate_web.comparisons import PAGE_SIZE
from speedgate_web.links import link
from speedgate_web.rendering import render
from speedgate_web.routing import DatabaseIn, page_router

router = page_router()

SUGGESTED = 15
SEARCHED = 100
"""How many recent runs the suggested branches are taken from."""


class CompareView(ComparisonQuery):
    page: PageNumber = 1


@router.get("/compare")
def compare_page(request: Request, database: DatabaseIn) -> Response:
    # A form sends its empty fields too, and a refusal shows the form again as it was filled in.
    given = {name: request.query_params.get(name, "").strip() for name in CompareView.model_fields}
    given = {name: text for name, text in given.items() if text}

    def url(path: str = "/compare", **changes: object) -> str:
        return link(path, **given | {"page": None} | changes)

    if not {"base", "head"} <= given.keys():
        return render("compare_form.html", given=given, url=url, error=None, **_choices(database))
    # A fault in a filter is raised here, so that the comparison is shown without that filter.
    CompareView.read(given | {"base": DEFAULT_BRANCH, "head": DEFAULT_BRANCH})
    try:
        view = CompareView.read(given)
        whole = request.app.state.comparisons.for_page(database, view, view.page)
    except Refused as error:
        status = HTTPStatus.NOT_FOUND if isinstance(error, NotFound) else HTTPStatus.BAD_REQUEST
        choices = _choices(database)
        return render("compare_form.html", status, given=given, url=url, error=error, **choices)
    chosen = narrowed(whole, view)
    page = slice((view.page - 1) * PAGE_SIZE, view.page * PAGE_SIZE)
    document = comparison_document(chosen, fold=view.folds, page=page)
    present = {row.verdict for row in whole.rows}
    return render(
        "compare.html",
        given=given,
        url=url,
        view=view,
        comparison=chosen,
        document=document,
        overall=overall(whole),
        page_size=PAGE_SIZE,
        suites=sorted({row.suite for row in whole.rows}),
        metrics=sorted({row.metric for row in whole.rows}),
        verdicts=[each for each in Verdict if each in present],
    )


def _choices(database: Database) -> dict[str, object]:
    recent = list_runs(database, RunFilter(limit=SEARCHED, status=RunStatus.FINISHED))
    branches = sorted(dict.fromkeys(run.branch for run in recent), key=DEFAULT_BRANCH.__ne__)
    return {"runs": recent[:SUGGESTED], "branches": branches[:SUGGESTED]}
