"""Changes for the worse on a base branch, and their triage."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum

from speedgate.model.results import Direction, Quantity
from speedgate.model.runs import now


class AlertKind(StrEnum):
    STEP = "step"
    DRIFT = "drift"


class AlertState(StrEnum):
    OPEN = "open"
    ACKNOWLEDGED = "acknowledged"
    DISMISSED = "dismissed"
    MUTED = "muted"
    CLOSED = "closed"


class Action(StrEnum):
    """What a person can do with an alert."""

    ACKNOWLEDGE = "acknowledge"
    DISMISS = "dismiss"
    MUTE = "mute"
    REOPEN = "reopen"


class Ending(StrEnum):
    RECOVERED = "recovered"
    VANISHED = "vanished"
    """Later results, or another reference, show that there was no such change."""


@dataclass(frozen=True, kw_only=True)
class Landmark:
    """One end of a commit range."""

    run: int
    commit: str | None
    date: datetime


@dataclass(frozen=True, kw_only=True)
class Shift(Quantity):
    """One series' part in an alert. It moved after `good`, and no later than `bad`."""

    series: int
    testbed: str
    direction: Direction
    source: str | None = None
    before: float
    after: float
    change: float | None
    """after / before - 1; None if before is 0."""
    good: Landmark
    bad: Landmark
    ended: Ending | None = None
    """None while the series is still worse."""


@dataclass(frozen=True, kw_only=True)
class Alert:
    """The series that got worse within one commit range."""

    id: int = 0
    """0 until it is stored."""
    kind: AlertKind
    state: AlertState = AlertState.OPEN
    """The same as `triage`, but closed once every shift has ended. A muted alert stays muted."""
    triage: AlertState = AlertState.OPEN
    """What a person last chose; never closed."""
    reason: str | None = None
    muted_until: datetime | None = None
    branch: str
    good: Landmark
    bad: Landmark
    bisect: str | None = None
    """A command that finds the commit, if speedgate can measure one of the cases again."""
    shifts: tuple[Shift, ...]
    """Ongoing shifts come first, worst first. A list of alerts has only the first few."""
    series_count: int
    created: datetime = field(default_factory=now)
    updated: datetime = field(default_factory=now)

    def settled(self) -> "Alert":
        """A copy whose `state` matches its triage and its shifts."""
        over = self.triage is not AlertState.MUTED and all(each.ended for each in self.shifts)
        return replace(self, state=AlertState.CLOSED if over else self.triage)
