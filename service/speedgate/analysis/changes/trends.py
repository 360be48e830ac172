"""Follow a suite's geomean while its cases come and go."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Logs = tuple[NDArray[np.uint64], NDArray[np.float32]]
"""One run's cases, and the log of each one's figure: NaN where it has none."""

LIMIT = 200.0
"""The largest logarithm of a level, so that no history overflows."""


def chained(runs: Sequence[Logs]) -> tuple[list[float | None], float | None]:
    """Return each run's level relative to the first run's, and the overall change.

    Each case keeps its last offset from the level. A run's level is estimated from the cases that
    it shares with earlier runs, so adding or removing a case does not move it. The change is last /
    first - 1, or None if no case was seen twice.
    """
    cases = np.unique(np.concatenate([keys for keys, _ in runs]))
    distances = np.full(len(cases), np.nan)
    levels: list[float | None] = []
    level, linked = 0.0, False
    for keys, logs in runs:
        known = ~np.isnan(logs)
        places, figures = cases.searchsorted(keys[known]), logs[known].astype(float)
        implied = figures - distances[places]
        implied = implied[~np.isnan(implied)]
        if len(implied):
            level, linked = max(-LIMIT, min(implied.sum() / len(implied), LIMIT)), True
        distances[places] = figures - level
        levels.append(math.exp(level) if len(figures) else None)
    return levels, math.expm1(level) if linked else None
