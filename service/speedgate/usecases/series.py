"""Find series, and read their histories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time

import sqlalchemy as sa

from speedgate.analysis.levels import find_steps
from speedgate.formats.series import MOST_POINTS, Search, Window
from speedgate.model import DEFAULT_BRANCH, Landmark, NotFound, Series, SeriesHistory, Trend
from speedgate.store import Database, catalogue, series, stretches
from speedgate.store.catalogue import Facets
from speedgate.store.runs import LARGEST_ID
from speedgate.store.stretches import Bounds
from speedgate.usecases import runs

TREND_LENGTH = 30
LISTED_BRANCHES = 20
CONTEXT = 60
"""How many runs are shown on each side of a commit range."""
WIDEST_RANGE = 1_000


@dataclass(frozen=True)
class Neighbours:
    """What a history can be shown beside."""

    branches: list[str]
    siblings: list[Series]
    """The same quantity on the other testbeds."""


def find_series(database: Database, search: Search) -> tuple[list[Trend], bool]:
    """A page of series, and whether more follow."""
    with database.read() as connection:
        found = catalogue.search(
            connection, search.limit + 1, **search.model_dump(exclude={"limit"})
        )
        page = found[: search.limit]
        ids = [each.id for each in page]
        on = (
            dict.fromkeys(ids, search.branch) if search.branch else catalogue.homes(connection, ids)
        )
        return catalogue.trends(connection, page, on, TREND_LENGTH), len(found) > len(page)


def list_facets(database: Database) -> Facets:
    with database.read() as connection:
        return catalogue.facets(connection)


def read_history(database: Database, series_id: int, window: Window) -> SeriesHistory:
    with database.read() as connection:
        found, bounds = _find(connection, series_id), _bounds(connection, window)
        branch = window.branch or DEFAULT_BRANCH
        history = stretches.read(connection, found, branch, window.limit, bounds)
        if not (window.branch or history.points or history.gaps):
            home = catalogue.homes(connection, [found.id])[found.id] or branch
            history = stretches.read(connection, found, home, window.limit, bounds)
    return _with_steps(history)


def history_around(
    database: Database, series_id: int, branch: str, good: Landmark, bad: Landmark
) -> SeriesHistory:
    """A commit range, however long ago, with some runs on each side."""
    with database.read() as connection:
        found = _find(connection, series_id)
        inside = stretches.ahead(connection, series_id, branch, good.date, WIDEST_RANGE)
        after = stretches.ahead(connection, series_id, branch, bad.date, CONTEXT)
        last = max([(bad.date, bad.run), *after])
        limit = CONTEXT + len({place for place in (*inside, *after) if place <= last})
        history = stretches.read(connection, found, branch, limit, Bounds(last=last))
    return _with_steps(history)


def read_neighbours(database: Database, of: Series) -> Neighbours:
    with database.read() as connection:
        branches = catalogue.branches(connection, of.id, LISTED_BRANCHES)
        home = catalogue.homes(connection, [of.id])[of.id]
        ordered = dict.fromkeys(filter(None, (home, *branches)))
        return Neighbours(list(ordered), catalogue.siblings(connection, of))


def read_overlays(
    database: Database, under: SeriesHistory, window: Window, lines: Sequence[tuple[int, str]]
) -> list[SeriesHistory]:
    """Each line, a series and a branch, over the same time as a history. They have no steps."""
    with database.read() as connection:
        bounds = _bounds(connection, window)
        # Another testbed may have measured the last commit in a later run.
        bounds = replace(bounds, last=(bounds.last[0], LARGEST_ID))
        if under.earlier:
            bounds = replace(bounds, since=under.entries[0].date)
        limit = min(window.limit, MOST_POINTS // max(len(lines), 1))
        return [
            stretches.read(connection, _find(connection, series_id), branch, limit, bounds)
            for series_id, branch in lines
        ]


def _with_steps(history: SeriesHistory) -> SeriesHistory:
    return replace(history, steps=tuple(find_steps(history.points)))


def _bounds(connection: sa.Connection, window: Window) -> Bounds:
    ends = [Bounds.last]
    if window.until:
        ends.append((datetime.combine(window.until, time.max, UTC), LARGEST_ID))
    if window.through:
        ends.append((runs.find(connection, window.through).date, window.through))
    since = datetime.combine(window.since, time.min, UTC) if window.since else Bounds.since
    return Bounds(since, min(ends))


def _find(connection: sa.Connection, series_id: int) -> Series:
    found = series.get(connection, series_id)
    if found is None:
        raise NotFound(f"there is no series {series_id}: search for it by name at /series", "id")
    return found
