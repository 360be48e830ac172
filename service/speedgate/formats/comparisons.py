"""What a comparison is asked with."""

from typing import Annotated, Literal

from pydantic import Field

from speedgate.formats.policy import Name, Threshold
from speedgate.formats.problems import Strict
from speedgate.model import Policy, Verdict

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


class Narrowing(Strict):
    """Which of a comparison's rows to give, and in which order."""

    q: Name | None = Field(default=None, description="Words that a case's id must all contain")
    suite: Name | None = None
    metric: Name | None = None
    verdict: Verdict | None = None
    sort: Order | None = Field(default=None, description="Default: the worst verdict first")

    @property
    def folds(self) -> bool:
        """Whoever searches or sorts wants the unchanged rows among the others."""
        return not (self.q or self.verdict or self.sort)


class Question(Narrowing):
    base: SideName
    head: SideName
    testbed: Name | None = Field(default=None, description="Default: one that both sides have")
    threshold: Threshold = Policy.threshold
