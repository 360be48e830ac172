"""What a request for the overview may hold."""

from pydantic import Field

from speedgate.model.validation import Name, Strict
from speedgate.runs.schemas import PageNumber


class OverviewQuery(Strict):
    """Which suites to give."""

    base_branch: Name | None = Field(
        default=None, description="Default: the first base branch with runs, or the busiest"
    )
    testbed: Name | None = None
    page: PageNumber = 1
