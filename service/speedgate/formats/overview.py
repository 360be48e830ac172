"""What the overview is asked with."""

from pydantic import Field

from speedgate.formats.policy import Name
from speedgate.formats.problems import Strict
from speedgate.formats.selection import PageNumber


class Outlook(Strict):
    """Which suites to give."""

    base_branch: Name | None = Field(
        default=None, description="Default: the first base branch with runs, or the busiest"
    )
    testbed: Name | None = None
    page: PageNumber = 1
