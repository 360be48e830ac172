"""What a request for profiles may hold."""

from pydantic import Field

from speedgate.model.validation import Strict, blank_is_unset


class ProfileQuery(Strict):
    """Which profiles to set side by side."""

    case: str | None = Field(default=None, description="A case's id, or text that ids contain")
    baseline: str | None = Field(
        default=None, description="Default: a paired run's `(base)`, or else every baseline"
    )
    against: int | None = Field(default=None, ge=1, description="Another run, to compare with")

    _blank = blank_is_unset("case", "baseline", "against")
