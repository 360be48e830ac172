"""Quantiles of Student's t. Importing scipy for them would add half to the time of a small gate."""

import functools
import math
from statistics import NormalDist

NEARLY_NORMAL = 1_000
"""From this many degrees of freedom, two corrections to the normal quantile are enough."""


@functools.lru_cache(maxsize=4096)
def t_quantile(freedom: float, tail: float) -> float:
    """The value that t exceeds with probability `tail`, which must be under a half."""
    if not freedom > 0:
        return math.nan
    z = -NormalDist().inv_cdf(tail)
    t = z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)
    # Newton's method on logarithms, in which a heavy tail is nearly a straight line.
    while freedom < NEARLY_NORMAL:
        ratio = _tail_over_density(t, freedom)
        step = (_log_density(t, freedom) + math.log(ratio / tail)) * ratio / t
        t *= math.exp(step)
        if abs(step) < 1e-5:  # The error that remains is about its square.
            break
    return t


def _log_density(t: float, freedom: float) -> float:
    half = freedom / 2
    scale = math.lgamma(half + 0.5) - math.lgamma(half) - math.log(freedom * math.pi) / 2
    return scale - (half + 0.5) * math.log1p(t * t / freedom)


def _tail_over_density(t: float, freedom: float) -> float:
    """By the continued fraction of the incomplete beta function, evaluated from its far end."""
    half, x = freedom / 2, freedom / (freedom + t * t)
    rest = 1.0
    for n in range(4 + int(40 / t), 0, -1):
        rest = 1 + n * (0.5 - n) * x / ((half + 2 * n - 1) * (half + 2 * n) * rest)
        odd = (half + n - 1) * (half + n - 0.5) * x / ((half + 2 * n - 2) * (half + 2 * n - 1))
        rest = 1 - odd / rest
    return t / (freedom * rest)
