"""Run rows. Their results are in `results`."""

from collections.abc import Collection, Mapping
from dataclasses import fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from speedgate.db import Connection, database, project_of
from speedgate.db.schema import run as table
from speedgate.model import Preset, Run, RunStatus
from speedgate.model.commits import TYPED_ID, abbreviations
from speedgate.runs.queries import ancestry
from speedgate.runs.schemas import RunFilter

NOT_COLUMNS = ("id", "results", "memory", "unserved", "ancestry", "url")
COLUMNS = [field.name for field in fields(Run) if field.name not in NOT_COLUMNS]
LARGEST_ID = 2**63 - 1
UNDER_WAY = table.c.status.in_([RunStatus.QUEUED, RunStatus.RUNNING])
FINISHED = sa.and_(table.c.status == RunStatus.FINISHED, ~table.c.hidden).is_(True)
"""The condition that a run finished and is not hidden, so that it counts in histories.

Nearly every run has, so the index of statuses is useless here. IS TRUE keeps a planner without
statistics from choosing it.
"""
OURS = table.c.project == sa.bindparam("project")
BY_ID = table.select().where(OURS.is_(True), database.listed(table.c.id, "ids"))
# A range, since neither database answers LIKE from this index.
SPELT = database.listed(table.c.commit, "spellings") | sa.and_(
    table.c.commit.between(sa.bindparam("digits"), sa.bindparam("beyond")),
    table.c.commit.startswith(sa.bindparam("digits")),
)
"""The condition that a run is at a commit, with either id abbreviated. See `spellings`."""


def insert(
    connection: Connection,
    run: Run,
    *,
    owner: str | None = None,
    digest: str | None = None,
    key: str | None = None,
) -> tuple[int, bool]:
    """Insert a run unless its digest or key is known. Return its id, and whether it is new."""
    values = {name: getattr(run, name) for name in COLUMNS}
    digest = digest and database.scoped(connection, digest)
    key = key and database.scoped(connection, key)
    values |= {"owner": owner, "digest": digest, "idempotency_key": key}
    values |= {"project": project_of(connection)}
    statement = database.insert(connection, table).values(values)
    created = connection.scalar(statement.on_conflict_do_nothing().returning(table.c.id))
    if created is not None:
        return created, True
    same = table.c.idempotency_key == key if key else table.c.digest == digest
    return connection.execute(sa.select(table.c.id).where(same)).scalar_one(), False


def get(connection: Connection, run_id: int) -> Run | None:
    found = by_id(connection, [run_id])
    return found[0] if found else None


def by_id(connection: Connection, ids: Collection[int]) -> list[Run]:
    """Newest first."""
    found = asked(connection, BY_ID, {"ids": [each for each in ids if 0 < each <= LARGEST_ID]})
    return sorted(found, key=lambda each: -each.id)


def spellings(commit: str) -> dict[str, Any]:
    if not TYPED_ID.fullmatch(digits := commit.lower()):
        return {"spellings": [commit], "digits": None, "beyond": None}
    return {"spellings": [commit, *abbreviations(digits)], "digits": digits, "beyond": f"{digits}g"}


def newest(connection: Connection, wanted: RunFilter) -> list[Run]:
    branch, status = wanted.branch, wanted.status
    query = table.select().order_by(table.c.id.desc()).limit(wanted.limit)
    if wanted.before is not None:
        query = query.where(table.c.id < min(wanted.before, LARGEST_ID))
    chosen = [] if status is None else [table.c.status == status]
    if wanted.commit is not None:
        chosen.insert(0, table.c.commit == wanted.commit)
    if branch is not None:  # A queued run has no branch yet.
        query = query.where(table.c.status != RunStatus.QUEUED)
        chosen.insert(0 if status is RunStatus.FINISHED else 1, table.c.branch == branch)
    query = query.where(table.c.hidden.is_(wanted.hidden))
    # The rarer condition comes first. IS TRUE keeps the planner off the other one's index.
    return where(connection, query.where(*chosen[:1], *(each.is_(True) for each in chosen[1:])))


def where(connection: Connection, query: sa.Select[Any]) -> list[Run]:
    """Run a query for runs, limited to the connection's project."""
    return asked(connection, query.where(OURS), {})


def asked(connection: Connection, query: sa.Select[Any], given: Mapping[str, Any]) -> list[Run]:
    """Like `where`, for a prebuilt query that already has OURS among its conditions."""
    rows = connection.execute(query, {**given, "project": project_of(connection)})
    return [_run(row) for row in rows.mappings()]


def testbeds(connection: Connection, branch: str) -> list[str]:
    """The testbeds of a branch's runs. The query skips from one to the next in the index."""
    least = sa.select(sa.func.min(table.c.testbed).label("name")).where(
        table.c.project == project_of(connection), table.c.branch == branch
    )
    found = least.cte(recursive=True)
    following = least.where(table.c.testbed > found.c.name).scalar_subquery()
    found = found.union_all(sa.select(following).where(found.c.name.is_not(None)))
    return [name for name in connection.scalars(found.select()) if name is not None]


def under_way(connection: Connection) -> list[Run]:
    """The queued and running runs of every project, oldest first."""
    found = map(_run, connection.execute(table.select().where(UNDER_WAY)).mappings())
    return sorted(found, key=lambda run: run.id)


def update(connection: Connection, run_id: int, **values: Any) -> bool:
    """Change a run unless it is over, and say whether it was changed."""
    ancestry.save(connection, {run_id: values.pop("ancestry", None)})
    statement = table.update().where(table.c.id == run_id, UNDER_WAY).values(**values)
    return connection.execute(statement).rowcount == 1


def backlog(connection: Connection) -> list[tuple[int, str | None, RunStatus]]:
    """The id, pool and status of each of the project's runs under way, oldest first."""
    # Filter by project in Python. In SQL, SQLite would read all the project's runs.
    rows = connection.execute(
        sa.select(*table.c["id", "project", "pool", "status"]).where(UNDER_WAY)
    )
    project = project_of(connection)
    return sorted(
        (id, pool, RunStatus(status)) for id, owner, pool, status in rows if owner == project
    )


def created_at(connection: Connection, created: datetime, **same: object) -> list[Run]:
    """The runs created at that moment that also have the `same` values in other columns."""
    return _ours(connection, table.select().filter_by(created=created, **same))


def at_commits(connection: Connection, commits: Collection[str]) -> list[Run]:
    return _ours(connection, table.select().where(table.c.commit.in_(commits)))


def _ours(connection: Connection, query: sa.Select[Any]) -> list[Run]:
    """Like `where`, but filtered in Python, so that SQLite does not choose the project's index."""
    rows = connection.execute(query).mappings()
    return [_run(row) for row in rows if row["project"] == project_of(connection)]


def owned_by(connection: Connection, owner: str) -> list[int]:
    """The unfinished runs, of any project, that a command began under the lock `owner`."""
    return list(connection.scalars(sa.select(table.c.id).where(UNDER_WAY, table.c.owner == owner)))


def _run(row: sa.RowMapping) -> Run:
    values: dict[str, Any] = {name: row[name] for name in COLUMNS} | {
        "status": RunStatus(row["status"]),
        "preset": Preset(row["preset"]),
        "suites": tuple(row["suites"]),
        "metrics": tuple(row["metrics"]),
        "cases": tuple(row["cases"]),
        "threads": tuple(row["threads"]),
        "options": tuple(row["options"]),
        "overrides": {key: tuple(texts) for key, texts in row["overrides"].items()},
    }
    return Run(id=row["id"], **values)
