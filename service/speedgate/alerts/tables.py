"""Alerts as sentences and tables."""

from collections.abc import Sequence

from speedgate.model import Alert, AlertKind, AlertState, Landmark, Shift, abbreviated
from speedgate.render.figures import amount, change, count
from speedgate.render.tables import Cell, Column, Document, Remark, Table, Tone, list_document

TONES = {
    AlertState.OPEN: Tone.BAD,
    AlertState.ACKNOWLEDGED: Tone.WARN,
    AlertState.DISMISSED: Tone.MUTED,
    AlertState.MUTED: Tone.MUTED,
    AlertState.CLOSED: Tone.GOOD,
}


def commit_range(of: Alert | Shift) -> str:
    return f"{_name(of.good)}..{_name(of.bad)}"


def subject(alert: Alert) -> str:
    """The worst series, and how many moved with it."""
    worst, others = alert.shifts[0], alert.series_count - 1
    return f"{worst.title} {change(worst.change)}" + f", and {others:,} more" * bool(others)


def summary(alert: Alert) -> str:
    what = "Step" if alert.kind is AlertKind.STEP else "Drift"
    return f"{what} on {alert.branch} in {commit_range(alert)}: {subject(alert)}"


def standing(alert: Alert) -> str:
    """The state, with its reason."""
    if alert.state is AlertState.CLOSED:
        endings = sorted({str(shift.ended) for shift in alert.shifts})
        return f"closed: {' or '.join(endings)}"
    until = f" until {alert.muted_until:%Y-%m-%d %H:%M} UTC" if alert.muted_until else ""
    return f"{alert.state}{until}" + (f": {alert.reason}" if alert.reason else "")


def alerts_document(alerts: Sequence[Alert], state: AlertState | None = None) -> Document:
    titles = ("alert", "state", "kind", "branch", "range", "date", "series")
    rows = [
        (
            str(alert.id),
            Cell(alert.state, TONES[alert.state]),
            alert.kind,
            alert.branch,
            commit_range(alert),
            f"{alert.bad.date:%Y-%m-%d}",
            subject(alert),
        )
        for alert in alerts
    ]
    return list_document(count(len(alerts), f"{state} alert" if state else "alert"), titles, rows)


def alert_document(alert: Alert) -> Document:
    figures = ("before", "after", "change")
    titles = ("series", "testbed", *figures, "range", "ended")
    rows = tuple(
        (
            Cell(shift.title),
            Cell(shift.testbed),
            Cell(amount(shift.before, shift.unit)),
            Cell(amount(shift.after, shift.unit)),
            Cell(change(shift.change), Tone.MUTED if shift.ended else Tone.BAD),
            Cell(commit_range(shift)),
            Cell(shift.ended or ""),
        )
        for shift in alert.shifts
    )
    remarks = (Remark("Next", "find the commit", command=alert.bisect),) if alert.bisect else ()
    table = Table("", tuple(Column(title, title in figures) for title in titles), rows, remarks)
    lead = (
        summary(alert),
        f"Last good: run {alert.good.run}, {alert.good.date:%Y-%m-%d}. "
        f"First bad: run {alert.bad.run}, {alert.bad.date:%Y-%m-%d}.",
    )
    return Document(f"Alert {alert.id} is {standing(alert)}", TONES[alert.state], lead, (table,))


def _name(landmark: Landmark) -> str:
    return abbreviated(landmark.commit) if landmark.commit else f"run {landmark.run}"
