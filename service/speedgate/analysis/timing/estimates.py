"""Means of logarithms, with the uncertainty that Student's t gives them."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from speedgate.analysis.timing.student import t_quantile
from speedgate.model import Samples

CONFIDENCE = 0.95
TAIL = (1 - CONFIDENCE) / 2
NORMAL = 1e6
"""Degrees of freedom at which Student's t is the normal distribution."""
QUARTILE = 0.6745
"""How many standard deviations the quartiles of a normal distribution lie from its median."""


@dataclass(frozen=True)
class Estimate:
    """The logarithm of a time or of a ratio, with its standard error."""

    mean: float
    error: float
    freedom: float
    """The degrees of freedom behind `error`; at least 1."""

    def margin(self, tail: float = TAIL) -> float:
        """How far beyond `mean` the truth lies, on one side, with probability `tail`."""
        return self.error * t_quantile(self.freedom, tail)

    def interval(self, tail: float = TAIL) -> tuple[float, float]:
        margin = self.margin(tail)
        return bounded_exp(self.mean - margin), bounded_exp(self.mean + margin)


def bounded_exp(logarithm: float) -> float:
    """exp(), kept finite and positive however wide an interval is."""
    return math.exp(min(max(logarithm, -100.0), 100.0))


def estimate(logs: Sequence[float]) -> Estimate:
    """A trimmed mean of two or more independent values, one for each process or pair.

    A tenth of the values is trimmed at each end, so fewer than ten are not trimmed. From 24 values
    on it is a third: a case needs so many only on a machine that disturbs much of the work. The
    standard error is Tukey and McLaughlin's, from the winsorised variance.
    """
    trim = len(logs) // (10 if len(logs) < 24 else 3)
    kept = sorted(logs)[trim : len(logs) - trim]
    moved = kept + [kept[0], kept[-1]] * trim
    centre, freedom = statistics.fmean(moved), len(kept) - 1
    variance = math.fsum((log - centre) ** 2 for log in moved) / freedom
    return Estimate(statistics.fmean(kept), math.sqrt(variance / len(kept)), freedom)


def log_ratio(over: Sequence[float], under: Sequence[float]) -> float:
    """One process's ratio of two variants, from turns taken side by side."""
    return statistics.median(math.log(a / b) for a, b in zip(over, under, strict=True))


def speedup(baseline: Samples, candidate: Samples) -> Estimate:
    """Estimate baseline time over candidate time."""
    # Turns in one process share its memory layout and agree too well, so each process counts once.
    return estimate([log_ratio(*turns) for turns in zip(baseline, candidate, strict=False)])


def median(samples: Samples) -> float:
    """The median time, each process counting once."""
    return statistics.median(map(statistics.median, samples))


def time_interval(samples: Samples) -> tuple[float, float]:
    low, high = estimate([math.log(statistics.median(turns)) for turns in samples]).interval()
    return min(low, median(samples)), max(high, median(samples))


def rsd(samples: Samples) -> float:
    every = [sample for turns in samples for sample in turns]
    return statistics.stdev(every) / statistics.fmean(every)
