"""What a request for a comparison may hold."""

from typing import Annotated, Literal

from pydantic import Field

from speedgate.model import Verdict
from speedgate.model.validation import Name, Strict, Threshold

SideName = Annotated[
    str,
    Field(
        min_length=1,
        max_length=4_500,
        pattern=r"^[^\x00-\x1f]*$",
        description="A run's id, a branch or a commit; `run:`, `branch:` or `commit:` says which",
    ),
]
Order = Literal[
    "case", "-case", "change", "-change", "increased_performance", "-increased_performance"
]


class ComparisonFilter(Strict):
    """Which of a comparison's rows to give, and in which order."""

    q: Name | None = Field(default=None, description="Words that a case's id must all contain")
    suite: Name | None = None
    metric: Name | None = None
    verdict: Verdict | None = None
    sort: Order | None = Field(default=None, description="Default: the worst verdict first")

    @property
    def folds(self) -> bool:
        """Whether unchanged rows are folded away. A search or a sort shows them with the rest."""
        return not (self.q or self.verdict or self.sort)


class ComparisonQuery(ComparisonFilter):
    base: SideName
    head: SideName
    testbed: Name | None = Field(default=None, description="Default: one that both sides have")
    threshold: Threshold | None = Field(
        default=None, description="Default: that of the policy that last judged head, or else 5%"
    )
