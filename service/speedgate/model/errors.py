"""Errors for users. A message names the cause, and says what to do about it."""

import difflib
from collections.abc import Iterable


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: what was probably meant, and what is known."""
    names = list(known)
    close = difflib.get_close_matches(name, names, n=1)
    guess = f"Did you mean {close[0]}? " if close else ""
    return f"{guess}Known: {', '.join(names) or 'none'}."


class Refused(Exception):
    """A request that cannot be carried out as given."""

    status: int | None = None
    """The HTTP status. With None, the API answers 422 and a page 400, as for an invalid field."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class Forbidden(Refused):
    """The caller's token does not allow it."""

    status = 403


class NotFound(Refused):
    """The thing asked for does not exist."""

    status = 404


class Conflict(Refused):
    """The thing asked for is in the wrong state."""

    status = 409


class Overloaded(Refused):
    """A limit is reached for now."""

    status = 429


class Unavailable(Refused):
    """The database cannot be used for now. A change was made either completely or not at all."""

    status = 503


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Say that `name` is not among `known`, and what was probably meant."""
    return f"there is no {kind} {name!r}. {suggestion(name, sorted(known))}"
