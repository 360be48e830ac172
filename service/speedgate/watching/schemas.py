"""What a request for an investigation may hold."""

from pydantic import Field

from speedgate.model.validation import Name, Strict, blank_is_unset


class InvestigationRequest(Strict):
    repository: Name | None = Field(
        default=None, description="As registered on a worker. Needed only if it could be several"
    )

    _blank = blank_is_unset("repository")
