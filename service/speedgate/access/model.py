"""Projects, and who may do what in them."""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

PROJECT_NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,63}")


def cookie_name(project: str) -> str:
    """A browser keeps one token for each project that it has signed in to."""
    return f"speedgate-{project}"


class Scope(StrEnum):
    """Each scope includes the rights of those before it."""

    READ = "read"
    SUBMIT = "submit"
    ADMIN = "admin"

    def allows(self, needed: "Scope") -> bool:
        order = list(Scope)
        return order.index(self) >= order.index(needed)


@dataclass(frozen=True, kw_only=True)
class Project:
    """Runs, series, alerts and tokens that no other project sees."""

    name: str
    public: bool = False
    """Reading needs no token."""
    commit_url: str | None = None


@dataclass(frozen=True, kw_only=True)
class Token:
    id: int
    name: str
    project: str
    scope: Scope
    created: datetime
    revoked: datetime | None = None
    secret: str | None = None
    """Only set in the answer that creates the token. The database keeps a digest."""
