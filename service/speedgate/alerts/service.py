"""Read and triage alerts."""

from collections.abc import Collection
from dataclasses import replace
from datetime import timedelta

from speedgate.alerts.queries import alerts
from speedgate.alerts.schemas import AlertFilter, Triage
from speedgate.db import Connection, Database, take_turns
from speedgate.model import (
    Action,
    Alert,
    AlertState,
    Conflict,
    DecisionKind,
    LoggedDecision,
    NotFound,
    now,
)
from speedgate.operation import operation
from speedgate.runs.queries import decisions, pending

LISTED_SHIFTS = 10
CHOSEN: dict[str, AlertState] = {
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
    """Acknowledge, dismiss, mute, unmute or reopen an alert. Earlier decisions stay on record."""
    with database.write() as connection:
        take_turns(connection, "alerts")
        alert = find_alert(connection, alert_id)
        decisions.check_unchanged(alert.decisions, triage.unchanged_since)
        if triage.action is Action.UNMUTE and alert.state is not AlertState.MUTED:
            raise Conflict(f"alert {alert_id} is not muted, so there is nothing to unmute")
        if alert.state is AlertState.CLOSED and triage.action is not Action.MUTE:
            raise Conflict(
                f"alert {alert_id} has closed by itself, so there is nothing to {triage.action}"
            )
        return apply_triage(connection, alert, triage)


def apply_triage(connection: Connection, alert: Alert, triage: Triage) -> Alert:
    if alert.state is AlertState.MUTED:  # Changes during the mute may now raise alerts.
        pending.mark(connection, {shift.bad.run for shift in alert.shifts})
    until = None if triage.days is None else now() + timedelta(days=triage.days)
    decision = LoggedDecision(
        action=DecisionKind(triage.action),
        reason=triage.reason,
        detail=f"until {until:%Y-%m-%d %H:%M} UTC" if until else None,
        alert=alert.id,
    )
    made = (*alert.decisions, decisions.record(connection, decision))
    state, reason = AlertState.OPEN, None
    # Unmuting goes back to whatever was decided before the mute.
    passed_over = (Action.MUTE, Action.UNMUTE) if triage.action is Action.UNMUTE else ()
    for each in (each for each in made if each.action not in passed_over):
        state, reason = CHOSEN.get(each.action, state), each.reason
    changed = replace(
        alert, triage=state, reason=reason, muted_until=until, decisions=made, updated=now()
    ).settled()
    alerts.save_triage(connection, changed)
    return changed


def is_examining(database: Database, branches: Collection[str]) -> bool:
    """Whether some runs have yet to be examined for alerts."""
    with database.read() as connection:
        return any(
            each.project == database.project for each in pending.backlogs(connection, branches)
        )


def find_alert(connection: Connection, alert_id: int) -> Alert:
    alert = alerts.get(connection, alert_id)
    if alert is None:
        raise NotFound(f"there is no alert {alert_id}: `speedgate alerts` lists them", "id")
    return alert
