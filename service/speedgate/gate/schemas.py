"""What requests about acceptances may hold."""

from typing import Annotated

from pydantic import Field, StringConstraints

from speedgate.model.validation import Name, Strict, UnchangedSince

Reason = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=1_000, pattern=r"^[^\x00]*$"),
]


Title = Annotated[str, Field(max_length=10_000)]


class AcceptanceFilter(Strict):
    filter: Name | None = Field(
        default=None, description="Only rows whose case id or metric contains this text"
    )
    case: Title | None = Field(default=None, description="Only the row with exactly this title")
    reason: Reason | None = Field(default=None, description="Why, for the record")
    unchanged_since: UnchangedSince = None


class Decision(AcceptanceFilter):
    """Which of a run's regressions are intended, and why."""

    reason: Reason = Field(description="Why the cost is intended")


class AcceptancesPage(Strict):
    limit: int = Field(default=100, ge=1, le=500)
    before: int | None = Field(default=None, ge=1, description="Only those with a lower id")
    branch: Name | None = None
