"""Addresses within the project that a page belongs to."""

import shlex
from contextvars import ContextVar
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from fastapi import Request

from speedgate.access.model import Scope, Token
from speedgate.model import DEFAULT_PROJECT, Quantity
from speedgate.runs.serialization import MAX_LABEL


@dataclass(frozen=True)
class Reader:
    """Who is viewing a page."""

    project: str
    guarded: bool
    token: Token | None
    public: bool
    """Anybody may read the project."""

    def may(self, scope: str) -> bool:
        own = self.token if self.token and self.token.project == self.project else None
        return not self.guarded or bool(own and own.scope.allows(Scope(scope)))


_reader: ContextVar[Reader] = ContextVar("reader")
_root = ContextVar("root", default="")
_commit_url: ContextVar[str | None] = ContextVar("commit_url", default=None)
_server = ContextVar("server", default="")
_path = ContextVar("path", default="/")
_query = ContextVar("query", default="")
_problem: ContextVar[str | None] = ContextVar("problem", default=None)


def enter(request: Request, problem: str | None = None) -> None:
    _problem.set(problem)
    _query.set(request.url.query)
    root = request.scope["root_path"]
    _root.set(root)
    _server.set(address(request, root))
    _path.set(request.scope["path"].removeprefix(root))
    settings, project = request.app.state.settings, request.state.visit.project
    _commit_url.set((project and project.commit_url) or settings.commit_url)
    public = not settings.guarded or bool(project and project.public)
    token = request.state.visit.token
    _reader.set(Reader(request.state.database.project, settings.guarded, token, public))


def reader() -> Reader:
    return _reader.get()


def page_problem() -> str | None:
    """What was wrong with the parameter that the page has left out."""
    return _problem.get()


def server() -> str:
    """The value of --server that leads a command to this project."""
    return shlex.quote(_server.get())


def here() -> str:
    """The page's own address."""
    return f"{link(_path.get())}?{_query.get()}".removesuffix("?")


def search_for(case: Quantity) -> str:
    """The search text that narrows a comparison to this case."""
    return case.title[:MAX_LABEL]


def section() -> str:
    """The first step of the page's path: /runs for /runs/7/why."""
    return "/" + _path.get().removeprefix("/").partition("/")[0]


def link(path: str, /, **query: object) -> str:
    """Parameters that are None are left out, and a list repeats its parameter."""
    given = {name: value for name, value in query.items() if value is not None}
    text = urlencode(given, doseq=True) if given else ""
    return f"{_root.get()}{path}{'?' * bool(text)}{text}"


def address(request: Request, local: str) -> str:
    """The full URL of what `link` returned, for commands and for other sites."""
    origin: str = request.app.state.settings.origin(f"{request.url.scheme}://{request.url.netloc}")
    return origin + local


def commit_link(commit: str) -> str | None:
    """The commit's page at the repository's host, if the operator has named one."""
    template = _commit_url.get()
    return template and template.replace("{commit}", quote(commit, safe=""))


def project_home(name: str) -> str:
    return "/" if name == DEFAULT_PROJECT else f"/projects/{name}/"
