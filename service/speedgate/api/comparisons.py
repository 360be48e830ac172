"""Compare two runs, commits or branches."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import TypeAdapter

from speedgate.api.answers import as_csv, as_markdown
from speedgate.api.context import DatabaseIn
from speedgate.formats.comparisons import Question
from speedgate.model import Comparison
from speedgate.report.comparisons import comparison_document
from speedgate.report.flat import flat_comparison
from speedgate.usecases import comparisons

router = APIRouter(tags=["compare"])

JSON = TypeAdapter(Comparison)


class Asked(Question):
    format: Literal["json", "markdown", "md", "csv"] = "json"


@router.get(
    "/compare",
    response_model=Comparison,
    responses={200: {"content": {"text/markdown": {}, "text/csv": {}}}},
)
def compare(asked: Annotated[Asked, Query()], database: DatabaseIn) -> Response:
    """Two sides' stored results, with the gate's verdicts. Nothing is measured or stored."""
    found = comparisons.narrowed(comparisons.compare(database, asked), asked)
    if asked.format == "json":
        return Response(JSON.dump_json(found), media_type="application/json")
    if asked.format != "csv":
        return as_markdown(comparison_document(found, fold=asked.folds))
    return as_csv(flat_comparison(found), f"compare-{found.base.runs[-1]}-{found.head.runs[-1]}")
