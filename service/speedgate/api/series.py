"""Series and their histories."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import TypeAdapter

from speedgate.api.context import DatabaseIn
from speedgate.formats.series import Search, Window
from speedgate.model import SeriesHistory, Trend
from speedgate.report.series import flat_history
from speedgate.report.spreadsheet import spreadsheet
from speedgate.usecases import series

router = APIRouter(tags=["series"])

HISTORY = TypeAdapter(SeriesHistory)


class Question(Window):
    format: Literal["json", "csv"] = "json"


@router.get("/series")
def find_series(
    search: Annotated[Search, Query()], database: DatabaseIn, request: Request, response: Response
) -> list[Trend]:
    """Oldest first, each with its latest values. The `Link` header leads to the next page."""
    found, more = series.find_series(database, search)
    if more:
        following = request.url.include_query_params(after=found[-1].id)
        response.headers["Link"] = f'<{following}>; rel="next"'
    return found


@router.get(
    "/series/{id}", response_model=SeriesHistory, responses={200: {"content": {"text/csv": {}}}}
)
def read_history(
    id: int, question: Annotated[Question, Query()], database: DatabaseIn, request: Request
) -> Response:
    """The latest runs of one branch, in commit order. The `Link` header leads to earlier ones."""
    history = series.read_history(database, id, question)
    headers = {}
    if history.earlier:
        earlier = request.url.include_query_params(branch=history.branch, through=history.earlier)
        headers["Link"] = f'<{earlier}>; rel="next"'
    if question.format == "json":
        return Response(HISTORY.dump_json(history), 200, headers, "application/json")
    headers["Content-Disposition"] = f'attachment; filename="speedgate-series-{id}.csv"'
    return Response(spreadsheet(flat_history(history)), 200, headers, "text/csv")
