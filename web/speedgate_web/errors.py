"""Errors as pages. The API's own stay JSON."""

from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exception_handlers import http_exception_handler
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from speedgate.model import Refused
from speedgate.model.validation import problems, sentence
from speedgate_web import links
from speedgate_web.rendering import render


def error_page(request: Request, error: Refused | RequestValidationError) -> Response:
    if not isinstance(error, Refused) and any(each["loc"][0] == "path" for each in error.errors()):
        return _no_page(request)
    status, message, _ = described(error)
    return _page(status, message)


def described(error: Refused | RequestValidationError) -> tuple[HTTPStatus, str, list[str]]:
    """An error's status, its message and the fields that it blames."""
    if isinstance(error, Refused):
        return HTTPStatus(error.status or HTTPStatus.BAD_REQUEST), str(error), [error.field or ""]
    found = problems({**each, "loc": each["loc"][1:]} for each in error.errors())
    return HTTPStatus.BAD_REQUEST, sentence(found), [field.partition(".")[0] for field, _ in found]


def install(app: FastAPI) -> None:
    @app.exception_handler(HTTPStatus.NOT_FOUND)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        links.enter(request)
        if request.url.path.startswith(links.link("/api/")):
            return await http_exception_handler(request, error)
        return _no_page(request)


def _no_page(request: Request) -> Response:
    return _page(HTTPStatus.NOT_FOUND, f"there is no page at {request.url.path}")


def _page(status: HTTPStatus, message: str) -> Response:
    return render("error.html", status, title=status.phrase.capitalize(), message=message)
