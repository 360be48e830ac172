"""What a search for series, and a request for a history, may hold."""

from datetime import date
from typing import Annotated, Self

from pydantic import Field, model_validator

from speedgate.model.validation import Name, Strict

MOST_POINTS = 10_000

Id = Annotated[int, Field(ge=1, lt=2**63)]
Text = Annotated[str, Field(max_length=2_000, pattern=r"^[^\x00]*$")]


class SeriesSearch(Strict):
    q: Name | None = Field(default=None, description="Words that the case's id must all contain")
    suite: Text | None = None
    metric: Text | None = None
    testbed: Text | None = None
    branch: Name | None = Field(default=None, description="Only series that this branch measured")
    after: Id | None = Field(default=None, description="Only series with a higher id")
    limit: int = Field(default=50, ge=1, le=200)


class HistoryRange(Strict):
    """The latest `limit` runs of a branch that fall within the bounds."""

    branch: Name | None = Field(default=None, description="`main`, if that measured the series")
    limit: int = Field(default=100, ge=1, le=MOST_POINTS)
    since: date | None = Field(default=None, description="The first day of commits, in UTC")
    until: date | None = Field(default=None, description="The last day")
    through: Id | None = Field(default=None, description="Nothing after this run in commit order")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError(f"since ({self.since}) is after until ({self.until}): swap them")
        return self
