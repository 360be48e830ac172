"""Find the steps for the worse in a series, and whether each has since recovered."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from speedgate.analysis.alerts.series import ScaledSeries, level
from speedgate.analysis.changes.levels import NEAR, sized
from speedgate.analysis.changes.steps import CONTEXT, SHORTEST, change_points
from speedgate.model import Ending, Shift

DOUBT = 3
"""Noise may misplace a step by this many values in either direction."""
PLAUSIBLE = 5
"""A position stays a candidate for a step if it fits within this many variances of the best."""


@dataclass(frozen=True)
class Worsening:
    """A step that starts after the index `good`, and no later than `bad`."""

    cut: int
    good: int
    bad: int
    before: float
    after: float
    abrupt: bool
    blamed: bool
    """The code is the cause: the commit changed, and the speedup, if there is one, fell too."""
    undone: bool


class Levels:
    """A series, cut at its change points."""

    def __init__(self, scaled: ScaledSeries, starts: Iterable[int]) -> None:
        """Change points are searched for separately after each index in `starts`."""
        self._scaled, self._bounds = scaled, [0]
        self._values = values = [each.value for each in scaled.points]
        for start, end in itertools.pairwise([0, *sorted(set(starts)), len(scaled)]):
            self._bounds += [*(start + cut for cut in change_points(values[start:end])), end]
        cuts = self._bounds[1:-1]
        # Change points cut a slope into small steps. These are the cuts too large to be such.
        self._walls = [0, *(cut for cut in cuts if not scaled.may_slope(cut)), len(scaled)]

    def rises(self) -> list[Worsening]:
        """The steps for the worse, oldest first.

        They include those of half the threshold, since a known step may have shrunk a little.
        """
        found = (self._rise(*self._bounds[at : at + 3]) for at in range(len(self._bounds) - 2))
        return [each for each in found if each is not None]

    def is_undone(self, since: int, before: float, after: float, loss: float = math.nan) -> bool:
        """Whether the value is back at `before`, or the speedup at `loss`, after `since`."""
        scaled = self._scaled
        slack = scaled.slack(before, after)
        spans = [slice(*each) for each in itertools.pairwise(self._bounds) if each[0] > since]
        if (recent := len(scaled) - scaled.enough(len(scaled), (after - before) / 2)) > since:
            spans.append(slice(recent, None))
        return any(
            _is_under(scaled.heights[span].tolist(), before + slack)
            or _is_under(scaled.losses[span].tolist(), loss + slack / 2)
            for span in spans
        )

    def _rise(self, start: int, cut: int, end: int) -> Worsening | None:
        scaled = self._scaled
        if (step := sized(self._values, start, cut, end)) is None:
            return None
        found, cut = cut, step.cut
        earlier, later = slice(max(start, cut - NEAR), cut), slice(cut, min(end, cut + NEAR))
        before, after = scaled.height(step.before), scaled.height(step.after)
        if after - before < scaled.least(before) / 2:
            return None
        first, last = max(start + 1, cut - DOUBT), min(end - 1, cut + DOUBT)
        usual = scaled.noise(cut)
        # A spike, or a value a quarter of the way between the levels, may belong to either.
        noise = max(usual, (after - before) / 8)
        costs = (
            np.minimum(np.abs(scaled.heights[first:last, None] - [before, after]) / noise, 3) ** 2
        )
        misfits = np.cumsum([0, *(costs[:, 0] - costs[:, 1])])
        suspects = first + np.flatnonzero(misfits <= misfits.min() + PLAUSIBLE)
        good, bad = min(int(suspects[0]), cut) - 1, max(int(suspects[-1]), cut)
        commit, loss = scaled.points[good].commit, level(scaled.losses[earlier])
        rerun = commit is not None and commit == scaled.points[bad].commit
        machine = level(scaled.losses[later]) - loss < scaled.slack(before, after)
        left = max(wall for wall in self._walls if wall < min(found, cut))
        right = min(wall for wall in self._walls if wall > max(found, cut))
        # Under noise, the start of a slope looks like a step of about the threshold.
        slight = after - before < min(scaled.least(before) + 1.5 * usual, 10 * usual)
        early = slight and len(scaled) - cut < 2 * SHORTEST
        return Worsening(
            cut=cut,
            good=good,
            bad=bad,
            before=before,
            after=after,
            abrupt=any(map(scaled.leaps, suspects.tolist()))
            or (not early and scaled.is_abrupt(left, cut, right)),
            blamed=not (rerun or machine),
            undone=self.is_undone(cut, before, after, math.nan if machine else loss),
        )


def recoveries(scaled: ScaledSeries, steps: Iterable[Shift]) -> dict[int, int]:
    """Map the first bad run of each recovered step to the index at which it recovered.

    The search for change points restarts there. Otherwise a second regression would look like
    flapping, or like the first one never having ended. A step soon after another is left out, since
    that really is flapping.
    """
    fixed = {
        scaled.index[each.bad.run]: each
        for each in steps
        if each.ended is Ending.RECOVERED and each.bad.run in scaled.index
    }
    found = {}
    for previous, bad in itertools.pairwise([-CONTEXT, *sorted(fixed)]):
        middle = (scaled.height(fixed[bad].before) + scaled.height(fixed[bad].after)) / 2
        back = (scaled.heights < middle).tobytes().find(b"\1" * SHORTEST, bad + 1)
        if back > 0 and bad - previous >= CONTEXT:
            found[fixed[bad].bad.run] = back
    return found


def _is_under(values: list[float], bound: float) -> bool:
    """Whether the median is under `bound`. With only a few values, all must be."""
    middle = sorted(each for each in values if not math.isnan(each))
    return len(middle) >= SHORTEST and middle[max(len(middle) // 2, SHORTEST - 1)] < bound
