"""Read a run's results, a page at a time or singly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from speedgate.db import Database
from speedgate.model import Case, NotFound, Result, Run, StoredResult
from speedgate.runs.queries import results, series
from speedgate.runs.service import find
from speedgate.runs.speedups import geomean_speedup, groups


@dataclass(frozen=True)
class Listing:
    """One page of the chosen results. The total and the geomeans cover every page."""

    total: int
    geomeans: dict[str, float]
    """Each suite's speedup over the fastest baselines."""
    results: list[StoredResult]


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
    """One result, with its raw samples if they are still stored."""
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
