"""The runs that a branch or a commit stands for, and their results."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from speedgate.model import Result, Run, RunStatus, Status
from speedgate.model.commits import SHORTEST_ID
from speedgate.store import database, results, runs
from speedgate.store.schema import result, run

MAX_RUNS = 200
"""The most runs that one side gathers."""
MAX_SPELLINGS = 10
ABBREVIATION = re.compile("[0-9a-f]{4,64}")


@dataclass(frozen=True)
class Stored:
    """A result, and where it is kept."""

    result: Result
    run: int
    series: int


def tip(connection: sa.Connection, branch: str, testbed: str | None) -> Run | None:
    """The finished run at the branch's latest commit; a dirty one only if there is no other."""
    query = run.select().where(run.c.branch == branch)
    if testbed is not None:
        query = query.where(run.c.testbed == testbed)
    query = query.order_by(run.c.date.desc(), run.c.id.desc()).limit(1)
    finished = run.c.status == RunStatus.FINISHED
    found = runs.where(connection, query.where(_unindexed(finished)))
    if found and found[0].dirty:
        found = runs.where(connection, query.where(_unindexed(finished & ~run.c.dirty))) or found
    return found[0] if found else None


def commits(connection: sa.Connection, name: str) -> list[str]:
    """The measured commits that `name` is, abbreviates, or is abbreviated by; shortest first."""
    spellings = [run.c.commit == name]
    if ABBREVIATION.fullmatch(text := name.lower()):
        # A range, since neither database answers LIKE from this index.
        spellings.append(run.c.commit.between(text, f"{text}g") & run.c.commit.startswith(text))
        if shorter := [text[:size] for size in range(SHORTEST_ID, len(text))]:
            spellings.append(run.c.commit.in_(shorter))
    query = sa.select(run.c.commit).where(sa.or_(*spellings), _unindexed(_finished(connection)))
    found = connection.scalars(query.distinct().order_by(run.c.commit).limit(MAX_SPELLINGS)).all()
    if name in found and len(name) < SHORTEST_ID:  # 1000 and 10001 may number two builds.
        return [name]
    return sorted(found, key=len)


def ids_at(
    connection: sa.Connection, spellings: Collection[str], branch: str | None = None
) -> list[int]:
    """Those of a commit's latest finished runs."""
    wanted = _finished(connection)
    if branch is not None:
        wanted &= run.c.branch == branch
    query = sa.select(run.c.id).where(run.c.commit.in_(spellings), _unindexed(wanted))
    return sorted(connection.scalars(query))[-MAX_RUNS:]


def by_id(connection: sa.Connection, ids: Collection[int]) -> list[Run]:
    """Newest first."""
    possible = [each for each in ids if each <= runs.LARGEST_ID]
    found = runs.where(connection, run.select().where(run.c.id.in_(possible)))
    return sorted(found, key=lambda each: -each.id)


def latest(connection: sa.Connection, *sides: Collection[Run]) -> list[list[Stored]]:
    """For each side, each series' result in the newest of its runs that did not skip it."""
    wanted = [{each.id for each in side} for side in sides]
    query = (
        sa.select(*result.c["series_id", "id", "run_id"])
        .where(result.c.run_id.in_(set().union(*wanted)))
        .order_by(result.c.status != Status.SKIPPED, result.c.run_id, result.c.id)
    )
    rows = connection.execute(query).all()
    chosen = [
        {series: (key, run_id) for series, key, run_id in rows if run_id in ids} for ids in wanted
    ]
    found = results.by_id(connection, [key for places in chosen for key, _ in places.values()])
    return [
        [Stored(found[key], run_id, series) for series, (key, run_id) in places.items()]
        for places in chosen
    ]


def _finished(connection: sa.Connection) -> sa.ColumnElement[bool]:
    return (run.c.project == database.project_of(connection)) & (run.c.status == RunStatus.FINISHED)


def _unindexed(condition: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """Nearly every run meets it, yet a planner without statistics would choose its index."""
    return condition.is_(True)
