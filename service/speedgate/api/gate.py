"""The gate."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Query, Response
from pydantic import BeforeValidator, TypeAdapter

from speedgate.api.routing import AddressIn, DatabaseIn, expose, route
from speedgate.gate import acceptances
from speedgate.gate import service as gate
from speedgate.gate.commands import as_served
from speedgate.gate.config import ConfigDocument
from speedgate.gate.junit import junit
from speedgate.gate.policy import PolicyDocument, read_toml
from speedgate.gate.tables import gate_document
from speedgate.model import Policy, Refused, Report
from speedgate.model.validation import Name, Speedup, Strict, Threshold
from speedgate.render.markdown import markdown

router = APIRouter(tags=["gate"])
expose(router, acceptances.accept_regressions)
expose(router, acceptances.withdraw_acceptances)
expose(router, acceptances.list_acceptances)

JSON = TypeAdapter(Report)

Format = Literal["json", "markdown", "junit"]
ANSWER: dict[str, Any] = {
    "response_model": Report,
    "responses": {200: {"content": {"text/markdown": {}, "application/xml": {}}}},
}


class GateQuery(Strict):
    threshold: Threshold = Policy.threshold
    min_speedup: Speedup | None = None
    base_branch: Name = Policy.base_branch
    strict: bool = False
    same_output: bool = False
    format: Format = "json"


def _from_toml(body: Any) -> Any:
    """A body that is not JSON is a repository's speedgate.toml or pyproject.toml, as it is."""
    if not isinstance(body, bytes):
        return body
    try:
        table = read_toml(body)
    except ValueError as error:
        raise Refused(
            f"it is not TOML ({error}); JSON needs Content-Type: application/json", "body"
        ) from None
    return ConfigDocument.read(table)


@router.get("/runs/{id}/gate", **ANSWER)
def preview_gate(
    id: int, query: Annotated[GateQuery, Query()], database: DatabaseIn, address: AddressIn
) -> Response:
    """Judge a run, and store nothing. Every outcome is a 200."""
    policy = Policy(**query.model_dump(exclude={"format"}))
    return _answer(as_served(gate.preview(database, id, policy), address), query.format)


@route(router, gate.gate, **ANSWER)
def apply_gate(
    id: int,
    database: DatabaseIn,
    address: AddressIn,
    policy: Annotated[PolicyDocument | None, BeforeValidator(_from_toml), Body()] = None,
    format: Format = "json",
) -> Response:
    """Judge a run under this policy alone, and store the report with it.

    With `Content-Type: application/toml`, the body is the repository's configuration file.
    """
    given = policy.policy() if policy else Policy()
    return _answer(as_served(gate.gate(database, id, given), address), format)


@route(router, gate.stored_reports)
def list_gates(
    id: int,
    database: DatabaseIn,
    address: AddressIn,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
) -> list[Report]:
    """The run's stored reports, latest first."""
    return [as_served(each, address) for each in gate.stored_reports(database, id, limit)]


def _answer(report: Report, format: Format) -> Response:
    headers = {
        "Speedgate-Outcome": report.outcome.value,
        "Speedgate-Exit-Code": str(report.outcome.exit_code),
    }
    if format == "markdown":
        return Response(markdown(gate_document(report)), 200, headers, "text/markdown")
    if format == "junit":
        return Response(junit(report), 200, headers, "application/xml")
    return Response(JSON.dump_json(report), 200, headers, "application/json")
