"""Alerts, with their shifts."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from speedgate.alerts.queries import investigations
from speedgate.alerts.schemas import AlertFilter
from speedgate.db import Connection, database, project_of
from speedgate.db.schema import alert as table
from speedgate.db.schema import run, series, shift
from speedgate.model import Alert, AlertKind, AlertState, Direction, Ending, Landmark, Shift
from speedgate.runs.queries import decisions
from speedgate.runs.queries.runs import LARGEST_ID
from speedgate.runs.queries.series import COLUMNS as QUANTITY

TRIAGE = ("state", "triage", "reason", "muted_until", "updated")
COLUMNS = (*TRIAGE, "kind", "branch", "bisect", "series_count", "created")
SHIFT_COLUMNS = ("direction", "source", "before", "after", "change", "ended", "paired")


def add(connection: Connection, alert: Alert, *, notify: bool = False) -> int:
    values = _values(alert, COLUMNS) | {
        "project": project_of(connection),
        "notify_at": alert.created if notify else None,
    }
    alert_id: int = connection.execute(table.insert().returning(table.c.id), values).scalar_one()
    _add_shifts(connection, alert_id, alert)
    for each in alert.decisions:
        decisions.add(connection, replace(each, alert=alert_id))
    return alert_id


def save(connection: Connection, alert: Alert) -> None:
    """Replace a stored alert, which was read with all its shifts."""
    connection.execute(table.update().where(table.c.id == alert.id), _values(alert, COLUMNS))
    connection.execute(shift.delete().where(shift.c.alert_id == alert.id))
    _add_shifts(connection, alert.id, alert)


def save_triage(connection: Connection, alert: Alert) -> None:
    connection.execute(table.update().where(table.c.id == alert.id), _values(alert, TRIAGE))


def get(connection: Connection, alert_id: int) -> Alert | None:
    """Only this gives the probes of its investigation."""
    if not 0 < alert_id <= LARGEST_ID:
        return None
    found = _where(connection, [table.c.id == alert_id], None, sa.true(), probes=True)
    return found[0] if found else None


def by_id(connection: Connection, ids: Collection[int], *, most: int | None = None) -> list[Alert]:
    """Newest first, each with its first `most` shifts."""
    return _where(connection, [database.among(table.c.id, ids)], None, _first(most))


def newest(connection: Connection, wanted: AlertFilter, *, most: int) -> list[Alert]:
    """Each alert has only its first `most` shifts, and its shift in the wanted series."""
    equal = wanted.model_dump(include={"state", "kind", "branch"}, exclude_none=True)
    chosen = [table.c[name] == value for name, value in equal.items()]
    shifts = _first(most)
    if wanted.before is not None:
        chosen.append(table.c.id < min(wanted.before, LARGEST_ID))
    if wanted.series is not None:
        own = shift.c.series_id == min(wanted.series, LARGEST_ID)
        chosen.append(table.c.id.in_(sa.select(shift.c.alert_id).where(own)))
        shifts |= own
    return _where(connection, chosen, wanted.limit, shifts)


def of_series(connection: Connection, series_ids: Collection[int]) -> list[Alert]:
    """The alerts of these series, newest first, without the shifts of other series."""
    own = database.among(shift.c.series_id, series_ids)
    chosen = table.c.id.in_(sa.select(shift.c.alert_id).where(own))
    return _where(connection, [chosen], None, own)


def reaching(connection: Connection, branch: str, date: datetime) -> list[Alert]:
    """The branch's alerts whose range ends at `date` or later."""
    late = sa.exists().where(run.c.id == table.c.bad, run.c.date >= date)
    return _where(connection, [table.c.branch == branch, late], None, sa.true())


def _first(most: int | None) -> sa.ColumnElement[bool]:
    return sa.true() if most is None else shift.c.rank < most


def _values(of: Alert | Shift, names: Collection[str]) -> dict[str, Any]:
    return {name: getattr(of, name) for name in names} | {"good": of.good.run, "bad": of.bad.run}


def _add_shifts(connection: Connection, alert_id: int, alert: Alert) -> None:
    rows = [
        _values(each, SHIFT_COLUMNS) | {"alert_id": alert_id, "rank": at, "series_id": each.series}
        for at, each in enumerate(alert.shifts)
    ]
    connection.execute(shift.insert(), rows)


def _where(
    connection: Connection,
    chosen: list[sa.ColumnElement[bool]],
    limit: int | None,
    shifts: sa.ColumnElement[bool],
    *,
    probes: bool = False,
) -> list[Alert]:
    query = table.select().where(table.c.project == project_of(connection), *chosen)
    rows = connection.execute(query.order_by(table.c.id.desc()).limit(limit)).mappings().all()
    if not rows:
        return []
    ids = [row["id"] for row in rows]
    searches = investigations.latest(connection, ids, probes=probes)
    decided = decisions.of_alerts(connection, ids)
    theirs = database.among(shift.c.alert_id, ids)
    query = sa.select(shift, *series.c[(*QUANTITY, "testbed")]).join(series).where(theirs, shifts)
    parts = connection.execute(query.order_by(shift.c.alert_id, shift.c.rank)).mappings().all()
    marks = _landmarks(connection, {row[end] for row in (*rows, *parts) for end in ("good", "bad")})

    def fields(row: sa.RowMapping, names: Collection[str], **typed: Any) -> dict[str, Any]:
        ends = {"good": marks[row["good"]], "bad": marks[row["bad"]]}
        return {name: row[name] for name in names} | ends | typed

    found: dict[int, list[Shift]] = defaultdict(list)
    for row in parts:
        values = fields(
            row,
            (*SHIFT_COLUMNS, *QUANTITY, "testbed"),
            direction=Direction(row["direction"]),
            ended=row["ended"] and Ending(row["ended"]),
        )
        found[row["alert_id"]].append(Shift(series=row["series_id"], **values))
    return [
        Alert(
            id=row["id"],
            decisions=tuple(decided[row["id"]]),
            investigation=searches.get(row["id"]),
            shifts=tuple(found[row["id"]]),
            **fields(
                row,
                COLUMNS,
                kind=AlertKind(row["kind"]),
                state=AlertState(row["state"]),
                triage=AlertState(row["triage"]),
            ),
        )
        for row in rows
    ]


def _landmarks(connection: Connection, run_ids: Collection[int]) -> dict[int, Landmark]:
    query = sa.select(*run.c["id", "commit", "date"]).where(database.among(run.c.id, run_ids))
    return {
        run_id: Landmark(run=run_id, commit=commit, date=date)
        for run_id, commit, date in connection.execute(query)
    }
