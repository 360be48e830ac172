"""What requests about hiding, and for the record of decisions, may hold."""

from pydantic import Field

from speedgate.alerts.schemas import Reason
from speedgate.history.schemas import Id, Text
from speedgate.model.validation import Strict, blank_is_unset


class Hiding(Strict):
    reason: Reason | None = None

    _blank = blank_is_unset("reason")


class SuiteHiding(Hiding):
    suite: Text


class DecisionsPage(Strict):
    limit: int = Field(default=100, ge=1, le=500)
    before: Id | None = Field(default=None, description="Only those with a lower id")
