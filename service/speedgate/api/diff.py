"""Compare two runs, commits or branches."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import TypeAdapter

from speedgate.api.routing import DatabaseIn, as_csv, as_markdown, route
from speedgate.diff.schemas import ComparisonQuery
from speedgate.diff.service import diff
from speedgate.diff.tables import comparison_document, flat_comparison
from speedgate.model import Comparison

router = APIRouter(tags=["compare"])

JSON = TypeAdapter(Comparison)


class FormattedComparisonQuery(ComparisonQuery):
    format: Literal["json", "markdown", "md", "csv"] = "json"


@route(
    router,
    diff,
    response_model=Comparison,
    responses={200: {"content": {"text/markdown": {}, "text/csv": {}}}},
)
def compare(query: Annotated[FormattedComparisonQuery, Query()], database: DatabaseIn) -> Response:
    """Two sides' stored results, with the gate's verdicts. Nothing is measured or stored."""
    found = diff(database, query)
    if query.format == "json":
        return Response(JSON.dump_json(found), media_type="application/json")
    if query.format != "csv":
        return as_markdown(comparison_document(found, fold=query.folds))
    return as_csv(flat_comparison(found), f"compare-{found.base.runs[-1]}-{found.head.runs[-1]}")
