"""Decide when a paired case has been sampled enough, and what that rule can detect."""

import math
import random
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from speedgate.analysis.timing.estimates import estimate
from speedgate.analysis.verdicts.evidence import LOOKS, Change, Movement, tail_for
from speedgate.analysis.verdicts.judging import POWER, movement

RESAMPLES = 200


class SamplingRule(Protocol):
    def settled(self, logs: Sequence[float], *, out_of_time: bool = False) -> bool:
        """Whether a case with these log ratios, one for each pair, needs no further pair."""


@dataclass(frozen=True)
class StoppingRule:
    """Examines the pairs' log ratios at a few planned counts, each twice the one before.

    Each examination is a look. The gate divides its error rate among all the looks, so its
    intervals hold whenever the sampling ends.
    """

    first: int
    threshold: float
    rows: int
    repeatable: bool = False
    """The figures are counts, so a slow spell of the machine cannot pass for a change."""

    def settled(self, logs: Sequence[float], *, out_of_time: bool = False) -> bool:
        count = len(logs)
        if count >= self.first << (LOOKS - 1) or (out_of_time and count >= 2 * self.first):
            return True
        if count not in (self.first << look for look in range(LOOKS)):
            return False
        ratio, bar = estimate(logs), math.log1p(self.threshold)
        margin, trend = ratio.margin(tail_for(self.rows, LOOKS)), self.trend(logs)
        if abs(ratio.mean) + margin <= bar:
            return True
        # A change in time is never final at the first look: further pairs must confirm it.
        if count == self.first and not self.repeatable:
            return False
        if trend is Movement.UNSURE:
            # A gain that may be under the threshold is not worth more than two looks.
            return ratio.mean + margin <= bar and ratio.mean > -2 * bar
        return trend is Movement.BETTER or ratio.mean - ratio.margin() > bar

    def trend(self, logs: Sequence[float]) -> Movement:
        return movement(Change(estimate(logs)), self.threshold, tail_for(self.rows, LOOKS))

    def follow(self, draw: Callable[[], float], affordable: float = math.inf) -> list[float]:
        """Simulate the rule: draw log ratios until it stops, with time for `affordable` pairs."""
        logs: list[float] = []
        while not self.settled(logs, out_of_time=len(logs) >= affordable):
            logs.append(draw())
        return logs

    def detectable(self, noise: Sequence[float], affordable: float, rng: random.Random) -> float:
        """The smallest slowdown caught with probability POWER, given pairs from unchanged code."""
        centre = estimate(noise).mean

        def power(shift: float) -> float:
            def draw() -> float:
                return rng.choice(noise) - centre + shift

            trials = (self.follow(draw, affordable) for _ in range(RESAMPLES))
            return sum(self.trend(logs) is Movement.WORSE for logs in trials) / RESAMPLES

        low = math.log1p(self.threshold)
        high = low + 4 * statistics.stdev(noise)
        for _ in range(8):
            middle = (low + high) / 2
            low, high = (low, middle) if power(middle) >= POWER else (middle, high)
        return math.expm1(high)
