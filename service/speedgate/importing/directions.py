"""Where neither a file nor an option states which values are better, a series' history does.

Files are read before any database is known, perhaps on another machine. So a run carries a mark in
its environment until it is stored.
"""

from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import replace

from speedgate.db import Connection
from speedgate.importing import queries
from speedgate.importing.records import ASSUMED_DIRECTIONS
from speedgate.model import Direction, Result, Run
from speedgate.runs.queries import series


def unmarked(run: Run) -> Run:
    if ASSUMED_DIRECTIONS not in run.environment:
        return run
    kept = {key: value for key, value in run.environment.items() if key != ASSUMED_DIRECTIONS}
    return replace(run, environment=kept)


def as_in_history(
    connection: Connection, new: Mapping[str, Run], assumed: Container[str]
) -> dict[str, Run]:
    """Give the runs whose digests are in `assumed` their series' directions."""
    open_runs = [run for digest, run in new.items() if digest in assumed]
    if not open_runs:
        return dict(new)
    known = _stored(connection, open_runs)
    found = dict(new)
    for digest, run in new.items():
        if digest not in assumed:  # One command may import a history and its next file.
            known |= {(run.testbed, each.quantity_key): each.direction for each in run.results}
        elif known:
            results = (
                _turned(each, known.get((run.testbed, each.quantity_key))) for each in run.results
            )
            found[digest] = replace(run, results=tuple(results))
    return found


def _stored(connection: Connection, runs: list[Run]) -> dict[tuple[str | None, str], Direction]:
    by_testbed: dict[str | None, dict[str, Result]] = defaultdict(dict)
    for run in runs:
        by_testbed[run.testbed].update((each.quantity_key, each) for each in run.results)
    places = {
        series_id: (testbed, key)
        for testbed, own in by_testbed.items()
        for key, series_id in zip(
            own, series.ids(connection, [*own.values()], testbed), strict=True
        )
        if series_id
    }
    latest = queries.latest_directions(connection, places, {run.branch for run in runs})
    return {places[series_id]: direction for series_id, direction in latest.items()}


def _turned(result: Result, direction: Direction | None) -> Result:
    if direction is None or direction is result.direction:
        return result
    baselines = (
        replace(each, speedup=1 / each.speedup, low=1 / each.high, high=1 / each.low)
        for each in reversed(result.baselines)
    )
    return replace(result, direction=direction, baselines=tuple(baselines))
