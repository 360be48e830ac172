"""Addresses within the project that a page belongs to."""

from contextvars import ContextVar
from urllib.parse import urlencode

from fastapi import Request

_root = ContextVar("root", default="")


def enter(request: Request) -> None:
    _root.set(request.scope["root_path"])


def link(path: str, /, **query: object) -> str:
    """Parameters that are None are left out, and a list repeats its parameter."""
    given = {name: value for name, value in query.items() if value is not None}
    text = urlencode(given, doseq=True)
    return f"{_root.get()}{path}{'?' * bool(text)}{text}"
