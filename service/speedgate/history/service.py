"""Find series, and read their histories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time

from speedgate.analysis.changes.levels import find_steps
from speedgate.db import Connection, Database
from speedgate.history.queries import points, search
from speedgate.history.queries.points import Bounds
from speedgate.history.queries.search import Facets
from speedgate.history.schemas import MOST_POINTS, HistoryRange, SeriesSearch
from speedgate.model import DEFAULT_BRANCH, Landmark, NotFound, Series, SeriesHistory, Trend
from speedgate.runs import service as runs
from speedgate.runs.queries import series
from speedgate.runs.queries.runs import LARGEST_ID

TREND_LENGTH = 30
LISTED_BRANCHES = 20
CONTEXT = 60
"""How many runs are shown on each side of a commit range."""
WIDEST_RANGE = 1_000


@dataclass(frozen=True)
class RelatedSeries:
    """The branches and series that can be overlaid on a history."""

    branches: list[str]
    siblings: list[Series]
    """The same quantity on the other testbeds."""


def find_series(database: Database, query: SeriesSearch) -> tuple[list[Trend], bool]:
    """A page of series, and whether there are more."""
    with database.read() as connection:
        found = search.search(connection, query.limit + 1, **query.model_dump(exclude={"limit"}))
        page = found[: query.limit]
        ids = [each.id for each in page]
        on = dict.fromkeys(ids, query.branch) if query.branch else search.homes(connection, ids)
        return search.trends(connection, page, on, TREND_LENGTH), len(found) > len(page)


def list_facets(database: Database) -> Facets:
    with database.read() as connection:
        return search.facets(connection)


def read_history(database: Database, series_id: int, window: HistoryRange) -> SeriesHistory:
    with database.read() as connection:
        found, bounds = _find(connection, series_id), _bounds(connection, window)
        branch = window.branch or DEFAULT_BRANCH
        history = points.read(connection, found, branch, window.limit, bounds)
        if not (window.branch or history.points or history.gaps):
            home = search.homes(connection, [found.id])[found.id] or branch
            history = points.read(connection, found, home, window.limit, bounds)
    return _with_steps(history)


def history_around(
    database: Database, series_id: int, branch: str, good: Landmark, bad: Landmark
) -> SeriesHistory:
    """A commit range, however long ago, with some runs on each side."""
    with database.read() as connection:
        found = _find(connection, series_id)
        inside = points.ahead(connection, series_id, branch, good.date, WIDEST_RANGE)
        after = points.ahead(connection, series_id, branch, bad.date, CONTEXT)
        last = max([(bad.date, bad.run), *after])
        limit = CONTEXT + len({place for place in (*inside, *after) if place <= last})
        history = points.read(connection, found, branch, limit, Bounds(last=last))
    return _with_steps(history)


def read_neighbours(database: Database, of: Series) -> RelatedSeries:
    with database.read() as connection:
        branches = search.branches(connection, of.id, LISTED_BRANCHES)
        home = search.homes(connection, [of.id])[of.id]
        ordered = dict.fromkeys(filter(None, (home, *branches)))
        return RelatedSeries(list(ordered), search.siblings(connection, of))


def read_overlays(
    database: Database, under: SeriesHistory, window: HistoryRange, lines: Sequence[tuple[int, str]]
) -> list[SeriesHistory]:
    """Read other series and branches over the same period as `under`, without their steps."""
    with database.read() as connection:
        bounds = _bounds(connection, window)
        # Another testbed may have measured the last commit in a later run.
        bounds = replace(bounds, last=(bounds.last[0], LARGEST_ID))
        if under.earlier:
            bounds = replace(bounds, since=under.entries[0].date)
        limit = min(window.limit, MOST_POINTS // max(len(lines), 1))
        return [
            points.read(connection, _find(connection, series_id), branch, limit, bounds)
            for series_id, branch in lines
        ]


def _with_steps(history: SeriesHistory) -> SeriesHistory:
    return replace(history, steps=tuple(find_steps(history.points)))


def _bounds(connection: Connection, window: HistoryRange) -> Bounds:
    ends = [Bounds.last]
    if window.until:
        ends.append((datetime.combine(window.until, time.max, UTC), LARGEST_ID))
    if window.through:
        ends.append((runs.find(connection, window.through).date, window.through))
    since = datetime.combine(window.since, time.min, UTC) if window.since else Bounds.since
    return Bounds(since, min(ends))


def _find(connection: Connection, series_id: int) -> Series:
    found = series.get(connection, series_id)
    if found is None:
        raise NotFound(f"there is no series {series_id}", "id")
    return found
