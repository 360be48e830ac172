"""Series and their histories."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import TypeAdapter

from speedgate.api.routing import DatabaseIn, as_csv, link_next
from speedgate.history import service
from speedgate.history.schemas import HistoryRange, SeriesSearch
from speedgate.history.tables import flat_history
from speedgate.model import SeriesHistory, Trend

router = APIRouter(tags=["series"])

HISTORY = TypeAdapter(SeriesHistory)


class HistoryQuery(HistoryRange):
    format: Literal["json", "csv"] = "json"


@router.get("/series")
def find_series(
    search: Annotated[SeriesSearch, Query()],
    database: DatabaseIn,
    request: Request,
    response: Response,
) -> list[Trend]:
    """Oldest first, each with its latest values. The `Link` header leads to the next page."""
    found, more = service.find_series(database, search)
    if more:
        link_next(response, request, after=found[-1].id)
    return found


@router.get(
    "/series/{id}", response_model=SeriesHistory, responses={200: {"content": {"text/csv": {}}}}
)
def read_history(
    id: int, query: Annotated[HistoryQuery, Query()], database: DatabaseIn, request: Request
) -> Response:
    """The latest runs of one branch, in commit order. The `Link` header leads to earlier ones."""
    history = service.read_history(database, id, query)
    if query.format == "json":
        response = Response(HISTORY.dump_json(history), media_type="application/json")
    else:
        response = as_csv(flat_history(history), f"series-{id}")
    if history.earlier:
        link_next(response, request, branch=history.branch, through=history.earlier)
    return response
