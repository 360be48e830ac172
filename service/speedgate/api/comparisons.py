"""Compare two runs, commits or branches."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from pydantic import TypeAdapter

from speedgate.api.context import DatabaseIn
from speedgate.formats.comparisons import Question
from speedgate.model import Comparison
from speedgate.report.comparisons import comparison_document, flat_comparison
from speedgate.report.markdown import markdown
from speedgate.report.spreadsheet import spreadsheet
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
        document = comparison_document(found, fold=asked.folds)
        return Response(markdown(document), media_type="text/markdown")
    name = f"speedgate-compare-{found.base.runs[-1]}-{found.head.runs[-1]}.csv"
    download = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(spreadsheet(flat_comparison(found)), media_type="text/csv", headers=download)
