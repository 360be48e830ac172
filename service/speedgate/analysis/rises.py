"""The steps for the worse in a track, and whether they still stand."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from speedgate.analysis.steps import CONTEXT, SHORTEST, change_points
from speedgate.analysis.track import NEAR, Track, level
from speedgate.model import Ending, Shift

DOUBT = 3
"""How many values to either side noise may have moved a step."""
PLAUSIBLE = 5
"""How much worse than the best place another may fit, in variances, and remain a suspect."""


@dataclass(frozen=True)
class Rise:
    """A step that starts after the index `good`, and no later than `bad`."""

    cut: int
    good: int
    bad: int
    before: float
    after: float
    abrupt: bool
    blamed: bool
    """On the code: the commit changed, and the speedup, if there is one, fell too."""
    undone: bool


class Levels:
    """A track, cut at its change points."""

    def __init__(self, track: Track, starts: Iterable[int]) -> None:
        """At each of `starts`, a history of its own begins."""
        self._track, self._bounds = track, [0]
        values = [each.value for each in track.readings]
        for start, end in itertools.pairwise([0, *sorted(set(starts)), len(track)]):
            self._bounds += [*(start + cut for cut in change_points(values[start:end])), end]
        cuts = self._bounds[1:-1]
        # A slope is cut into small steps, and shows as a slope only across them.
        self._walls = [0, *(cut for cut in cuts if not track.may_slope(cut)), len(track)]

    def rises(self) -> list[Rise]:
        """Oldest first, down to half the threshold: a known step may have shrunk a little."""
        found = (self._rise(*self._bounds[at : at + 3]) for at in range(len(self._bounds) - 2))
        return [each for each in found if each is not None]

    def is_undone(self, since: int, before: float, after: float, loss: float = math.nan) -> bool:
        """Whether a level that began after `since` was back at `before`, or at that `loss`."""
        track = self._track
        slack = track.slack(before, after)
        spans = [slice(*each) for each in itertools.pairwise(self._bounds) if each[0] > since]
        if (recent := len(track) - track.enough(len(track), (after - before) / 2)) > since:
            spans.append(slice(recent, None))
        return any(
            _is_under(track.heights[span].tolist(), before + slack)
            or _is_under(track.losses[span].tolist(), loss + slack / 2)
            for span in spans
        )

    def _rise(self, start: int, cut: int, end: int) -> Rise | None:
        track = self._track
        earlier, later = slice(max(start, cut - NEAR), cut), slice(cut, min(end, cut + NEAR))
        before, after = level(track.heights[earlier]), level(track.heights[later])
        if after - before < track.least(before) / 2:
            return None
        first, last = max(start + 1, cut - DOUBT), min(end - 1, cut + DOUBT)
        usual = track.noise(cut)
        # A spike, or a value a quarter of the way between the levels, may belong to either.
        noise = max(usual, (after - before) / 8)
        costs = (
            np.minimum(np.abs(track.heights[first:last, None] - [before, after]) / noise, 3) ** 2
        )
        misfits = np.cumsum([0, *(costs[:, 0] - costs[:, 1])])
        suspects = first + np.flatnonzero(misfits <= misfits.min() + PLAUSIBLE)
        good, bad = int(suspects[0]) - 1, int(suspects[-1])
        commit, loss = track.readings[good].commit, level(track.losses[earlier])
        rerun = commit is not None and commit == track.readings[bad].commit
        machine = level(track.losses[later]) - loss < track.slack(before, after)
        left = max(wall for wall in self._walls if wall < cut)
        right = min(wall for wall in self._walls if wall > cut)
        # Under noise, the start of a slope looks like a step of about the threshold.
        slight = after - before < min(track.least(before) + 1.5 * usual, 10 * usual)
        early = slight and len(track) - cut < 2 * SHORTEST
        return Rise(
            cut=cut,
            good=good,
            bad=bad,
            before=before,
            after=after,
            abrupt=any(map(track.leaps, suspects.tolist()))
            or (not early and track.is_abrupt(left, cut, right)),
            blamed=not (rerun or machine),
            undone=self.is_undone(cut, before, after, math.nan if machine else loss),
        )


def recoveries(track: Track, steps: Iterable[Shift]) -> dict[int, int]:
    """For each step that was fixed, by its first bad run, the index at which that was.

    Change points alone would take its return for flapping, or for a step that never left. One that
    came soon after another is left out, since that is flapping.
    """
    fixed = {
        track.index[each.bad.run]: each
        for each in steps
        if each.ended is Ending.RECOVERED and each.bad.run in track.index
    }
    found = {}
    for previous, bad in itertools.pairwise([-CONTEXT, *sorted(fixed)]):
        middle = (track.height(fixed[bad].before) + track.height(fixed[bad].after)) / 2
        back = (track.heights < middle).tobytes().find(b"\1" * SHORTEST, bad + 1)
        if back > 0 and bad - previous >= CONTEXT:
            found[fixed[bad].bad.run] = back
    return found


def _is_under(values: list[float], bound: float) -> bool:
    """Their median is; but of the shortest level, all must be."""
    middle = sorted(each for each in values if not math.isnan(each))
    return len(middle) >= SHORTEST and middle[max(len(middle) // 2, SHORTEST - 1)] < bound
