"""Queries that handle many runs at once, since an imported history may have thousands."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, TypeVar

import sqlalchemy as sa

from speedgate.db import Connection, bulk, database, project_of, schema
from speedgate.db.schema import origin, result
from speedgate.db.schema import run as table
from speedgate.model import Direction, Result, Run, is_commit_id
from speedgate.model.commits import abbreviations
from speedgate.runs.queries import ending, results, runs, series

T = TypeVar("T")

LONGEST_ABBREVIATION = 16
"""No tool records a longer abbreviation, and each length adds a look-up for every commit."""
WHOLE_ID = 40
READING = ("testbed", "environment", "suites", "status", "message", "total", "done")
"""The columns of a run that depend on how its file was read."""


class Rewrite(NamedTuple):
    old: Run
    names: Sequence[Result]
    """Each of the old run's results under its new name."""
    new: Run


def insert(connection: Connection, by_digest: Mapping[str, Run]) -> dict[str, int]:
    """Insert new runs, and return their ids by digest. The ids rise in the given order."""
    project = project_of(connection)
    rows = [
        {name: getattr(run, name) for name in runs.COLUMNS}
        | {"digest": database.scoped(connection, digest), "project": project}
        for digest, run in by_digest.items()
    ]
    bulk.insert(connection, table, rows)
    return ids(connection, by_digest)


def ids(connection: Connection, digests: Collection[str]) -> dict[str, int]:
    """The run of each digest that is stored."""
    plain = {database.scoped(connection, digest): digest for digest in digests}
    return {
        plain[digest]: run_id
        for column in (table.c.old_digest, table.c.digest)
        for digest, run_id in connection.execute(
            sa.select(column, table.c.id).where(database.among(column, plain))
        )
    }


def commit_dates(connection: Connection, commits: Collection[str]) -> dict[str, datetime]:
    """Find these commits' stored ids, whether longer or shorter, and the date of each."""
    hashes = [commit for commit in commits if is_commit_id(commit)]
    spellings = {
        *commits,
        *(each for one in hashes for each in abbreviations(one, LONGEST_ABBREVIATION)),
    }
    short = [commit for commit in hashes if len(commit) < WHOLE_ID]
    conditions = [table.c.commit.in_(some) for some in _chunks(list(spellings), 10_000)] + [
        sa.or_(*(table.c.commit.between(commit, f"{commit}g") for commit in some))
        for some in _chunks(short, 200)
    ]
    columns = (table.c.project, table.c.commit)
    # The project is left out of the condition, or SQLite would prefer its index to the commit's.
    query = sa.select(*columns, sa.func.min(table.c.date)).group_by(*columns)
    return {
        commit: date
        for condition in conditions
        for project, commit, date in connection.execute(query.where(condition))
        if project == project_of(connection)
    }


def latest_directions(
    connection: Connection, series_ids: Collection[int], branches: Collection[str]
) -> dict[int, Direction]:
    """Each series' direction in its latest result on these branches, or else on any."""
    found: dict[int, Direction] = {}
    for place in (database.among(result.c.branch, branches), result.c.branch.is_not(None)):
        if wanted := set(series_ids) - found.keys():
            latest = sa.select(sa.func.max(result.c.id)).group_by(result.c.series_id)
            latest = latest.where(database.among(result.c.series_id, wanted), place)
            query = sa.select(result.c.series_id, result.c.higher)
            rows = connection.execute(query.where(result.c.id.in_(latest.correlate(None))))
            found |= {key: Direction.HIGHER if higher else Direction.LOWER for key, higher in rows}
    return found


def set_base(connection: Connection, run_id: int, of: Run) -> None:
    values = {"base": of.base, "base_date": of.base_date}
    connection.execute(table.update().where(table.c.id == run_id).values(values))


def _chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def watched(connection: Connection, ids: Collection[int]) -> set[int]:
    """Those of these runs that hold a series which has been examined on their branch."""
    known = sa.and_(origin.c.series_id == result.c.series_id, origin.c.branch == result.c.branch)
    query = sa.select(result.c.run_id).join(origin, known).distinct()
    return set(connection.scalars(query.where(database.among(result.c.run_id, ids))))


