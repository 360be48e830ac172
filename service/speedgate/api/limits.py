"""Limits on the size of a request and on how often one caller may ask."""

import math
import re
import time
from collections.abc import Callable, Hashable

from starlette.datastructures import Headers
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from speedgate.api.errors import error_response

SMALL_BODY = 2 * 2**20
"""The limit for everything but imports. The largest such body, a policy, may be 1 MiB."""
UPLOAD = re.compile(r"/imports$|/api/v1/uploads/")
MINUTE = 60.0


class BodyLimit:
    def __init__(self, app: ASGIApp, largest: int) -> None:
        self._app, self._largest = app, largest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        upload = bool(UPLOAD.search(scope["path"]))
        limit = self._largest if upload else min(self._largest, SMALL_BODY)
        # The server has already refused an invalid length. A body without one is counted as it
        # arrives.
        if int(Headers(scope=scope).get("content-length", 0)) > limit:
            why = f"it is larger than the limit of {limit:,} bytes{': gzip or split it' * upload}"
            return await error_response(413, [("body", why)])(scope, receive, send)
        return await RequestBodyLimitMiddleware(self._app, limit)(scope, receive, send)


class RateLimit:
    """Allows each caller a burst of `per_minute` requests, which refills evenly over a minute."""

    def __init__(self, per_minute: int, clock: Callable[[], float] = time.monotonic) -> None:
        self.per_minute, self._clock = per_minute, clock
        self._rested: dict[Hashable, float] = {}
        """When each recent caller's allowance will be full again."""
        self._next_sweep = 0.0

    def wait(self, caller: Hashable) -> int:
        """Count the request and return 0, or else return the seconds that the caller must wait."""
        if not self.per_minute:
            return 0
        now = self._clock()
        if now > self._next_sweep:
            self._rested = {each: at for each, at in self._rested.items() if at > now}
            self._next_sweep = now + MINUTE
        rested = max(self._rested.get(caller, now), now) + MINUTE / self.per_minute
        if (early := round(rested - now - MINUTE, 6)) > 0:
            return math.ceil(early)
        self._rested[caller] = rested
        return 0
