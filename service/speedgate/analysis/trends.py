"""Follow a suite's geomean while its cases come and go."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Logs = tuple[NDArray[np.uint64], NDArray[np.float32]]
"""One run's cases, and the log of each one's figure: NaN where it has none."""

LIMIT = 200.0
"""Of a level's log, so that no history overflows."""


def chained(runs: Sequence[Logs]) -> tuple[list[float | None], float | None]:
    """Each run's level over the first's, and last / first - 1 if any case was seen twice.

    A case remembers how far from the level it last was. A run's level is what the cases that it
    shares with earlier runs then imply, so a new case moves nothing, nor does one that leaves.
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