def mark_as_old(connection: Connection, ids: Collection[int]) -> None:
    """Treat these runs as the migration to revision 0004 treats those that it finds."""
    values = {"old_digest": table.c.digest, "digest": None, "old_names": True}
    connection.execute(table.update().where(database.among(table.c.id, ids)).values(values))


def not_reread(connection: Connection, testbeds: Collection[str]) -> list[Run]:
    return _old_runs(connection, testbeds, table.c.digest.is_(None))


def with_old_names(connection: Connection, testbeds: Collection[str]) -> list[Run]:
    return _old_runs(connection, testbeds, table.c.old_names)


def _old_runs(
    connection: Connection, testbeds: Collection[str], condition: sa.ColumnElement[bool]
) -> list[Run]:
    if not testbeds:
        return []
    # IS TRUE keeps the planner to the index of old digests, which most databases have none of.
    others = sa.and_(runs.OURS, database.among(table.c.testbed, testbeds), condition).is_(True)
    return runs.asked(connection, table.select().where(table.c.old_digest > "", others), {})


def were_rewritten(connection: Connection, ids: Collection[int]) -> bool:
    rewritten = sa.and_(table.c.old_digest.is_not(None), ~table.c.old_names)
    query = sa.select(table.c.id).where(database.among(table.c.id, ids), rewritten)
    return connection.scalar(query.limit(1)) is not None


def set_digests(connection: Connection, ids: Mapping[str, int]) -> None:
    for digest, run_id in ids.items():
        scoped = database.scoped(connection, digest)
        connection.execute(table.update().where(table.c.id == run_id).values(digest=scoped))


def rewrite(connection: Connection, changes: Sequence[Rewrite]) -> None:
    """Replace runs' results. Their acceptances, pins and alerts follow them to their new series."""
    if not changes:
        return
    run_ids = [change.old.id for change in changes]
    owners = sa.select(result.c.id).where(database.among(result.c.run_id, run_ids))
    for side in (schema.baseline, schema.detail, schema.sample, schema.profile):
        connection.execute(side.delete().where(side.c.result_id.in_(owners)))
    connection.execute(result.delete().where(database.among(result.c.run_id, run_ids)))
    by_run = results.add_all(connection, [change.new for change in changes])
    left: set[int | None] = set()
    for old, names, new in changes:
        values = {name: getattr(new, name) for name in READING} | {"old_names": False}
        connection.execute(table.update().where(table.c.id == old.id).values(values))
        before = series.ids(connection, old.results, old.testbed)
        after = series.ids(connection, names, new.testbed)
        _follow(connection, old.id, dict(zip(before, after, strict=True)))
        left.update(before)
    ending.rebuild_derived(connection, by_run)
    _drop_unused(connection, set(filter(None, left)))


REFERENCES = (schema.acceptance.c.run_id, schema.pin.c.run_id, schema.shift.c.bad)
"""The columns that name a run, in the tables that say something about one of its series."""


def _follow(connection: Connection, run_id: int, moves: Mapping[int | None, int | None]) -> None:
    for column in REFERENCES:
        owner = column.table.c.series_id
        for was in set(connection.scalars(sa.select(owner).where(column == run_id))):
            if now := moves.get(was):
                statement = sa.update(column.table).where(column == run_id, owner == was)
                connection.execute(statement.values(series_id=now))


def _drop_unused(connection: Connection, series_ids: set[int]) -> None:
    """Delete the series that nothing refers to any more."""
    for user in (result, *(column.table for column in REFERENCES)):
        used = sa.select(user.c.series_id).where(database.among(user.c.series_id, series_ids))
        series_ids = series_ids - set(connection.scalars(used.distinct()))
    connection.execute(origin.delete().where(database.among(origin.c.series_id, series_ids)))
    connection.execute(schema.series.delete().where(database.among(schema.series.c.id, series_ids)))
