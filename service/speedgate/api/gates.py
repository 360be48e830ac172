"""The gate."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Query, Response
from fastapi.responses import JSONResponse

from speedgate.api.context import DatabaseIn
from speedgate.formats.native import to_json
from speedgate.formats.policy import Name, PolicyDocument, Speedup, Threshold
from speedgate.formats.problems import Strict
from speedgate.model import Policy, Report
from speedgate.report.gates import gate_document
from speedgate.report.markdown import markdown
from speedgate.usecases import gate

router = APIRouter(tags=["gate"])

Format = Literal["json", "markdown"]
ANSWER: dict[str, Any] = {
    "response_model": Report,
    "responses": {200: {"content": {"text/markdown": {}}}},
}


class Question(Strict):
    threshold: Threshold = Policy.threshold
    min_speedup: Speedup | None = None
    base_branch: Name = Policy.base_branch
    strict: bool = False
    format: Format = "json"


@router.get("/runs/{id}/gate", **ANSWER)
def preview_gate(id: int, question: Annotated[Question, Query()], database: DatabaseIn) -> Response:
    """Judge a run, and store nothing. Every outcome is a 200."""
    policy = Policy(**question.model_dump(exclude={"format"}))
    return _answer(gate.gate(database, id, policy, store=False), question.format)


@router.post("/runs/{id}/gate", **ANSWER)
def apply_gate(
    id: int,
    database: DatabaseIn,
    policy: Annotated[PolicyDocument | None, Body()] = None,
    format: Format = "json",
) -> Response:
    """Judge a run under this policy alone, and store the report with it."""
    given = policy.policy() if policy else Policy()
    return _answer(gate.gate(database, id, given, store=True), format)


@router.get("/runs/{id}/gates")
def list_gates(
    id: int, database: DatabaseIn, limit: Annotated[int, Query(ge=1, le=100)] = 20
) -> list[Report]:
    """The run's stored reports, latest first."""
    return gate.stored_reports(database, id, limit)


def _answer(report: Report, format: Format) -> Response:
    headers = {
        "Speedgate-Outcome": report.outcome.value,
        "Speedgate-Exit-Code": str(report.outcome.exit_code),
    }
    if format == "markdown":
        return Response(markdown(gate_document(report)), 200, headers, "text/markdown")
    return JSONResponse(to_json(report), 200, headers)
