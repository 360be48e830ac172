"""Decide who may do what. docs/access.md has the rules."""

import base64
import contextlib
import re
from urllib.parse import parse_qsl, urlencode

from starlette import types
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import URL
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from speedgate.access.model import Project, Scope, cookie_name
from speedgate.access.tokens import Visit, visit
from speedgate.api import sites
from speedgate.api.errors import error_response, refusal_response
from speedgate.api.limits import RateLimit
from speedgate.model import DEFAULT_PROJECT, Refused
from speedgate.settings import Settings

UNGUARDED = re.compile(r"/healthz|/favicon\.ico|/static/[^/]+")
FOR_ANYONE = re.compile(r"/signin|/signout|/projects")
SUBMITTING = re.compile(
    r"/submit|(/api/v1)?/(imports|runs|runs/\d+/(cancel|confirm|gate|rerun))"
    r"|/api/v1/repositories/[^/]+/pushes|/api/v1/uploads/.+"
)
FOR_ADMINS = re.compile(r"/api/v1/tokens.*", re.S)
NEVER_PUBLIC = re.compile(r"/metrics/?")
NO_PAGE = re.compile(r"/api/|/metrics")
LONGEST_FORM = 8_000
UNTYPED = ("key", "action", "unchanged_since")
STRANGER = Visit(Project(name=DEFAULT_PROJECT), None)


def needed_scope(method: str, path: str) -> Scope:
    """The scope that a request needs. Any change that is not listed as a submission needs admin."""
    if method in sites.SAFE_METHODS:
        return Scope.ADMIN if FOR_ADMINS.fullmatch(path) else Scope.READ
    return Scope.SUBMIT if SUBMITTING.fullmatch(path) else Scope.ADMIN


class Access:
    """Middleware that refuses a request, or else puts its `Visit` into the request's state."""

    def __init__(self, app: types.ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._rate = RateLimit(settings.rate_limit or 0)

    async def __call__(self, scope: types.Scope, receive: types.Receive, send: types.Send) -> None:
        refusal = None
        if scope["type"] == "http":
            try:
                refusal = await self._refusal(Request(scope, receive))
            except Refused as error:
                refusal = refusal_response(error)
        await (refusal or self._app)(scope, receive, send)

    async def _refusal(self, request: Request) -> Response | None:
        path, guarded = _path(request), self._settings.guarded
        request.state.visit = STRANGER
        if UNGUARDED.fullmatch(path):
            return None
        if not (guarded or sites.names_loopback(request)):
            why = "without SPEEDGATE_REQUIRE_AUTH the service answers only to localhost"
            return error_response(403, [("Host", why)])
        if sites.is_forged(request, self._settings.public_url):
            why = "a page of another site cannot change anything"
            return error_response(403, [("Origin", why)])

        database = request.state.database
        if guarded or request.scope["root_path"] or not NO_PAGE.match(path):
            secret = _credential(request) or request.cookies.get(cookie_name(database.project), "")
            shared = self._settings.token
            request.state.visit = await run_in_threadpool(visit, database, secret, shared)
        seen: Visit = request.state.visit
        request.state.database = database.acting_as(seen.token and seen.token.name)
        caller = seen.token.id if seen.token else request.client and request.client.host
        if wait := self._rate.wait(caller):
            why = f"over {self._rate.per_minute:,} requests a minute: try again in {wait} s"
            return error_response(429, [("", why)], {"Retry-After": str(wait)})
        if guarded and FOR_ANYONE.fullmatch(path):
            return None
        # Check the token before the project, so that strangers cannot learn which projects exist.
        if (refusal := await _unauthorised(request, seen) if guarded else None) or seen.project:
            return refusal
        if _wants_page(request):
            return RedirectResponse(f"/projects?{urlencode({'unknown': database.project})}", 303)
        why = f"there is no project {database.project}: `speedgate project list` names them"
        return error_response(404, [("project", why)])


async def _unauthorised(request: Request, seen: Visit) -> Response | None:
    path, token = _path(request), seen.token
    needed = needed_scope(request.method, path)
    if token and token.project == request.state.database.project and token.scope.allows(needed):
        return None
    public = seen.project and seen.project.public and not NEVER_PUBLIC.fullmatch(path)
    wrong = _credential(request) and token is None
    if public and needed is Scope.READ and not wrong:
        return None
    if _wants_page(request) and not _credential(request):
        return await _to_sign_in(request, needed)
    if token is None:
        why = "that token is unknown or revoked" if wrong else f"this needs a {needed} token"
        cure = "set SPEEDGATE_TOKEN, send `Authorization: Bearer TOKEN`, or sign in"
        # For a page's script, a Basic challenge would make the browser show a login dialog.
        challenge = "Bearer" if "referer" in request.headers else 'Basic realm="Give the token"'
        found = [("Authorization", f"{why}: {cure}")]
        return error_response(401, found, {"WWW-Authenticate": challenge})
    why = f"this needs a token with the scope {needed}, and yours has {token.scope}"
    if token.project != request.state.database.project:
        where = f"--project {token.project}, or /projects/{token.project} before the path"
        why = f"that token belongs to another project: use {where}"
    return error_response(403, [("Authorization", why)])


async def _to_sign_in(request: Request, needed: Scope) -> Response:
    if request.method in sites.SAFE_METHODS:
        back = (request.scope["raw_path"] + b"?" + request.scope["query_string"]).removesuffix(b"?")
    else:  # To the page that the form was on, which fills its fields in from its address.
        page = URL(re.sub(r"^\w+://[^/]*", "", request.headers.get("referer", "")))
        typed = await _typed(request)
        kept = page.remove_query_params([name for name, _ in typed]).query
        back = str(page.replace(query="&".join(filter(None, (kept, urlencode(typed)))))).encode()
    query = urlencode({"next": back, "need": needed})
    root = request.scope["root_path"]
    return RedirectResponse(f"{root}/signin?{query}", 303)


async def _typed(request: Request) -> list[tuple[str, str]]:
    """What a person entered in a form, if that is short enough for an address."""
    length = request.headers.get("content-length", "")
    if not (length.isdecimal() and int(length[:9]) <= LONGEST_FORM):
        return []
    fields = parse_qsl((await request.body()).decode(errors="replace"))
    return [(name, value) for name, value in fields if name not in UNTYPED]


def _path(request: Request) -> str:
    path: str = request.scope["path"].removeprefix(request.scope["root_path"])
    return path


def _wants_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _credential(request: Request) -> str:
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2].decode()
    return value.encode("latin-1").decode(errors="replace")
