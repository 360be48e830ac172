"""What an import asks and does for many runs at once: a history has thousands of small ones."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import TypeVar

import sqlalchemy as sa

from speedgate.model import Run, is_commit_id
from speedgate.model.commits import SHORTEST_ID
from speedgate.store import bulk, database, runs
from speedgate.store.schema import run as table

T = TypeVar("T")

ABBREVIATIONS = range(SHORTEST_ID, 17)
WHOLE_ID = 40


def insert(connection: sa.Connection, by_digest: Mapping[str, Run]) -> dict[str, int]:
    """The ids of these runs, which must be new. They rise in the given order."""
    project = database.project_of(connection)
    rows = [
        {name: getattr(run, name) for name in runs.COLUMNS}
        | {"digest": database.scoped(connection, digest), "project": project}
        for digest, run in by_digest.items()
    ]
    bulk.insert(connection, table, rows)
    return ids(connection, by_digest)


def ids(connection: sa.Connection, digests: Collection[str]) -> dict[str, int]:
    """The run of each digest that is stored."""
    plain = {database.scoped(connection, digest): digest for digest in digests}
    query = sa.select(table.c.digest, table.c.id).where(database.among(table.c.digest, plain))
    return {plain[digest]: run_id for digest, run_id in connection.execute(query)}


def commit_dates(connection: sa.Connection, commits: Collection[str]) -> dict[str, datetime]:
    """The stored spellings, longer and shorter, of these commits, with the date of each."""
    hashes = [commit for commit in commits if is_commit_id(commit)]
    spellings = {*commits, *(commit[:length] for commit in hashes for length in ABBREVIATIONS)}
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
        if project == database.project_of(connection)
    }


def set_base(connection: sa.Connection, run_id: int, of: Run) -> None:
    values = {"base": of.base, "base_date": of.base_date}
    connection.execute(table.update().where(table.c.id == run_id).values(values))


def _chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
