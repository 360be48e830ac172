"""Queries that handle many runs at once, since an imported history may have thousands."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import TypeVar

import sqlalchemy as sa

from speedgate.db import Connection, bulk, database, project_of
from speedgate.db.schema import origin, result
from speedgate.db.schema import run as table
from speedgate.model import Run, is_commit_id
from speedgate.model.commits import abbreviations
from speedgate.runs.queries import runs

T = TypeVar("T")

LONGEST_ABBREVIATION = 16
"""No tool records a longer abbreviation, and each length adds a look-up for every commit."""
WHOLE_ID = 40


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
    query = sa.select(table.c.digest, table.c.id).where(database.among(table.c.digest, plain))
    return {plain[digest]: run_id for digest, run_id in connection.execute(query)}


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
