"""Describe a series' points as levels, and the steps between them."""

import itertools
import math
from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from speedgate.analysis.changes.steps import BRIEF, change_points
from speedgate.model import Direction, Point, Step

NEAR = 10
"""How many values on each side of a step give its two levels."""


def comparable(points: Sequence[Point]) -> list[list[Point]]:
    """Split the points wherever the benchmark's source changed."""
    return [list(group) for _, group in itertools.groupby(points, lambda point: point.source)]


class Sized(NamedTuple):
    """A step that starts at the index `cut`."""

    cut: int
    before: float
    after: float


def sized(values: Sequence[float], start: int, cut: int, end: int) -> Sized | None:
    """Place and size the change point `cut`, for charts and alerts alike.

    Its neighbours are at `start` and `end`. A long level may drift, so only the values near the
    step count. If the values move the other way at `cut` itself, the step goes to the largest
    move its way nearby. None if there is none.
    """

    def at(index: int) -> Sized:
        sides = values[max(start, index - NEAR) : index], values[index : min(end, index + NEAR)]
        # Halved, so that the mean of two middle values cannot overflow.
        return Sized(index, *(2 * median(each / 2 for each in side) for side in sides))

    found = at(cut)
    sign = (found.after > found.before) - (found.after < found.before)
    nearby = range(max(start + 1, cut - BRIEF), min(end - 1, cut + BRIEF) + 1)
    moves = {index: sign * (values[index] - values[index - 1]) for index in nearby}
    if moves[cut] <= 0:
        found = at(max(moves, key=moves.__getitem__))
    return found if moves[found.cut] > 0 and sign * (found.after - found.before) > 0 else None


def find_steps(points: Sequence[Point]) -> Iterator[Step]:
    for stretch in comparable(points):
        values = [point.value for point in stretch]
        bounds = [0, *change_points(values), len(values)]
        found = (sized(values, *bounds[at : at + 3]) for at in range(len(bounds) - 2))
        for cut, before, after in filter(None, found):
            change = (after - before) / abs(before) if before else math.inf
            yield Step(
                previous=stretch[cut - 1].run,
                run=stretch[cut].run,
                before=before,
                after=after,
                change=change if math.isfinite(change) else None,
                better=(after > before) == (points[-1].direction is Direction.HIGHER),
            )
