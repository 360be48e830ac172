"""The median and the uncertainty of samples that another tool took, in any unit and of any sign."""

import functools
import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from speedgate.analysis.timing.estimates import QUARTILE, Estimate
from speedgate.model import Samples

ENOUGH_FOR_QUARTILES = 8


@dataclass(frozen=True)
class Spread:
    margin: float | None = None
    """Half the width of the 95% interval, in the value's unit."""
    rsd: float | None = None

    def around(self, value: float) -> tuple[float | None, float | None]:
        """The interval around a value. For a positive value it stays positive."""
        if self.margin is None:
            return None, None
        low, high = value - self.margin, value + self.margin
        return (value * (value / high) if low <= 0 < value else low), high


def of_one_process(deviation: float, count: int, rsd: float | None = None) -> Spread:
    """The spread of one process's samples.

    Such samples agree more closely than separate runs would, so the interval stays as wide as their
    quartiles, however many there are.
    """
    return Spread(deviation * max(_margin(count), QUARTILE), rsd) if count > 1 else Spread()


def of_quartiles(first: float, third: float, count: int, rsd: float | None = None) -> Spread:
    deviation = abs(third - first) / (2 * QUARTILE)
    return of_one_process(deviation, count, rsd)


def of_samples(samples: Samples) -> tuple[float, Spread]:
    every = sorted(itertools.chain.from_iterable(samples))
    if len(every) == 1:
        return every[0], Spread()
    value, mean = statistics.median(every), statistics.fmean(every)
    rsd = _stdev(every) / abs(mean) if mean else None
    if len(samples) == 1:
        return value, of_one_process(_deviation(every), len(every), rsd)
    medians = every if len(samples) == len(every) else sorted(map(statistics.median, samples))
    return value, Spread(_deviation(medians) * _margin(len(medians)), rsd)


@functools.cache
def _margin(count: int) -> float:
    return Estimate(0.0, 1 / math.sqrt(count), count - 1).margin()


def _deviation(ordered: Sequence[float]) -> float:
    """A standard deviation. With enough values it comes from quartiles, to resist outliers."""
    if len(ordered) < ENOUGH_FOR_QUARTILES:
        return _stdev(ordered)
    quarter = len(ordered) // 4
    return (ordered[-1 - quarter] - ordered[quarter]) / (2 * QUARTILE)


def _stdev(ordered: Sequence[float]) -> float:
    # statistics.stdev works in fractions, which would take most of an import's time.
    if ordered[0] == ordered[-1]:
        return 0.0
    return math.dist(ordered, [statistics.fmean(ordered)] * len(ordered)) / math.sqrt(
        len(ordered) - 1
    )
