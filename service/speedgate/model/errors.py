"""Errors whose message is meant for the user: it names the cause and the cure."""


class Refused(Exception):
    """A request that cannot be carried out as given."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


class NotFound(Refused):
    """The thing asked for does not exist."""


class Conflict(Refused):
    """The thing asked for is in the wrong state."""
