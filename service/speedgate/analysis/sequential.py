"""Decide when a paired case has been sampled enough, and what that rule can detect."""

import math
import random
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from speedgate.analysis.estimates import estimate
from speedgate.analysis.evidence import LOOKS, Change
from speedgate.analysis.verdicts import POWER, Trend, tail_for, trend

CLEARING = 0.005
"""The chance that one look clears a case whose slowdown equals the threshold."""
RESAMPLES = 200


@dataclass(frozen=True)
class StoppingRule:
    """Looks at the pairs' log ratios at a few planned counts, each twice the one before.

    The gate divides its error rate among all of the looks, so whichever one ends the sampling,
    and for whatever reason, its intervals hold.
    """

    first: int
    threshold: float
    rows: int

    def settled(self, logs: Sequence[float], *, out_of_time: bool = False) -> bool:
        count = len(logs)
        if count >= self.first << (LOOKS - 1) or (out_of_time and count >= 2 * self.first):
            return True
        if count not in (self.first << look for look in range(LOOKS)):
            return False
        ratio, bar = estimate(logs), math.log1p(self.threshold)
        if abs(ratio.mean) + ratio.margin(CLEARING) < bar:
            return True
        # Nobody is blamed on the first look: the pairs that raised the suspicion are not enough.
        proven = self.trend(logs) in (Trend.WORSE, Trend.BETTER) and count > self.first
        return proven and abs(ratio.mean) - ratio.margin() > bar

    def trend(self, logs: Sequence[float]) -> Trend:
        return trend(Change(estimate(logs)), self.threshold, tail_for(self.rows, LOOKS))

    def follow(self, draw: Callable[[], float], affordable: float = math.inf) -> list[float]:
        """The log ratios that this rule would take from `draw`, given time for so many pairs."""
        logs: list[float] = []
        while not self.settled(logs, out_of_time=len(logs) >= affordable):
            logs.append(draw())
        return logs

    def detectable(self, noise: Sequence[float], affordable: float, rng: random.Random) -> float:
        """The least slowdown caught with probability POWER, from unchanged code's pairs."""
        centre = estimate(noise).mean

        def power(shift: float) -> float:
            def draw() -> float:
                return rng.choice(noise) - centre + shift

            trials = (self.follow(draw, affordable) for _ in range(RESAMPLES))
            return sum(self.trend(logs) is Trend.WORSE for logs in trials) / RESAMPLES

        low = math.log1p(self.threshold)
        high = low + 4 * statistics.stdev(noise)
        for _ in range(8):
            middle = (low + high) / 2
            low, high = (low, middle) if power(middle) >= POWER else (middle, high)
        return math.expm1(high)
