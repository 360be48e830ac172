"""Read what a caller asks of the alerts."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from speedgate.model import Action, AlertKind, AlertState
from speedgate.model.validation import Name, Strict, UnchangedSince

Reason = Annotated[str, Field(max_length=2_000, pattern=r"^[^\x00]*$")]


class AlertFilter(Strict):
    limit: int = Field(default=50, ge=1, le=200)
    before: int | None = Field(default=None, ge=1, description="Only alerts with a lower id")
    state: AlertState | None = None
    kind: AlertKind | None = None
    branch: Name | None = None
    series: int | None = Field(default=None, ge=1, description="Only alerts of this series")


class Triage(Strict):
    """What to do with an alert."""

    action: Action
    reason: Reason | None = Field(default=None, description="Needed to acknowledge")
    days: float | None = Field(
        default=None, gt=0, le=3_650, description="How long to mute. Default: until unmuted"
    )
    unchanged_since: UnchangedSince = None

    @field_validator("reason", "days", mode="before")
    @classmethod
    def _blank_is_unset(cls, value: Any) -> Any:
        return value.strip() or None if isinstance(value, str) else value

    @model_validator(mode="after")
    def _fits_the_action(self) -> Self:
        if self.action is Action.ACKNOWLEDGE and self.reason is None:
            raise ValueError("to acknowledge an alert, give a reason")
        if self.action is not Action.MUTE and self.days is not None:
            raise ValueError("days applies only to mute")
        return self


class Pin(Strict):
    """A run, or every run of a commit, to measure drift from."""

    run: int | None = None
    commit: Name | None = Field(default=None, description="May be abbreviated")

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.run is None) == (self.commit is None):
            raise ValueError("give either a run or a commit")
        return self
