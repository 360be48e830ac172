"""Changes for the worse on a base branch, and their triage."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum

from speedgate.model.bisection import Findings
from speedgate.model.commits import is_commit_id, same_commit
from speedgate.model.decisions import LoggedDecision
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
    UNMUTE = "unmute"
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
    paired: bool = False
    """Measuring both ends side by side has proven it, so the history's noise cannot undo it."""


class InvestigationState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    FOUND = "found"
    NOT_REPRODUCED = "not_reproduced"
    INCONCLUSIVE = "inconclusive"

    @property
    def over(self) -> bool:
        return self not in (InvestigationState.QUEUED, InvestigationState.RUNNING)


@dataclass(frozen=True, kw_only=True)
class Investigation(Findings):
    """The search for the commits behind an alert. A list of alerts leaves out its probes."""

    state: InvestigationState = InvestigationState.QUEUED
    run: int
    """The run that does the search. Its results compare the two ends of the range."""
    message: str | None = None
    """What it is doing, or why it ended without an answer."""
    seconds: float = 0.0
    """How long it has kept a worker busy."""


@dataclass(frozen=True, kw_only=True)
class Alert:
    """The series that got worse within one commit range."""

    id: int = 0
    """0 until it is stored."""
    kind: AlertKind
    state: AlertState = AlertState.OPEN
    """The same as `triage`, but closed once every shift has ended or it is not reproduced.

    A muted alert stays muted.
    """
    triage: AlertState = AlertState.OPEN
    """What a person last chose; never closed."""
    reason: str | None = None
    muted_until: datetime | None = None
    branch: str
    good: Landmark
    bad: Landmark
    bisect: str | None = None
    """A command that finds the commit, if speedgate can measure one of the cases again."""
    investigation: Investigation | None = None
    shifts: tuple[Shift, ...]
    """Ongoing shifts come first, worst first. A list of alerts has only the first few."""
    series_count: int
    decisions: tuple[LoggedDecision, ...] = ()
    """Everything that people have done with it, oldest first."""
    created: datetime = field(default_factory=now)
    updated: datetime = field(default_factory=now)

    @property
    def spans_commits(self) -> bool:
        """Whether its ends are two git commits, so that there is a range to search."""
        good, bad = self.good.commit, self.bad.commit
        return is_commit_id(good) and is_commit_id(bad) and not same_commit(good, bad)

    @property
    def ruled_out(self) -> bool:
        return bool(
            self.investigation and self.investigation.state is InvestigationState.NOT_REPRODUCED
        )

    def settled(self) -> "Alert":
        """A copy whose `state` matches its triage, its shifts and its investigation."""
        over = self.ruled_out or all(each.ended for each in self.shifts)
        closed = over and self.triage is not AlertState.MUTED
        return replace(self, state=AlertState.CLOSED if closed else self.triage)
