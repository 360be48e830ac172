"""Read and triage alerts."""

from dataclasses import replace
from datetime import timedelta

from speedgate.alerts.queries import alerts
from speedgate.alerts.schemas import AlertFilter, Triage
from speedgate.db import Connection, Database, take_turns
from speedgate.model import Action, Alert, AlertState, Conflict, NotFound, now
from speedgate.operation import operation
from speedgate.runs.queries import pending

LISTED_SHIFTS = 10
CHOSEN = {
    Action.ACKNOWLEDGE: AlertState.ACKNOWLEDGED,
    Action.DISMISS: AlertState.DISMISSED,
    Action.MUTE: AlertState.MUTED,
    Action.REOPEN: AlertState.OPEN,
}


@operation("GET", "/alerts")
def list_alerts(database: Database, wanted: AlertFilter) -> list[Alert]:
    """Newest first. Each has only its first few shifts, and its shift in the wanted series."""
    with database.read() as connection:
        return alerts.newest(connection, wanted, most=LISTED_SHIFTS)


@operation("GET", "/alerts/{id}")
def read_alert(database: Database, alert_id: int) -> Alert:
    """An alert with all its series."""
    with database.read() as connection:
        return find_alert(connection, alert_id)


@operation("POST", "/alerts/{id}/triage")
def triage_alert(database: Database, alert_id: int, triage: Triage) -> Alert:
    """Acknowledge, dismiss, mute or reopen an alert."""
    with database.write() as connection:
        take_turns(connection, "alerts")
        alert = find_alert(connection, alert_id)
        if alert.state is AlertState.CLOSED and triage.action is not Action.MUTE:
            raise Conflict(
                f"alert {alert_id} has closed by itself, so there is nothing to {triage.action}"
            )
        return apply_triage(connection, alert, triage)


def apply_triage(connection: Connection, alert: Alert, triage: Triage) -> Alert:
    if alert.state is AlertState.MUTED:  # Changes during the mute may now raise alerts.
        pending.mark(connection, {shift.bad.run for shift in alert.shifts})
    changed = replace(
        alert,
        triage=CHOSEN[triage.action],
        reason=triage.reason,
        muted_until=None if triage.days is None else now() + timedelta(days=triage.days),
        updated=now(),
    ).settled()
    alerts.save_triage(connection, changed)
    return changed


def find_alert(connection: Connection, alert_id: int) -> Alert:
    alert = alerts.get(connection, alert_id)
    if alert is None:
        raise NotFound(f"there is no alert {alert_id}: `speedgate alerts` lists them", "id")
    return alert
