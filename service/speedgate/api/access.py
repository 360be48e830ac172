"""Decide who may talk to the service."""

import base64
import contextlib
import ipaddress
import secrets
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from speedgate.api.errors import error_response


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost" or host.endswith(".localhost")


class Access:
    """With a token, require it. Without, answer only to loopback names. Never to another site."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["type"] == "http" and scope["path"] != "/healthz"
        refusal = self._refusal(scope["method"], Headers(scope=scope)) if guarded else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, method: str, headers: Headers) -> Response | None:
        host = headers.get("host", "localhost")
        if self._token is None:
            # Otherwise a page could reach us by pointing its own domain at 127.0.0.1.
            if not is_loopback(_hostname(host)):
                why = "without SPEEDGATE_TOKEN the service answers only to localhost"
                return error_response(403, [("Host", why)])
        elif not secrets.compare_digest(_credential(headers), self._token.encode()):
            why = "send the service's token: set SPEEDGATE_TOKEN, or `Authorization: Bearer TOKEN`"
            response = error_response(401, [("Authorization", why)])
            response.headers["WWW-Authenticate"] = 'Basic realm="The password is the token"'
            return response
        origin = headers.get("origin")
        if method not in ("GET", "HEAD") and origin and origin.partition("://")[2] != host:
            return error_response(
                403, [("Origin", "a page of another site cannot change anything")]
            )
        return None


def _hostname(host: str) -> str:
    with contextlib.suppress(ValueError):
        return urlsplit(f"//{host}").hostname or ""
    return ""


def _credential(headers: Headers) -> bytes:
    scheme, _, value = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with contextlib.suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.encode("latin-1")
