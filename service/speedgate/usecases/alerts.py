"""Read and triage alerts."""

from dataclasses import replace
from datetime import timedelta

import sqlalchemy as sa

from speedgate.formats.triage import Triage
from speedgate.model import Action, Alert, AlertKind, AlertState, Conflict, NotFound, now
from speedgate.store import Database, alerts, due
from speedgate.store.database import take_turns

LISTED_SHIFTS = 10
CHOSEN = {
    Action.ACKNOWLEDGE: AlertState.ACKNOWLEDGED,
    Action.DISMISS: AlertState.DISMISSED,
    Action.MUTE: AlertState.MUTED,
    Action.REOPEN: AlertState.OPEN,
}


def list_alerts(
    database: Database,
    limit: int,
    *,
    before: int | None = None,
    state: AlertState | None = None,
    kind: AlertKind | None = None,
    branch: str | None = None,
    series: int | None = None,
) -> list[Alert]:
    """Newest first, each with its first few shifts and with that of `series`."""
    with database.read() as connection:
        return alerts.newest(
            connection,
            limit,
            most=LISTED_SHIFTS,
            before=before,
            state=state,
            kind=kind,
            branch=branch,
            series=series,
        )


def read_alert(database: Database, alert_id: int) -> Alert:
    with database.read() as connection:
        return _find(connection, alert_id)


def triage_alert(database: Database, alert_id: int, triage: Triage) -> Alert:
    with database.write() as connection:
        take_turns(connection, "alerts")
        alert = _find(connection, alert_id)
        if alert.state is AlertState.CLOSED and triage.action is not Action.MUTE:
            raise Conflict(
                f"alert {alert_id} has closed by itself, so there is nothing to {triage.action}"
            )
        return apply_triage(connection, alert, triage)


def apply_triage(connection: sa.Connection, alert: Alert, triage: Triage) -> Alert:
    if alert.state is AlertState.MUTED:  # What its series did meanwhile may now raise alerts.
        due.mark(connection, {shift.bad.run for shift in alert.shifts})
    changed = replace(
        alert,
        triage=CHOSEN[triage.action],
        reason=triage.reason,
        muted_until=None if triage.days is None else now() + timedelta(days=triage.days),
        updated=now(),
    ).settled()
    alerts.save_triage(connection, changed)
    return changed


def _find(connection: sa.Connection, alert_id: int) -> Alert:
    alert = alerts.get(connection, alert_id)
    if alert is None:
        raise NotFound(f"there is no alert {alert_id}: `speedgate alerts` lists them", "id")
    return alert
