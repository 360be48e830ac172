"""Find series, the branches that measured them, and their latest values."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from speedgate.db import Connection, database, project_of
from speedgate.db.schema import result, run
from speedgate.db.schema import series as table
from speedgate.model import DEFAULT_BRANCH, Direction, Series, Status, Trend
from speedgate.runs.queries import decisions, runs, series

RECENT_RUNS = 1_000
"""Branches are looked for among this many runs, since no table lists them."""
BUSY_BRANCHES = 3


@dataclass(frozen=True)
class Facets:
    """What a search can choose from."""

    suites: list[str]
    metrics: list[str]
    testbeds: list[str]


def search(
    connection: Connection,
    limit: int,
    *,
    q: str | None = None,
    branch: str | None = None,
    after: int | None = None,
    **equal: str | None,
) -> list[Series]:
    """In the order in which they were first measured."""
    query = table.select().where(table.c.id > (after or 0)).order_by(table.c.id).limit(limit)
    query = query.filter_by(**{name: value for name, value in equal.items() if value is not None})
    query = query.where(_shown(connection))
    for word in set((q or "").casefold().split()):
        query = query.where(table.c.words.contains(word, autoescape=True))
    if branch is not None:
        # Filter by testbed first: a short-lived branch has used few, which rules out most series.
        if not (testbeds := runs.testbeds(connection, branch)):
            return []
        likely = database.among(table.c.testbed, testbeds)
        query = query.where(sa.case((likely, _measured(table.c.id, branch))).is_not(None))
    return series.where(connection, query)


def facets(connection: Connection) -> Facets:
    query = sa.select(*table.c["suite", "metric", "testbed"]).distinct()
    rows = connection.execute(
        query.where(table.c.project == project_of(connection), _shown(connection))
    ).all()
    return Facets(*(sorted({row[column] for row in rows}) for column in range(3)))


def siblings(connection: Connection, of: Series) -> list[Series]:
    """The same quantity on the other testbeds."""
    same = table.select().where(table.c.key == series.key(connection, of), table.c.id != of.id)
    return series.where(connection, same.order_by(table.c.testbed))


def branches(connection: Connection, series_id: int, limit: int) -> list[str]:
    """The branches of recent runs that have ever measured the series, latest first."""
    recent = _recent_runs(connection)
    latest = sa.func.max(recent.c.id).label("latest")
    names = sa.select(recent.c.branch, latest).group_by(recent.c.branch).subquery()
    query = sa.select(names.c.branch).where(_measured(series_id, names.c.branch).is_not(None))
    return list(connection.scalars(query.order_by(names.c.latest.desc()).limit(limit)))


def homes(connection: Connection, series_ids: Sequence[int]) -> dict[int, str | None]:
    """The branch on which to show each series: main, master, a busy branch, or else any."""
    recent = _recent_runs(connection)
    ranked = sa.select(recent.c.branch).group_by(recent.c.branch)
    busy = ranked.order_by(sa.func.count().desc(), recent.c.branch).limit(BUSY_BRANCHES)
    preferred = [DEFAULT_BRANCH, "master", *connection.scalars(busy)]
    first = sa.select(sa.func.min(result.c.branch)).where(result.c.series_id == table.c.id)
    home = sa.func.coalesce(
        *(_measured(table.c.id, name) for name in preferred), first.scalar_subquery()
    )
    query = sa.select(table.c.id, home).where(database.among(table.c.id, series_ids))
    return dict(connection.execute(query).all())


def trends(
    connection: Connection, of: Sequence[Series], on: Mapping[int, str | None], length: int
) -> list[Trend]:
    """Each series with its latest `length` values on its branch."""
    rows: dict[int, list[sa.Row[Any]]] = {each.id: [] for each in of}
    for branch in set(filter(None, on.values())):
        chosen = [each for each in rows if on[each] == branch]
        for row in connection.execute(_latest(connection, chosen, branch, length)):
            rows[row[0]].append(row)
    return [_trend(each, on[each.id], rows[each.id]) for each in of]


def of_suite(connection: Connection, suite: str) -> list[int]:
    query = sa.select(table.c.id).filter_by(project=project_of(connection), suite=suite)
    return list(connection.scalars(query))


def _trend(of: Series, branch: str | None, latest_first: Sequence[sa.Row[Any]]) -> Trend:
    if not latest_first:
        return Trend(**vars(of), branch=branch)
    last = latest_first[0]
    valued = next((row for row in latest_first if row.value is not None), last)
    kept = itertools.takewhile(
        lambda row: row.value is None or row.source == valued.source, latest_first
    )
    return Trend(
        **vars(of),
        branch=branch,
        run=last.run_id,
        date=last.date,
        status=Status(last.status),
        direction=Direction.HIGHER if valued.higher else Direction.LOWER,
        exact=valued.exact,
        values=tuple(row.value for row in kept)[::-1],
    )


def _latest(
    connection: Connection, series_ids: Sequence[int], branch: str, length: int
) -> sa.Select[Any]:
    """Read a short range of the history index for each series. Only PostgreSQL has LATERAL."""
    own = result.alias()
    ids = (
        sa.select(own.c.id)
        .join(run, run.c.id == own.c.run_id)
        .where(own.c.series_id == table.c.id, own.c.branch == branch)
        .where(runs.FINISHED)
        .order_by(own.c.date.desc(), own.c.run_id.desc())
        .limit(length)
        .correlate(table)
    )
    if connection.dialect.name == "sqlite":
        source = table.join(result, result.c.id.in_(ids))
    else:
        walk = ids.lateral()
        source = table.join(walk, sa.true()).join(result, result.c.id == walk.c.id)
    columns = result.c["run_id", "date", "status", "value", "source", "higher", "exact"]
    return (
        sa.select(table.c.id, *columns)
        .select_from(source)
        .where(database.among(table.c.id, series_ids))
        .order_by(result.c.date.desc(), result.c.run_id.desc())
    )


def _shown(connection: Connection) -> sa.ColumnElement[bool]:
    return ~database.among(table.c.suite, decisions.hidden_suites(connection))


def _recent_runs(connection: Connection) -> sa.Subquery:
    ours = sa.select(run.c.id, run.c.branch).where(run.c.project == project_of(connection))
    return ours.order_by(run.c.id.desc()).limit(RECENT_RUNS).subquery()


def _measured(series_id: object, branch: object) -> sa.ScalarSelect[str]:
    """The branch, or NULL if it has no result in the series.

    ORDER BY makes PostgreSQL use the index. With EXISTS it may scan the table.
    """
    query = sa.select(result.c.branch).where(
        result.c.series_id == series_id, result.c.branch == branch
    )
    return query.order_by(result.c.date).limit(1).scalar_subquery()
