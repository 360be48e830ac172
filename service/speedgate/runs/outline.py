"""What is said of a run's results as a whole: their counts, their averages and their extremes."""

import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Self

from speedgate.model import SECONDS, Result, Standing, Status
from speedgate.render.cases import parameter_names
from speedgate.render.figures import times

MOST_FAILURES = 10
MOST_CHARTED = 60


@dataclass(frozen=True)
class Average:
    """The geometric mean of some results' speedups over their fastest baselines."""

    speedup: float | None
    cases: int
    unchecked: bool
    """Nothing shows that the output of one of those cases is right."""

    @classmethod
    def of(cls, results: Iterable[Result]) -> Self:
        compared = [each for each in results if each.speedup]
        speedups = [each.baselines[0].speedup for each in compared]
        mean = statistics.geometric_mean(speedups) if speedups else None
        return cls(mean, len(compared), any(each.checked is False for each in compared))

    @property
    def text(self) -> str:
        return times(self.speedup) + " (not all checked)" * self.unchecked


@dataclass(frozen=True, kw_only=True)
class Outline:
    """Those of large runs are stored, so a new field needs a default or a migration."""

    statuses: dict[Status, int]
    standings: dict[Standing, int]
    other_output: int
    """How many results have another output than the base."""
    unchecked: int
    """How many more are `ok` although nothing shows that their output is right."""
    average: Average
    suites: dict[str, Average]
    metrics: list[str]
    parameters: list[str]
    plain_times: int
    """How many times have no baseline."""

    @classmethod
    def of(cls, results: Sequence[Result]) -> Self:
        suites: dict[str, list[Result]] = {}
        for each in results:
            suites.setdefault(each.suite, []).append(each)
        return cls(
            statuses=Counter(each.status for each in results),
            standings=Counter(filter(None, (each.standing for each in results))),
            other_output=sum(each.output_differs for each in results),
            unchecked=sum(each.checked is False and not each.output_differs for each in results),
            average=Average.of(results),
            suites={suite: Average.of(own) for suite, own in suites.items()},
            metrics=list(dict.fromkeys(each.metric for each in results)),
            parameters=parameter_names(results),
            plain_times=len(_plain_times(results)),
        )

    @property
    def total(self) -> int:
        return sum(self.statuses.values())

    @property
    def output_doubts(self) -> str:
        counts = {
            "with another output than the base": self.other_output,
            "not checked": self.unchecked,
        }
        return ", ".join(f"{number:,} {what}" for what, number in counts.items() if number)


def first_failures(results: Iterable[Result]) -> list[Result]:
    return [each for each in results if each.status.broken][:MOST_FAILURES]


def charted_speedups(results: Iterable[Result]) -> list[Result]:
    return _extremes([each for each in results if each.speedup], "speedup")


def charted_times(results: Iterable[Result]) -> list[Result]:
    return _extremes(_plain_times(results), "value")


def notable(results: Sequence[Result]) -> list[Result]:
    """The results that every page of a run shows, outside its tables."""
    return first_failures(results) + charted_speedups(results) + charted_times(results)


def _plain_times(results: Iterable[Result]) -> list[Result]:
    return [each for each in results if each.value and each.unit == SECONDS and not each.baselines]


def _extremes(results: list[Result], figure: str) -> list[Result]:
    if len(results) <= MOST_CHARTED:
        return results
    ranked = sorted(results, key=attrgetter(figure))
    return ranked[: MOST_CHARTED // 2] + ranked[-MOST_CHARTED // 2 :]
