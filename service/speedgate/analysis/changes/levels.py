"""Describe a series' points as levels, and the steps between them."""

import itertools
import math
from collections.abc import Iterator, Sequence
from statistics import median

from speedgate.analysis.changes.steps import change_points
from speedgate.model import Direction, Point, Step


def comparable(points: Sequence[Point]) -> list[list[Point]]:
    """Split the points wherever the benchmark's source changed."""
    return [list(group) for _, group in itertools.groupby(points, lambda point: point.source)]


def find_steps(points: Sequence[Point]) -> Iterator[Step]:
    for stretch in comparable(points):
        values = [point.value for point in stretch]
        starts = change_points(values)
        bounds = itertools.pairwise([0, *starts, len(values)])
        levels = [median(values[start:end]) for start, end in bounds]
        for start, (before, after) in zip(starts, itertools.pairwise(levels), strict=True):
            change = (after - before) / abs(before) if before else math.inf
            yield Step(
                previous=stretch[start - 1].run,
                run=stretch[start].run,
                before=before,
                after=after,
                change=change if math.isfinite(change) else None,
                better=(after > before) == (points[-1].direction is Direction.HIGHER),
            )
