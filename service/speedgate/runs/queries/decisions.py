"""The record of decisions. It also says which suites are hidden."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import fields, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from speedgate.db import Connection, database, project_of
from speedgate.db.schema import decision as table
from speedgate.model import Conflict, DecisionKind, LoggedDecision

COLUMNS = [each.name for each in fields(LoggedDecision)]
OF_SUITES = (
    sa.select(table.c.suite, table.c.action)
    .where(table.c.project == sa.bindparam("project"), table.c.suite.is_not(None))
    .where(table.c.action.in_([DecisionKind.HIDE, DecisionKind.RESTORE]))
    .order_by(table.c.created)
)


def record(connection: Connection, new: LoggedDecision) -> LoggedDecision:
    """Add a decision of whoever is acting."""
    return add(connection, replace(new, by=database.actor_of(connection)))


def add(connection: Connection, new: LoggedDecision) -> LoggedDecision:
    values = {name: getattr(new, name) for name in COLUMNS if name != "id"}
    statement = table.insert().values(project=project_of(connection), **values)
    return replace(new, id=connection.execute(statement.returning(table.c.id)).scalar_one())


def of_alerts(connection: Connection, ids: Collection[int]) -> dict[int, list[LoggedDecision]]:
    found: dict[int, list[LoggedDecision]] = defaultdict(list)
    for each in _oldest_first(connection, database.among(table.c.alert, ids)):
        found[each.alert or 0].append(each)
    return found


def of_run(connection: Connection, run_id: int) -> list[LoggedDecision]:
    return _oldest_first(connection, table.c.run == run_id)


def of_runs_and_suites(connection: Connection) -> list[LoggedDecision]:
    return _oldest_first(
        connection, table.c.project == project_of(connection), table.c.alert.is_(None)
    )


def add_once(connection: Connection, made: LoggedDecision) -> None:
    same = {name: getattr(made, name) for name in ("created", "action", "alert", "run", "suite")}
    query = sa.select(table.c.id).filter_by(project=project_of(connection), **same)
    if connection.scalar(query.limit(1)) is None:
        add(connection, made)


def newest(connection: Connection, limit: int, before: int | None) -> list[LoggedDecision]:
    query = table.select().where(table.c.project == project_of(connection))
    query = query.where(table.c.id < before) if before else query
    return [
        _read(row) for row in connection.execute(query.order_by(table.c.id.desc()).limit(limit))
    ]


def hidden_suites(connection: Connection) -> set[str]:
    latest = dict(connection.execute(OF_SUITES, {"project": project_of(connection)}).all())
    return {suite for suite, action in latest.items() if action == DecisionKind.HIDE}


def check_unchanged(earlier: Collection[LoggedDecision], since: datetime | None) -> None:
    """Refuse to act on a view that lacks somebody's later decision."""
    if missed := [each for each in earlier if since and each.created > since]:
        last = missed[-1]
        why = f" ({last.reason})" if last.reason else ""
        raise Conflict(
            f"meanwhile, {last.by or 'somebody'} {last.deed}{why}, so your decision was not "
            "applied to it. Make it again if it still holds"
        )


def _oldest_first(connection: Connection, *chosen: sa.ColumnElement[bool]) -> list[LoggedDecision]:
    found = map(_read, connection.execute(table.select().where(*chosen)))
    return sorted(found, key=lambda each: (each.created, each.id))


def _read(row: Any) -> LoggedDecision:
    values: dict[str, Any] = {name: getattr(row, name) for name in COLUMNS}
    values["action"] = DecisionKind(row.action)
    return LoggedDecision(**values)
