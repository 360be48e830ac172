"""The record of what people have decided."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from speedgate.model.runs import now

SPEEDGATE = "speedgate"
"""The name under which the service's own decisions are recorded."""


class DecisionKind(StrEnum):
    ACKNOWLEDGE = "acknowledge"
    DISMISS = "dismiss"
    MUTE = "mute"
    UNMUTE = "unmute"
    REOPEN = "reopen"
    ACCEPT = "accept"
    WITHDRAW = "withdraw"
    HIDE = "hide"
    RESTORE = "restore"

    @property
    def past(self) -> str:
        irregular = {"hide": "hid", "withdraw": "withdrew"}
        return irregular.get(self) or f"{self.removesuffix('e')}ed"


@dataclass(frozen=True, kw_only=True)
class LoggedDecision:
    """Who did what to one alert, run or suite, and when and why."""

    id: int = field(default=0, compare=False)
    created: datetime = field(default_factory=now)
    by: str | None = None
    """The token's name, or the user of a command line. None if the service asks for no token."""
    action: DecisionKind
    reason: str | None = None
    detail: str | None = None
    """The cases that were accepted or withdrawn, or the end of a mute."""
    alert: int | None = None
    run: int | None = None
    suite: str | None = None

    @property
    def subject(self) -> str:
        if self.suite is not None:
            return f"the suite {self.suite}"
        return f"run {self.run}" if self.alert is None else f"alert {self.alert}"

    @property
    def deed(self) -> str:
        """Such as "muted alert 7 until 2030-01-31 12:00 UTC"."""
        if self.action in (DecisionKind.ACCEPT, DecisionKind.WITHDRAW):
            what = "the acceptance of " * (self.action is DecisionKind.WITHDRAW)
            return f"{self.action.past} {what}{self.detail or 'regressions'} in {self.subject}"
        return " ".join(filter(None, (self.action.past, self.subject, self.detail)))
