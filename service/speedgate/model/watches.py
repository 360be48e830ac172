"""A repository whose base branches are measured as they move."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from speedgate.model.runs import now

GRACE = timedelta(minutes=5)
"""A poll that is later than this has no worker."""


@dataclass(frozen=True, kw_only=True)
class WatchedBranch:
    name: str
    head: str | None = None
    """Its commit at the latest poll; None once it is deleted."""
    tried: str | None = None
    """The latest head that a run was queued for."""
    measuring: int | None = None
    """The run that adds that head to the history, until the head is dealt with."""
    comparing: int | None = None
    """The run that then compares it with the commit of `base`."""
    base: int | None = None
    """The run of the head that the next one will be compared with."""
    problem: str | None = None
    """Why the latest head could not be measured or compared."""
    note: str | None = None
    """A force-push or a deletion in the last week, and when it was seen."""
    noted: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Watch:
    """One repository, as the workers of one pool watch it."""

    repository: str
    pool: str
    due: datetime
    """When it is to be polled next."""
    polled: datetime | None = None
    problem: str | None = None
    """Why the latest poll found no branch to measure."""
    branches: tuple[WatchedBranch, ...] = ()
    suites: tuple[str, ...] = ()
    """What it has measured. An alert in one of these suites is investigated."""

    @property
    def attended(self) -> bool:
        return now() < self.due + GRACE
