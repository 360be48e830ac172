"""Serve each project under /projects/NAME, and the default one at the root too."""

import re

from starlette.types import ASGIApp, Receive, Scope, Send

from speedgate.db import Database
from speedgate.model import DEFAULT_PROJECT

PREFIX = re.compile(r"/projects/([^/]+)(?=/|$)")


class Projects:
    """Give each request its project's view of the database."""

    def __init__(self, app: ASGIApp, database: Database) -> None:
        self._app, self._database = app, database

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            prefix = PREFIX.match(scope["path"])
            database = self._database.within(prefix[1] if prefix else DEFAULT_PROJECT)
            state = {**scope.get("state", {}), "database": database}
            scope = {**scope, "root_path": prefix[0] if prefix else "", "state": state}
        await self._app(scope, receive, send)
