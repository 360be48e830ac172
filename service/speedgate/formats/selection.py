"""Read which of a run's results are wanted, and in which order."""

import re
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, field_validator

from speedgate.formats.policy import Name
from speedgate.model import Quantity, Result, Standing, Status

PAGE_SIZE = 100

PageNumber = Annotated[int, Field(ge=1, le=1_000_000)]
Order = Literal["case", "-case", "value", "-value", "rsd", "-rsd", "speedup", "-speedup"]


def natural(result: Quantity) -> list[tuple[str, int, str]]:
    """Puts n=200 before n=1000."""
    parts = re.findall(r"([^0-9]*)0*([0-9]*)", result.title.casefold())
    return [(text, len(number), number) for text, number in parts]


def search(q: str | None) -> Callable[[str], bool]:
    """Whether a text has every word of `q`, in any letter case."""
    words = set((q or "").casefold().split())
    return lambda text: all(map(text.casefold().__contains__, words))


KEYS: dict[str, Callable[[Result], Any]] = {
    "case": natural,
    "value": lambda result: result.value,
    "rsd": lambda result: result.rsd,
    "speedup": lambda result: result.headline and result.headline.speedup,
}


class Selection(BaseModel):
    q: Name | None = Field(default=None, description="Words that the case's id must all contain")
    suite: str | None = None
    metric: str | None = None
    status: Status | None = None
    standing: Standing | None = Field(default=None, description="Against the fastest baseline")
    sort: Order | None = Field(default=None, description="With -, descending. Default: as measured")

    @field_validator("q", "suite", "metric", "status", "standing", "sort", mode="before")
    @classmethod
    def _blank_is_any(cls, value: object) -> object:
        """A form sends its empty fields too."""
        return value or None

    @property
    def filters(self) -> dict[str, str]:
        """The fields of a result that must have a given value."""
        return self.model_dump(include={"suite", "metric", "status", "standing"}, exclude_none=True)

    def of(self, results: Iterable[Result]) -> list[Result]:
        """Results that lack what is sorted by come last, in either direction."""
        chosen = list(results)
        for name, wanted in self.filters.items():
            chosen = [each for each in chosen if getattr(each, name) == wanted]
        if self.q:
            matches = search(self.q)
            chosen = [each for each in chosen if matches(each.title)]
        if self.sort is None:
            return chosen
        keyed = [(KEYS[self.sort.removeprefix("-")](each), each) for each in chosen]
        ranked = [pair for pair in keyed if pair[0] is not None]
        ranked.sort(key=lambda pair: pair[0], reverse=self.sort.startswith("-"))
        return [each for _, each in ranked] + [each for key, each in keyed if key is None]
