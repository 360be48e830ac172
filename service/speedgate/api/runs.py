"""Suites and runs."""

from dataclasses import replace
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi import Request as HttpRequest
from pydantic import Field

from speedgate.api.answers import as_csv, as_markdown, link_next
from speedgate.api.context import DatabaseIn, KeyIn, QueueIn
from speedgate.formats.policy import Name
from speedgate.formats.problems import Strict
from speedgate.formats.requests import Submission
from speedgate.formats.selection import PAGE_SIZE, PageNumber, Selection
from speedgate.model import Run, RunStatus, StoredResult, Suite
from speedgate.report.breakdowns import with_explanation
from speedgate.report.flat import flat_run
from speedgate.report.runs import run_document
from speedgate.usecases import rerun, results, runs, submit, suites, why

router = APIRouter(tags=["runs"])


class Page(Strict):
    limit: int = Field(50, ge=1, le=500)
    before: int | None = Field(None, ge=1, description="Only runs with a lower id")
    branch: Name | None = None
    status: RunStatus | None = None


class ResultsPage(Selection, Strict):
    page: PageNumber = 1
    limit: int = Field(PAGE_SIZE, ge=1, le=500)


class ReportQuery(Selection):
    format: Literal["markdown", "md", "csv"] = "markdown"


@router.get("/suites")
def list_suites(database: DatabaseIn) -> list[Suite]:
    """The suites that a run may name."""
    return suites.list_suites(database)


@router.post("/runs", status_code=202)
def submit_run(
    body: Submission,
    database: DatabaseIn,
    queue: QueueIn,
    key: KeyIn,
    request: HttpRequest,
    response: Response,
) -> Run:
    """Queue a run. Its results appear case by case."""
    return _located(submit.submit(database, queue, body.request(), key), request, response)


def _located(run: Run, request: HttpRequest, response: Response) -> Run:
    response.headers["Location"] = f"{request.scope['root_path']}/api/v1/runs/{run.id}"
    return run


@router.get("/runs")
def list_runs(
    page: Annotated[Page, Query()], database: DatabaseIn, request: HttpRequest, response: Response
) -> list[Run]:
    """Newest first, without their results. The `Link` header leads to the next page."""
    found = runs.list_runs(database, **page.model_dump())
    if len(found) == page.limit:
        link_next(response, request, before=found[-1].id)
    return found


@router.get("/runs/{id}")
def read_run(id: int, database: DatabaseIn, samples: bool = False) -> Run:
    """A run with its results so far, and their raw samples if asked for."""
    return runs.read_run(database, id, samples=samples)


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
    request: HttpRequest,
    response: Response,
) -> Run:
    """Queue the same request again. 409 says why no worker could measure it."""
    return _located(rerun.rerun(database, queue, id, key), request, response)


@router.post("/runs/{id}/cancel")
def cancel_run(id: int, database: DatabaseIn) -> Run:
    """Stop a queued or running run. Its results so far stay."""
    return runs.cancel_run(database, id)


@router.get(
    "/runs/{id}/report",
    response_class=Response,
    responses={200: {"content": {"text/markdown": {}, "text/csv": {}}}},
)
def report_run(id: int, query: Annotated[ReportQuery, Query()], database: DatabaseIn) -> Response:
    """The speedup tables, filtered and sorted."""
    run = runs.read_run(database, id)
    run = replace(run, results=tuple(query.of(run.results)))
    if query.format != "csv":
        document = run_document(run)
        if run.profile:
            listed = {each.key for each in run.results}
            document = with_explanation(document, why.explain(database, id, among=listed))
        return as_markdown(document)
    return as_csv(flat_run(run), f"run-{run.id}")
