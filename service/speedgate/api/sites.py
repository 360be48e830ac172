"""Stop pages of other sites from sending requests through a visitor's browser."""

import contextlib
import ipaddress
from urllib.parse import urlsplit

from starlette.requests import Request

SAFE_METHODS = ("GET", "HEAD")


def is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost" or host.endswith(".localhost")


def names_loopback(request: Request) -> bool:
    """Whether the Host header is a loopback name. This stops DNS rebinding."""
    with contextlib.suppress(ValueError):
        return is_loopback(urlsplit(f"//{request.headers.get('host', 'localhost')}").hostname or "")
    return False


def is_forged(request: Request, public_url: str | None) -> bool:
    """Whether a page of another site, or of another port, asks for a change."""
    if request.method in SAFE_METHODS:
        return False
    ours = (request.headers.get("host"), _authority(public_url))
    page = request.headers.get("origin") or request.headers.get("referer")
    foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return foreign or bool(page and (_authority(page) or "null") not in ours)


def _authority(url: str | None) -> str | None:
    return url and url.partition("://")[2].partition("/")[0]
