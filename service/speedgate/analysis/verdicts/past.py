"""The earlier results of many series, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from speedgate.analysis.verdicts.levels import Flags, Floats, counts

RUN, VALUE, WIDTH, YARDSTICK, SPEEDUP, SPEEDUP_WIDTH = FIGURES = range(6)
"""What is known of each result. A width is that of a 95% interval."""


@dataclass(frozen=True)
class PastResults:
    figures: Floats
    """A table for each of FIGURES, with a line for each series.

    A line ends with the series' latest result. NaN fills its start, and stands for unknown figures.
    """
    baselines: Sequence[str | None]
    """The baseline that each series' speedups are over; None if it has no speedups."""

    @classmethod
    def of_values(cls, values: Floats) -> Self:
        """Series that have nothing but a value in each of the runs 0, 1, 2 and so on."""
        figures = np.full((len(FIGURES), *values.shape), np.nan)
        figures[RUN], figures[VALUE] = np.arange(values.shape[1]), values
        return cls(figures, [None] * len(values))

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        width = max(each.figures.shape[2] for each in parts)
        figures = np.concatenate([_padded(each.figures, width) for each in parts], axis=1)
        return cls(figures, [name for each in parts for name in each.baselines])

    @property
    def known(self) -> Flags:
        return np.asarray(~np.isnan(self.figures[RUN]))

    def series(self, lines: Sequence[int]) -> "PastResults":
        if list(lines) == list(range(len(self.baselines))):
            return self
        return PastResults(self.figures[:, lines], [self.baselines[n] for n in lines])

    def table(self, lines: Sequence[int], *figures: int) -> Floats:
        """Some figures of some series, in no more columns than the longest of them needs."""
        width = counts(self.figures[RUN])[lines].max()
        return np.asarray(self.figures[..., -width:][np.ix_(figures, lines)])

    def line(self, number: int) -> tuple[list[int], list[float]]:
        """One series' runs and values."""
        runs, values = self.figures[[RUN, VALUE], number]
        known = ~np.isnan(runs)
        return runs[known].astype(np.int64).tolist(), values[known].tolist()

    def runs_of(self, lines: Sequence[int]) -> set[int]:
        return {int(each) for each in np.unique(self.figures[RUN, lines]).tolist() if each >= 0}

    def where(self, kept: Flags) -> "PastResults":
        """Only these results. The others leave no gaps."""
        kept = kept & self.known
        filled = np.arange(kept.shape[1], 0, -1) <= kept.sum(axis=1, keepdims=True)
        if (filled == self.known).all():
            return self
        figures = np.full_like(self.figures, np.nan)
        figures[:, filled] = self.figures[:, kept]
        return PastResults(figures, self.baselines)

    @cached_property
    def with_speedups(self) -> "PastResults":
        return self.where(~np.isnan(self.figures[SPEEDUP]))


def _padded(figures: Floats, width: int) -> Floats:
    return np.pad(figures, ((0, 0), (0, 0), (width - figures.shape[2], 0)), constant_values=np.nan)
