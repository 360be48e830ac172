"""A suite's speedup, or a case's, as a picture for a README."""

import hashlib
from http import HTTPStatus
from typing import Annotated

from fastapi import Query, Request, Response
from starlette.convertors import PathConvertor, register_url_convertor

from speedgate.model.validation import Name
from speedgate.overview.standings import read_case, read_suite
from speedgate_web import badges
from speedgate_web.routing import DatabaseIn, page_router


class Anything(PathConvertor):
    """A suite's name may hold slashes, and line breaks too."""

    regex = "(?s:.+)"


register_url_convertor("anything", Anything())
router = page_router()

HEADERS = {
    "Cache-Control": "max-age=300",
    "Vary": "Authorization, Cookie",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'",
    "X-Content-Type-Options": "nosniff",
}


@router.api_route("/badge/{suite:anything}.svg", methods=["GET", "HEAD"])
def badge(
    suite: str,
    request: Request,
    database: DatabaseIn,
    branch: Annotated[Name | None, Query()] = None,
    testbed: Annotated[Name | None, Query()] = None,
    case: str | None = None,
) -> Response:
    """Even an unknown suite answers 200: a README would show an error as a broken image."""
    runs = read_suite(database, suite, branch, testbed, request.app.state.settings.branches)
    if case:
        said = badges.case_message(read_case(database, runs, case))
    else:
        said = badges.suite_message(runs[0] if runs else None)
    picture = badges.picture(case or suite, *said).encode()
    headers = HEADERS | {"ETag": f'"{hashlib.sha256(picture).hexdigest()[:16]}"'}
    if headers["ETag"] in request.headers.get("If-None-Match", ""):
        return Response(None, HTTPStatus.NOT_MODIFIED, headers)
    return Response(picture, HTTPStatus.OK, headers, "image/svg+xml")
