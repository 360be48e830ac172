"""Errors whose message is meant for the user: it names the cause and the cure."""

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

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class Forbidden(Refused):
    """The caller's token does not allow it."""


class NotFound(Refused):
    """The thing asked for does not exist."""


class Conflict(Refused):
    """The thing asked for is in the wrong state."""


class Overloaded(Refused):
    """A limit is reached for now."""


class Unavailable(Refused):
    """The database cannot be used for now. What was asked of it is done whole, or not at all."""
