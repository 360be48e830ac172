"""Profiles."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import JSONResponse

from speedgate.api.answers import as_markdown
from speedgate.api.context import DatabaseIn
from speedgate.formats.native import to_json
from speedgate.formats.requests import Inquiry
from speedgate.model import Explanation
from speedgate.report.breakdowns import why_document
from speedgate.usecases import why

router = APIRouter(tags=["runs"])


class FormattedInquiry(Inquiry):
    format: Literal["json", "markdown"] = "json"


@router.get(
    "/runs/{id}/why",
    response_model=Explanation,
    responses={200: {"content": {"text/markdown": {}}}},
)
def explain_run(
    id: int, inquiry: Annotated[FormattedInquiry, Query()], database: DatabaseIn
) -> Response:
    """Profiles before and after, largest difference first, for up to 10 cases."""
    explanation = why.explain(database, id, **inquiry.model_dump(exclude={"format"}))
    if inquiry.format == "markdown":
        return as_markdown(why_document(explanation))
    return JSONResponse(to_json(explanation))
