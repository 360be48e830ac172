"""Read a run's results by the page or singly, and find the runs to set it beside."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from speedgate.model import DEFAULT_BRANCH, Case, NotFound, Result, Run, StoredResult
from speedgate.report.runs import geomean_speedup, groups
from speedgate.store import Database, results, series
from speedgate.store.history import History
from speedgate.usecases.runs import find

RECENT_RUNS = 50
"""How far back to look for a run that has a suite in common."""


@dataclass(frozen=True)
class Listing:
    """One page of the chosen results. The total and the geomeans cover every page."""

    total: int
    geomeans: dict[str, float]
    """Each suite's speedup over the fastest baselines."""
    results: list[StoredResult]


@dataclass(frozen=True)
class Neighbours:
    """The runs on the same testbed that a run would be compared with."""

    previous: Run | None = None
    """The one before it on its own branch."""
    base: Run | None = None
    """The default branch's, at or before its base commit; None if that is `previous`."""


def listing(
    database: Database, run: Run, chosen: Sequence[Result], page: int, size: int
) -> Listing:
    shown = chosen[(page - 1) * size : page * size]
    with database.read() as connection:
        ids = series.ids(connection, shown, run.testbed)
    means = ((suite, geomean_speedup(group)) for (suite, *_), group in groups(chosen).items())
    return Listing(
        total=len(chosen),
        geomeans={suite: mean for suite, mean in means if mean},
        results=[
            StoredResult(**vars(each), series=owner)
            for each, owner in zip(shown, ids, strict=True)
            if owner is not None
        ],
    )


def read_result(database: Database, run_id: int, series_id: int) -> StoredResult:
    """With its samples, unless it never had any or they were pruned."""
    with database.read() as connection:
        find(connection, run_id)
        known = series.get(connection, series_id)
        found = known and results.in_series(connection, run_id, series_id)
    if not found:
        raise NotFound(f"run {run_id} has no result in the series {series_id}", "series")
    return StoredResult(**vars(found), series=series_id)


def read_benchmark(database: Database, run_id: int, case: Case) -> Run:
    """A run with only the results of this case's benchmark."""
    with database.read() as connection:
        run = find(connection, run_id)
        return replace(run, results=results.of_benchmark(connection, run_id, case))


def neighbours(database: Database, run: Run) -> Neighbours:
    if run.paired or not run.results:  # A paired run holds its own base.
        return Neighbours()
    with database.read() as connection:
        previous = _latest(connection, replace(run, base=None, base_date=None), run.branch)
        base = _latest(connection, run, DEFAULT_BRANCH)
    return Neighbours(previous, None if base == previous else base)


def _latest(connection: sa.Connection, run: Run, branch: str) -> Run | None:
    earlier = History(connection, run, branch).recent_runs(RECENT_RUNS)
    return next((each for each in earlier if set(each.suites) & set(run.suites)), None)
