"""Gather the latest results of many series from the packs of the runs that hold them."""

import itertools
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from speedgate.analysis.verdicts import past
from speedgate.analysis.verdicts.levels import Floats
from speedgate.analysis.verdicts.past import PastResults
from speedgate.db import Connection
from speedgate.model import Result
from speedgate.runs.queries import packs

BASELINES_TRIED = 4
"""How many of a result's baselines, fastest first, are looked for in its history."""
RESULTS_AT_ONCE = 25_000
OWN = [packs.SOURCE, packs.VALUE, packs.WIDTH, packs.YARDSTICK]


class WindowEnd(NamedTuple):
    """How a series' earlier results end."""

    latest: float
    last_run: int
    """The run that gave `latest`."""
    base_run: int | None
    """The last comparable run. None if every result came from another version of the benchmark."""


class Windows(NamedTuple):
    """Both have an entry for each result that was asked about."""

    ends: Sequence[WindowEnd | None]
    """None for a series without earlier results."""
    past: PastResults
    """The comparable results."""


class WindowReader:
    """The windows of some results' series, while they fill from the latest run backwards."""

    def __init__(
        self,
        connection: Connection,
        owners: Sequence[int | None],
        heads: Sequence[Result],
        size: int,
    ) -> None:
        self._connection, self._heads, self.size = connection, heads, size
        self._owners = np.array([each or 0 for each in owners], np.int64)
        self._filled = np.zeros(len(heads), np.int64)
        ranks = max(
            1, min(BASELINES_TRIED, max((len(each.baselines) for each in heads), default=0))
        )
        self._baselines = np.full((ranks, len(heads)), np.nan)
        for line, head in enumerate(heads):
            for rank, baseline in enumerate(head.baselines[:ranks]):
                self._baselines[rank, line] = packs.text_digest(baseline.name)
        # Each figure has all the windows end to end.
        self._found = np.full((1 + len(OWN), len(heads) * size), np.nan)
        """The runs, and then OWN."""
        self._speedups = np.full((ranks, 2, len(heads) * size), np.nan)
        """The speedups and their widths, over each result's baseline of each rank."""

    def with_fewer_than(self, count: int) -> set[int]:
        """The series that have fewer results than this so far."""
        return set(self._owners[self._filled < count].tolist()) - {0}

    def add(self, run_ids: Sequence[int], series_ids: set[int]) -> None:
        """Add these series' results in these runs, latest first, to the windows that have room."""
        step = max(1, min(self.size // 4, RESULTS_AT_ONCE // len(series_ids)))
        for start in range(0, len(run_ids), step):
            wanted, some = (
                series_ids & self.with_fewer_than(self.size),
                run_ids[start : start + step],
            )
            if wanted and (runs := list(packs.read(self._connection, some, wanted))):
                self._add(runs, wanted)

    def _add(self, runs: Sequence[tuple[int, Floats]], wanted: Collection[int]) -> None:
        chosen = np.flatnonzero(np.isin(self._owners, list(wanted)))
        chosen = chosen[np.argsort(self._owners[chosen])]
        owners = self._owners[chosen].astype(np.float64)
        stored, sizes = np.concatenate([own for _, own in runs]).T, [len(own) for _, own in runs]
        nearest = np.searchsorted(owners[:-1], stored[packs.SERIES])
        kept = np.flatnonzero(owners[nearest] == stored[packs.SERIES])
        lines, ages = chosen[nearest[kept]], np.empty_like(kept)
        ends = np.searchsorted(kept, np.cumsum(sizes)).tolist()
        for start, end in itertools.pairwise([0, *ends]):
            # A series' latest result has the age 1. Its records, one for each baseline, share it.
            own = lines[start:end]
            self._filled[own] = ages[start:end] = self._filled[own] + 1
        kept, lines, ages = (each[ages <= self.size] for each in (kept, lines, ages))
        places = (lines + 1) * self.size - ages
        self._found[0][places] = np.repeat([run_id for run_id, _ in runs], sizes)[kept]
        for figures, column in zip(self._found[1:], OWN, strict=False):
            figures[places] = stored[column][kept]
        for names, figures in zip(self._baselines, self._speedups, strict=True):
            same = names[lines] == stored[packs.BASELINE][kept]
            for own, column in zip(figures, (packs.SPEEDUP, packs.SPEEDUP_WIDTH), strict=True):
                own[places[same]] = stored[column][kept[same]]

    def windows(self, at_base: Collection[int]) -> Windows:
        """`at_base` holds the runs of the base commit."""
        found = self._found.reshape(len(self._found), len(self._heads), self.size)
        runs, sources, values, widths, yardsticks = found
        kept = (
            sources == np.array([packs.text_digest(each.source) for each in self._heads])[:, None]
        )
        if len(at_base) > 1:
            # An undated run has the date of its upload, so runs of later commits may lie between
            # two runs of the base. Drop those.
            is_base = kept & np.isin(runs, list(at_base))
            kept &= is_base | ~np.logical_or.accumulate(is_base, axis=1)
        # Each series takes its fastest baseline that the history has too.
        rivals = self._speedups.reshape(len(self._baselines), 2, *runs.shape)
        shared = (kept & ~np.isnan(rivals[:, 0])).any(axis=2)
        ranks = shared.argmax(axis=0)
        speedups = rivals[ranks, :, np.arange(len(ranks))].swapaxes(0, 1)
        names = [
            head.baselines[rank].name if has_one else None
            for head, rank, has_one in zip(
                self._heads, ranks.tolist(), shared.any(axis=0).tolist(), strict=True
            )
        ]
        comparable = PastResults(
            np.stack([runs, values, widths, yardsticks, *speedups]), names
        ).where(kept)
        last = np.nan_to_num([values[:, -1], runs[:, -1], comparable.figures[past.RUN, :, -1]])
        ends = [
            WindowEnd(latest, int(last_run), int(base_run) or None) if last_run else None
            for latest, last_run, base_run in last.T.tolist()
        ]
        return Windows(ends, comparable)
