"""Decide which excursions are regressions, by what the base branch's own runs have done.

A row's score is its excursion over its standard error, and a run's score is that of its worst row.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from speedgate.analysis.timing.student import t_quantile
from speedgate.analysis.verdicts.evidence import Movement
from speedgate.analysis.verdicts.excursions import Excursions, shrunk
from speedgate.analysis.verdicts.levels import Flags, Floats, Integers, counts, for_each

RARE = 0.0025
"""One run blocks alone if its score is one that this share of unchanged runs would reach."""
TAIL = 0.25
"""A score that is 16 times as rare is taken to be twice as large."""
SUSPECT_SHARE = 0.25
"""At most about this share of unchanged runs has a suspect."""
TWICE = 1.25
"""To settle a suspect, two runs must both show it this much more clearly than three."""


class Bars(NamedTuple):
    """The scores that unchanged runs seldom reach, and that they reach now and then."""

    blocking: float
    suspect: float


@dataclass(frozen=True)
class Replay:
    """The past runs that would have blocked or had a suspect, each judged alone."""

    blocked: set[int] = field(default_factory=set)
    lasting: set[int] = field(default_factory=set)
    """Those of the blocked runs whose slowdown stayed."""
    suspect: set[int] = field(default_factory=set)

    def __or__(self, other: "Replay") -> "Replay":
        return Replay(
            self.blocked | other.blocked, self.lasting | other.lasting, self.suspect | other.suspect
        )


class Calibration:
    def __init__(self, found: Excursions, tail: float, rows: int) -> None:
        """`tail` is the chance of a false alarm that each of the run's `rows` may have."""
        self._found = found
        # Without a floor, a blip in a series with next to no noise would have a vast score.
        self._least_error = np.maximum(found.thresholds / 10, 1e-12)
        noise = (found.past >= 0.6 * found.thresholds) & ~found.lasted
        scores = found.past / np.maximum(found.past_errors, self._least_error)
        scores = np.where(noise, scores, 0 * scores)
        self._scored = counts(scores)
        self._worst_first = np.pad(np.sort(np.fmax(scores, -1))[:, ::-1], ((0, 0), (0, 2)))
        worst = np.sort(_worst_by_run(scores, found.runs))[::-1]
        # The very worst run is left out: one freak must not hide regressions for 100 runs.
        second = worst[1] * (2 / (len(worst) * RARE)) ** TAIL if len(worst) > 1 else 0.0
        usual = worst[max(1, int(len(worst) * SUSPECT_SHARE))] if len(worst) > 1 else 0.0
        self._from_history = Bars(second, usual)
        self._significant = _quantiles(found.freedom, tail)
        # An assumed noise is a generous one, so it is not also widened for the number of rows.
        self._unusual = np.where(
            found.assumed > 0,
            _quantiles(found.freedom, 0.05),
            _quantiles(found.freedom, min(0.05, SUSPECT_SHARE / rows)),
        )

    def blocking(self, errors: Floats) -> Floats:
        """The excursions beyond which one run blocks alone."""
        return self._bar(errors, self._significant, self._from_history.blocking)

    def suspect(self, errors: Floats) -> Floats:
        return self._bar(errors, self._unusual, self._from_history.suspect)

    def movements(
        self, sizes: Floats, slack: Floats, errors: Floats, plain: Floats
    ) -> list[Movement]:
        """Judge all the runs of the commit together.

        `plain` is `sizes` with the shifts left in, and `slack` is how much of `sizes` may still be
        the machine's.
        """
        sure, bar = shrunk(sizes, slack), self.suspect(errors)
        worse, better = (self._proven(sign * sure, errors, sign * plain) for sign in (1, -1))
        suspected = (self._shown(sure, bar, plain) >= 1).any(axis=1)
        # A rerun clears a suspect by showing under half of the bar.
        unsettled = suspected & (_agreed(self._shown(sizes, bar, plain)) >= 0.5)
        kinds = Movement.WORSE, Movement.BETTER, Movement.SUSPECT, Movement.UNSURE
        return [
            kinds[each] for each in np.select([worse, better, unsettled], [0, 1, 2], 3).tolist()
        ]

    def replay(self, rows: Flags) -> Replay:
        """`rows` is a column that selects the series that can block."""
        found = self._found
        blocked, suspect = (
            rows & (self._shown(found.past, bar(found.past_errors), found.past) >= 1)
            for bar in (self.blocking, self.suspect)
        )
        chosen = blocked, blocked & found.lasted, suspect
        return Replay(*(set(map(int, found.run_ids[found.runs[each]])) for each in chosen))

    def _proven(self, sizes: Floats, errors: Floats, plain: Floats) -> Flags:
        runs = counts(sizes)
        # A row that often goes this far by itself would do so twice in a row now and then.
        place = np.maximum(self._scored * RARE ** (1 / np.maximum(runs, 1)), 1).astype(np.int64)
        own = np.take_along_axis(self._worst_first, place, axis=1)
        again = np.maximum(self.suspect(errors) * np.where(runs == 2, TWICE, 1), own * errors)
        alone = self.blocking(errors)
        bar = np.where(runs == 1, alone, np.minimum(again, alone))
        return _agreed(self._shown(sizes, bar, plain)) >= 1

    def _shown(self, sizes: Floats, bar: Floats, plain: Floats) -> Floats:
        """1 or more for an excursion past the bar, and past the threshold even with the shift."""
        # Keep rounding from putting a change of exactly the threshold under it.
        threshold = np.maximum(self._found.thresholds * (1 - 1e-9), 1e-12)
        return np.minimum(sizes / np.maximum(bar, threshold), plain / threshold)

    def _bar(self, errors: Floats, quantile: Floats, from_history: float) -> Floats:
        return np.maximum(quantile * errors, from_history * np.maximum(errors, self._least_error))


def _agreed(shown: Floats) -> Floats:
    """What all of up to three runs show. Of every three more, one may disagree."""
    return np.take_along_axis(np.sort(shown), np.maximum(counts(shown) - 1, 0) // 3, axis=1)[:, 0]


def _quantiles(freedom: Floats, tail: float) -> Floats:
    return for_each(lambda each: t_quantile(each, tail), freedom)


def _worst_by_run(scores: Floats, runs: Integers) -> Floats:
    """For each run that has a score, its highest."""
    sizes, above = np.bincount(runs[~np.isnan(scores)]), scores > 0
    worst = np.zeros(len(sizes))
    np.maximum.at(worst, runs[above], scores[above])
    return worst[sizes > 0]
