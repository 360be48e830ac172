"""Read a run's results, a page at a time or singly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from speedgate.db import Database
from speedgate.model import Case, NotFound, Result, Run, StoredResult
from speedgate.runs.arrangement import check_across
from speedgate.runs.outline import Average, Outline
from speedgate.runs.queries import outlines, results, series
from speedgate.runs.schemas import ResultFilter
from speedgate.runs.service import find, read_run
from speedgate.runs.speedups import groups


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
    means = ((suite, Average.of(group).speedup) for (suite, *_), group in groups(chosen).items())
    return Listing(
        total=len(chosen),
        geomeans={suite: mean for suite, mean in means if mean},
        results=[
            StoredResult(**vars(each), series=owner)
            for each, owner in zip(shown, ids, strict=True)
            if owner is not None
        ],
    )


@dataclass(frozen=True)
class RunPage:
    """What one page of a run shows."""

    run: Run
    """With all its results, or at least the notable ones."""
    whole: Outline
    chosen: Outline
    """Of the results that pass the filter."""
    notable: Sequence[Result]
    """The results that pass the filter, or at least their notable ones."""
    for_layout: Sequence[Result]
    """The results that the tables' layout should suit: all the chosen ones, or only the page's."""
    shown: Sequence[StoredResult]


def read_page(database: Database, run_id: int, view: ResultFilter, page: int, size: int) -> RunPage:
    """Of a large run in its own order, only the page's results and the notable ones are read."""
    with database.read() as connection:
        run = find(connection, run_id)
        if view.keeps_all and (stored := outlines.get(connection, run_id)):
            whole, owners = stored
            notable = tuple(results.by_series(connection, run_id, owners).values())
            own = results.page(connection, run_id, (page - 1) * size, size)
            shown = [StoredResult(**vars(each), series=owner) for owner, each in own.items()]
            return RunPage(replace(run, results=notable), whole, whole, notable, shown, shown)
    run = read_run(database, run_id)
    check_across(run, view.across)
    whole, chosen = Outline.of(run.results), view.of(run.results)
    shown = listing(database, run, chosen, page, size).results
    return RunPage(
        run, whole, whole if view.keeps_all else Outline.of(chosen), chosen, chosen, shown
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
