"""Suites, runs and their profiles."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Response
from fastapi import Request as HttpRequest
from fastapi.responses import JSONResponse
from pydantic import Field

from speedgate.api.routing import (
    AddressIn,
    DatabaseIn,
    KeyIn,
    QueueIn,
    as_csv,
    as_markdown,
    expose,
    link_next,
    route,
)
from speedgate.gate.run_report import for_sharing, run_document, run_spreadsheet
from speedgate.gate.service import stored_reports
from speedgate.model import Explanation, Run, StoredResult
from speedgate.model.validation import Strict
from speedgate.profiles import service as profiles
from speedgate.profiles.schemas import ProfileQuery
from speedgate.profiles.tables import why_document, with_explanation
from speedgate.runs import results
from speedgate.runs import service as runs
from speedgate.runs.arrangement import check_across
from speedgate.runs.schemas import PAGE_SIZE, PageNumber, ResultFilter, RunFilter, Submission
from speedgate.runs.serialization import to_json
from speedgate.workers import suites
from speedgate.workers.service import confirm, rerun, submit

router = APIRouter(tags=["runs"])
expose(router, suites.list_suites)
expose(router, runs.read_run)
expose(router, runs.cancel_run)


class ResultsPage(ResultFilter, Strict):
    page: PageNumber = 1
    limit: int = Field(PAGE_SIZE, ge=1, le=500)


class ReportQuery(ResultFilter):
    format: Literal["markdown", "md", "csv"] = "markdown"


async def _locate(
    request: HttpRequest, response: Response, address: AddressIn
) -> Callable[[Run], Run]:
    def locate(run: Run) -> Run:
        response.headers["Location"] = f"{request.scope['root_path']}/api/v1/runs/{run.id}"
        return replace(run, url=f"{address}/runs/{run.id}")

    return locate


LocateIn = Annotated[Callable[[Run], Run], Depends(_locate)]
"""Adds a new run's addresses to the answer."""


@router.post("/runs", status_code=202)
def submit_run(
    body: Submission,
    database: DatabaseIn,
    queue: QueueIn,
    key: KeyIn,
    locate: LocateIn,
) -> Run:
    """Queue a run. Its results appear case by case."""
    return locate(submit(database, queue, body.request(), key))


@route(router, runs.list_runs)
def list_runs(
    page: Annotated[RunFilter, Query()],
    database: DatabaseIn,
    request: HttpRequest,
    response: Response,
) -> list[Run]:
    """Newest first, without their results. The `Link` header leads to the next page."""
    found = runs.list_runs(database, page)
    if len(found) == page.limit:
        link_next(response, request, before=found[-1].id)
    return found


@router.get("/runs/{id}/results")
def list_results(
    id: int, query: Annotated[ResultsPage, Query()], database: DatabaseIn
) -> results.Listing:
    """One page of a run's results, filtered and sorted."""
    run = runs.read_run(database, id)
    return results.listing(database, run, query.of(run.results), query.page, query.limit)


@router.get("/runs/{id}/results/{series}")
def read_result(id: int, series: int, database: DatabaseIn) -> StoredResult:
    """The run's result in one series, with its raw samples if they are kept."""
    return results.read_result(database, id, series)


@router.post("/runs/{id}/rerun", status_code=202)
def repeat_run(
    id: int,
    database: DatabaseIn,
    queue: QueueIn,
    key: KeyIn,
    locate: LocateIn,
) -> Run:
    """Queue the same request again. 409 says why no worker could measure it."""
    return locate(rerun(database, queue, id, key))


@router.post("/runs/{id}/confirm", status_code=202)
def confirm_run(
    id: int,
    database: DatabaseIn,
    queue: QueueIn,
    key: KeyIn,
    locate: LocateIn,
) -> Run:
    """Queue a run of this one's suspects. Once it has ended, gate this one again."""
    return locate(confirm(database, queue, id, key))


@router.get(
    "/runs/{id}/report",
    response_class=Response,
    responses={200: {"content": {"text/markdown": {}, "text/csv": {}}}},
)
def report_run(id: int, query: Annotated[ReportQuery, Query()], database: DatabaseIn) -> Response:
    """The run's tables, filtered and sorted. A paired run's first one has old against new."""
    run = runs.read_run(database, id)
    check_across(run, query.across)
    shown = query.of(run.results)
    latest = next(iter(stored_reports(database, id, 1)), None) if run.paired else None
    if query.format == "csv":
        return as_csv(run_spreadsheet(run, shown, latest), f"run-{run.id}")
    document = run_document(run, query, latest)
    if run.profile:
        listed = {each.key for each in shown}
        document = with_explanation(document, profiles.explain(database, id, among=listed))
    return as_markdown(for_sharing(document, shown))


class FormattedProfileQuery(ProfileQuery):
    format: Literal["json", "markdown"] = "json"


@route(
    router,
    profiles.explain,
    response_model=Explanation,
    responses={200: {"content": {"text/markdown": {}}}},
)
def explain_run(
    id: int, query: Annotated[FormattedProfileQuery, Query()], database: DatabaseIn
) -> Response:
    """Profiles before and after, largest difference first, for up to 10 cases."""
    explanation = profiles.explain(database, id, **query.model_dump(exclude={"format"}))
    if query.format == "markdown":
        return as_markdown(why_document(explanation))
    return JSONResponse(to_json(explanation))
