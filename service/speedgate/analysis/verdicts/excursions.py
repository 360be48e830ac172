"""How far each run lay from what the runs before it predicted, and how far noise could take it."""

from dataclasses import dataclass, replace

import numpy as np

from speedgate.analysis.timing.estimates import NORMAL, QUARTILE
from speedgate.analysis.verdicts import levels as series_levels
from speedgate.analysis.verdicts.levels import ENOUGH_RUNS, Flags, Floats, Integers, counts
from speedgate.analysis.verdicts.shifts import MANY_ROWS, past_shifts, run_medians

UNEVEN = 0.4
"""A shift never moves all rows alike. A row may stray by this share of it without scoring."""
EFFICIENCY = 0.6
"""A percentile of n moves tells as much as a standard deviation of this share of n."""
BORROWED = 2
HEAVY_TAIL = 4
"""The degrees of freedom of a noise that is known only from the scatter among rows."""


@dataclass(frozen=True)
class ScaledValues:
    """Figures on a scale where noise adds up and more is worse, with a line for each series."""

    runs: Floats
    past: Floats
    """The value in each of `runs`, oldest first. NaN fills the start of a shorter line."""
    commit: Floats
    """The value in the judged run and in each rerun, or NaN where one lacks the row."""
    thresholds: Floats
    floors: Floats
    """The standard deviation to assume while there are too few runs to know it."""
    sampling: Floats
    """The standard error within one run, from its own interval: now, and as it usually is."""


@dataclass(frozen=True)
class Excursions:
    """Each array has a line for each series. `past` has a column for each earlier run."""

    run_ids: Floats
    runs: Integers
    """Places in `run_ids`."""
    past: Floats
    past_errors: Floats
    lasted: Flags
    """Which of the past excursions were steps, and so not noise."""
    sizes: Floats
    """A column for each run of the commit, without the run's shift."""
    errors: Floats
    freedom: Floats
    assumed: Floats
    """The part of `errors` that is assumed, because the history is too short."""
    thresholds: Floats
    since_latest: Floats
    since_level: Floats
    """The distances from the latest earlier run and from the level. They differ only if that run
    jumped, and `sizes` is 0 between the two."""
    loadings: Floats
    shifts: Floats
    """For each run of the commit, the median of its series' moves. NaN if it has too few."""
    whole_run: ScaledValues | None
    """The shifts of the past runs and of the commit's, as a series of their own."""

    @property
    def moves(self) -> Floats:
        """The distances from the latest run or from the level, whichever is nearer."""
        nearer = abs(self.since_latest) < abs(self.since_level)
        return np.where(nearer, self.since_latest, self.since_level)

    @property
    def gained(self) -> Flags:
        """A column that says whose latest earlier run jumped to a better value."""
        return np.asarray(np.any(self.since_latest > self.since_level, axis=1, keepdims=True))

    def trusting_latest(self, rows: Flags) -> "Excursions":
        """Take the latest earlier run of these rows for their new level."""
        return replace(
            self,
            sizes=np.where(rows, self.since_latest, self.sizes),
            since_level=np.where(rows, self.since_latest, self.since_level),
        )


def excursions(series: ScaledValues, *, shifted: bool = False) -> Excursions:
    """With `shifted`, the series are times, and each run's shift is taken off them."""
    values, commit, floors = series.past, series.commit, series.floors
    now, usual = series.sampling.T[..., None]
    run_ids = np.unique(series.runs)
    runs = np.searchsorted(run_ids, series.runs)
    shifted = shifted and len(values) >= MANY_ROWS
    earlier, loadings = np.zeros_like(values), np.zeros_like(floors)
    if shifted:
        earlier, loadings = past_shifts(values, runs)

    cleaned = values - loadings * earlier
    own, moves = series_levels.noise(cleaned)
    # A few moves say little, so each time borrows some from the others, but for the noisiest.
    borrowed = BORROWED * shifted
    common = np.mean(np.sort(own[:, 0])[: len(own) - len(own) // 10] ** 2)
    variance = (moves * own**2 + borrowed * common) / np.maximum(moves + borrowed, 1)
    known = counts(values)
    constant = (variance < 1e-18) & (known >= 3)
    unknown = (known < ENOUGH_RUNS) & ~constant
    deviation = np.sqrt(variance + unknown * (floors**2 + usual**2))
    levels = series_levels.levels(cleaned, deviation)
    # The level is itself uncertain, by the noise of the runs that it rests on.
    inflation = np.sqrt(1 + 1 / levels.runs)
    before, last = levels.after(slice(None, -1)), levels.after(slice(-1, None))

    moved = np.zeros_like(before.level)
    if shifted:
        moved = run_medians(values[:, 1:] - before.level, runs[:, 1:])
    steady = values[:, 1:] - loadings * moved
    past = before.beyond(steady)

    # A rerun of the suspects alone has no shift: their median is what is in question.
    whole = np.count_nonzero(~np.isnan(commit), axis=0) >= max(MANY_ROWS, 0.75 * len(values))
    shifts = np.where(whole, series_levels.middle((commit - last.level).T)[:, 0], np.nan)
    heads = commit - loadings * np.nan_to_num(shifts)
    # The history's noise covers a usual run's own error. Add more only for a noisier run.
    extra = np.sqrt(np.maximum(now**2 - np.where(unknown, 1, 4) * usual**2, 0))
    longest = [int(np.argmax(known))]
    whole_run = ScaledValues(
        runs=series.runs[longest],
        past=np.where(np.isnan(values[longest]), np.nan, earlier[longest]),
        commit=shifts[None],
        thresholds=series.thresholds[longest],
        floors=floors[longest],
        sampling=np.zeros((1, 2)),
    )
    found = Excursions(
        run_ids=run_ids,
        runs=runs[:, 1:],
        past=shrunk(past, UNEVEN * abs(moved)),
        past_errors=deviation * inflation[:, :-1],
        lasted=series_levels.steps(steady, past, deviation),
        sizes=last.beyond(heads),
        errors=np.hypot(deviation * inflation[:, -1:], extra) + np.zeros_like(commit),
        freedom=np.where(unknown | constant, NORMAL, EFFICIENCY * (known - 1) + borrowed),
        assumed=unknown * floors * inflation[:, -1:],
        thresholds=series.thresholds,
        since_latest=heads - last.latest,
        since_level=heads - last.level,
        loadings=loadings,
        shifts=shifts,
        whole_run=whole_run if shifted else None,
    )
    return _with_scatter(found)


def shrunk(sizes: Floats, slack: Floats) -> Floats:
    return sizes - np.clip(sizes, -slack, slack)


def _with_scatter(found: Excursions) -> Excursions:
    """If rows with little history scatter both ways by more than is assumed, use that instead."""
    unknown = found.assumed > 0
    sizes = found.sizes[:, :1][unknown & ~np.isnan(found.sizes[:, :1])]
    if len(sizes) < 2 * MANY_ROWS:
        return found
    scatter = np.diff(np.quantile(sizes, [0.25, 0.5, 0.75])).min() / QUARTILE
    wider = unknown & (scatter > found.errors[:, :1])
    return replace(
        found,
        errors=np.where(wider, scatter, found.errors),
        freedom=np.where(wider, HEAVY_TAIL, found.freedom),
    )
