"""One shape for every error: the field, the cause and the cure."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from speedgate.model import Refused
from speedgate.model.validation import problems, sentence


@dataclass(frozen=True)
class FieldError:
    field: str
    message: str


@dataclass(frozen=True)
class Error:
    detail: str
    errors: tuple[FieldError, ...]


RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Error, "description": "Refused; `detail` gives the cause and the cure"},
    503: {"model": Error, "description": "The database is away or full; try again"},
}
RETRY = {"Retry-After": "5"}


def error_response(
    status: int, found: list[tuple[str, str]], headers: Mapping[str, str] | None = None
) -> Response:
    error = Error(sentence(found), tuple(FieldError(*each) for each in found if each[0]))
    return Response(json.dumps(asdict(error)), status, headers, "application/json")


def refusal_response(error: Refused) -> Response:
    status = error.status or 422
    return error_response(
        status, [(error.field or "", str(error))], RETRY if status > 422 else None
    )


def install(api: FastAPI) -> None:
    @api.exception_handler(Refused)
    async def refused(_: Request, error: Refused) -> Response:
        return refusal_response(error)

    @api.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        if isinstance(error.body, bytes):
            return error_response(422, [("body", "send JSON, with Content-Type: application/json")])
        found = [
            {**each, "loc": ["body"], "msg": f"not valid JSON: {each['ctx']['error']}"}
            if each["type"] == "json_invalid"
            else {**each, "loc": each["loc"][1:]}
            for each in error.errors()
        ]
        return error_response(422, [(field or "body", text) for field, text in problems(found)])
