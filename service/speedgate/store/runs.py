"""Run rows. Their results are in `results`."""

import re
from collections.abc import Collection, Mapping
from dataclasses import fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from speedgate.model import Preset, Run, RunStatus, now
from speedgate.model.commits import SHORTEST_ID
from speedgate.store import database, summaries
from speedgate.store.schema import run as table

COLUMNS = [field.name for field in fields(Run) if field.name not in ("id", "results")]
LARGEST_ID = 2**63 - 1
UNDER_WAY = table.c.status.in_([RunStatus.QUEUED, RunStatus.RUNNING])
FINISHED = (table.c.status == RunStatus.FINISHED).is_(True)
"""Nearly every run is. IS TRUE hides that from a planner without statistics, which would choose
the index of statuses."""
OURS = table.c.project == sa.bindparam("project")
BY_ID = table.select().where(OURS.is_(True), database.listed(table.c.id, "ids"))
ABBREVIATION = re.compile("[0-9a-f]{4,64}")
# A range, since neither database answers LIKE from this index.
SPELT = database.listed(table.c.commit, "spellings") | sa.and_(
    table.c.commit.between(sa.bindparam("digits"), sa.bindparam("beyond")),
    table.c.commit.startswith(sa.bindparam("digits")),
)
"""The runs at a commit, whichever side abbreviated its id. `spellings` gives the parameters."""


def insert(
    connection: sa.Connection,
    run: Run,
    *,
    owner: str | None = None,
    digest: str | None = None,
    key: str | None = None,
) -> tuple[int, bool]:
    """The run's id, and whether it is new: no two runs have the same digest or idempotency key."""
    values = {name: getattr(run, name) for name in COLUMNS}
    digest = digest and database.scoped(connection, digest)
    key = key and database.scoped(connection, key)
    values |= {"owner": owner, "digest": digest, "idempotency_key": key}
    values |= {"project": database.project_of(connection)}
    statement = database.insert(connection, table).values(values)
    created = connection.scalar(statement.on_conflict_do_nothing().returning(table.c.id))
    if created is not None:
        return created, True
    same = table.c.idempotency_key == key if key else table.c.digest == digest
    return connection.execute(sa.select(table.c.id).where(same)).scalar_one(), False


def get(connection: sa.Connection, run_id: int) -> Run | None:
    found = by_id(connection, [run_id])
    return found[0] if found else None


def by_id(connection: sa.Connection, ids: Collection[int]) -> list[Run]:
    """Newest first."""
    found = asked(connection, BY_ID, {"ids": [each for each in ids if 0 < each <= LARGEST_ID]})
    return sorted(found, key=lambda each: -each.id)


def spellings(commit: str) -> dict[str, Any]:
    if not ABBREVIATION.fullmatch(digits := commit.lower()):
        return {"spellings": [commit], "digits": None, "beyond": None}
    shorter = (digits[:size] for size in range(SHORTEST_ID, len(digits)))
    return {"spellings": [commit, *shorter], "digits": digits, "beyond": f"{digits}g"}


def newest(
    connection: sa.Connection,
    limit: int,
    *,
    before: int | None = None,
    branch: str | None = None,
    status: RunStatus | None = None,
) -> list[Run]:
    query = table.select().order_by(table.c.id.desc()).limit(limit)
    if before is not None:
        query = query.where(table.c.id < min(before, LARGEST_ID))
    chosen = [] if status is None else [table.c.status == status]
    if branch is not None:  # A queued run has no branch yet.
        query = query.where(table.c.status != RunStatus.QUEUED)
        chosen.insert(0 if status is RunStatus.FINISHED else 1, table.c.branch == branch)
    # The rarer one leads. IS TRUE hides the other's index from a planner without statistics.
    return where(connection, query.where(*chosen[:1], *(each.is_(True) for each in chosen[1:])))


def where(connection: sa.Connection, query: sa.Select[Any]) -> list[Run]:
    """Those of the query's runs that are the project's."""
    return asked(connection, query.where(OURS), {})


def asked(connection: sa.Connection, query: sa.Select[Any], given: Mapping[str, Any]) -> list[Run]:
    """The same for a query that is built once, with OURS among its conditions."""
    rows = connection.execute(query, {**given, "project": database.project_of(connection)})
    return [_run(row) for row in rows.mappings()]


def testbeds(connection: sa.Connection, branch: str) -> list[str]:
    """Of the branch's runs. It leaps from each to the next in the index."""
    least = sa.select(sa.func.min(table.c.testbed).label("name")).where(
        table.c.project == database.project_of(connection), table.c.branch == branch
    )
    found = least.cte(recursive=True)
    following = least.where(table.c.testbed > found.c.name).scalar_subquery()
    found = found.union_all(sa.select(following).where(found.c.name.is_not(None)))
    return [name for name in connection.scalars(found.select()) if name is not None]


def under_way(connection: sa.Connection) -> list[Run]:
    """Of every project, oldest first."""
    found = map(_run, connection.execute(table.select().where(UNDER_WAY)).mappings())
    return sorted(found, key=lambda run: run.id)


def update(connection: sa.Connection, run_id: int, **values: Any) -> bool:
    """Change a run unless it is over, and say whether it was changed."""
    statement = table.update().where(table.c.id == run_id, UNDER_WAY).values(**values)
    return connection.execute(statement).rowcount == 1


def end(
    connection: sa.Connection, run_id: int, status: RunStatus, message: str | None = None
) -> bool:
    ended = update(connection, run_id, status=status, message=message, finished=now())
    if ended:
        summaries.add(connection, [run_id])
    return ended


def backlog(connection: sa.Connection) -> list[tuple[int, str | None, RunStatus]]:
    """The id, pool and status of each of the project's runs under way, oldest first."""
    # Asked for one project's, SQLite would walk all its runs rather than the index of statuses.
    rows = connection.execute(
        sa.select(*table.c["id", "project", "pool", "status"]).where(UNDER_WAY)
    )
    project = database.project_of(connection)
    return sorted(
        (id, pool, RunStatus(status)) for id, owner, pool, status in rows if owner == project
    )


def created_at(connection: sa.Connection, created: datetime, **same: object) -> list[Run]:
    """The runs of that moment, which have the `same` values in other columns too."""
    return _ours(connection, table.select().filter_by(created=created, **same))


def at_commits(connection: sa.Connection, commits: Collection[str]) -> list[Run]:
    return _ours(connection, table.select().where(table.c.commit.in_(commits)))


def _ours(connection: sa.Connection, query: sa.Select[Any]) -> list[Run]:
    """As `where`, for few rows: SQLite would prefer the project's index to theirs."""
    rows = connection.execute(query).mappings()
    return [_run(row) for row in rows if row["project"] == database.project_of(connection)]


def owned_by(connection: sa.Connection, owner: str) -> list[int]:
    """The runs under way, of any project, that a command line began under the lock `owner`."""
    return list(connection.scalars(sa.select(table.c.id).where(UNDER_WAY, table.c.owner == owner)))


def _run(row: sa.RowMapping) -> Run:
    values: dict[str, Any] = {name: row[name] for name in COLUMNS} | {
        "status": RunStatus(row["status"]),
        "preset": Preset(row["preset"]),
        "suites": tuple(row["suites"]),
        "options": tuple(row["options"]),
        "overrides": {key: tuple(texts) for key, texts in row["overrides"].items()},
    }
    return Run(id=row["id"], **values)
