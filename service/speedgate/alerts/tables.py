"""Alerts as sentences and tables."""

from collections.abc import Sequence
from dataclasses import replace

from speedgate.gate.findings import grown, moved_text, range_text, with_findings
from speedgate.model import (
    Alert,
    AlertKind,
    AlertState,
    Culprit,
    Ending,
    Investigation,
    InvestigationState,
    Landmark,
    Shift,
    abbreviated,
)
from speedgate.render.figures import NAMED, amount, change, count, listed
from speedgate.render.tables import Cell, Column, Document, Remark, Table, Tone, list_document

TONES = {
    AlertState.OPEN: Tone.BAD,
    AlertState.ACKNOWLEDGED: Tone.WARN,
    AlertState.DISMISSED: Tone.MUTED,
    AlertState.MUTED: Tone.MUTED,
    AlertState.CLOSED: Tone.GOOD,
}
PRESENT_STATES = {
    None: "still worse",
    Ending.RECOVERED: "recovered",
    Ending.VANISHED: "no longer seen",
}
SEARCH_STATES = {
    InvestigationState.QUEUED: "waiting for a worker",
    InvestigationState.RUNNING: "searching",
    InvestigationState.FOUND: "found",
    InvestigationState.NOT_REPRODUCED: "not reproduced",
    InvestigationState.INCONCLUSIVE: "no commit named",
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


def present_state(shift: Shift) -> str:
    return PRESENT_STATES[shift.ended]


def standing(alert: Alert) -> str:
    """The state, with its reason."""
    if alert.state is AlertState.CLOSED and alert.ruled_out:
        return "closed: not reproduced"
    if alert.state is AlertState.CLOSED:
        endings = sorted(set(map(present_state, alert.shifts)))
        return f"closed: {' or '.join(endings)}"
    until = f" until {alert.muted_until:%Y-%m-%d %H:%M} UTC" if alert.muted_until else ""
    return f"{alert.state}{until}" + (f": {alert.reason}" if alert.reason else "")


def cause(alert: Alert) -> str:
    """The commits behind an alert, or how the search for them stands. Blank without one."""
    if (search := alert.investigation) is None:
        return ""
    if search.state is InvestigationState.FOUND:
        return listed([abbreviated(each.commit) for each in search.culprits])
    return SEARCH_STATES[search.state]


def search_text(search: Investigation) -> str:
    """How an investigation stands, in a sentence."""
    state = SEARCH_STATES[search.state].capitalize()
    if search.state is InvestigationState.FOUND:
        state = f"Found {count(len(search.culprits), 'commit')}"
    return f"{state}: {search.message}" if search.message else state


def findings(alert: Alert) -> list[str]:
    """What the investigation has come to, in a few lines."""
    if (search := alert.investigation) is None:
        return []
    lines = [line for each in search.culprits[:NAMED] for line in _culprit_lines(each)]
    if more := len(search.culprits[NAMED:]):
        lines.append(f"and {count(more, 'more commit')}")
    lines += [f"{range_text(each)}: {moved_text(each)}" for each in search.ranges[:NAMED]]
    return [*lines, search_text(search)] if search.message or not lines else lines


def _culprit_lines(culprit: Culprit) -> list[str]:
    names = [line.name for line in grown(culprit)[:NAMED]]
    where = f". Grew most: {', '.join(names)}" * bool(names)
    return [f"{abbreviated(culprit.commit)} {culprit.subject}", f"{moved_text(culprit)}{where}"]


def alerts_document(alerts: Sequence[Alert], state: AlertState | None = None) -> Document:
    titles = ("alert", "state", "kind", "branch", "commits", "date", "cases", "cause")
    rows = [
        (
            str(alert.id),
            Cell(alert.state, TONES[alert.state]),
            alert.kind,
            alert.branch,
            commit_range(alert),
            f"{alert.bad.date:%Y-%m-%d}",
            subject(alert),
            cause(alert),
        )
        for alert in alerts
    ]
    return list_document(count(len(alerts), f"{state} alert" if state else "alert"), titles, rows)


def alert_document(alert: Alert) -> Document:
    figures = ("before", "after", "change")
    titles = ("case", "machine", *figures, "commits", "now")
    rows = tuple(
        (
            Cell(shift.title),
            Cell(shift.testbed),
            Cell(amount(shift.before, shift.unit)),
            Cell(amount(shift.after, shift.unit)),
            Cell(change(shift.change), Tone.MUTED if shift.ended else Tone.BAD),
            Cell(commit_range(shift)),
            Cell(present_state(shift)),
        )
        for shift in alert.shifts
    )
    search = alert.investigation
    by_hand = alert.bisect and (not search or search.state is InvestigationState.INCONCLUSIVE)
    remarks = (Remark("Next", "find the commit", command=alert.bisect),) if by_hand else ()
    table = Table("", tuple(Column(title, title in figures) for title in titles), rows, remarks)
    lead = (
        summary(alert),
        f"Last good: run {alert.good.run}, {alert.good.date:%Y-%m-%d}. "
        f"First bad: run {alert.bad.run}, {alert.bad.date:%Y-%m-%d}.",
    )
    document = Document(
        f"Alert {alert.id} is {standing(alert)}", TONES[alert.state], lead, (table,)
    )
    notes = (
        f"{each.created:%Y-%m-%d %H:%M} UTC: {each.by or 'somebody'} {each.deed}"
        + (f": {each.reason}" if each.reason else "")
        for each in alert.decisions
    )
    document = replace(document, notes=tuple(notes))
    if search is None:
        return document
    return with_findings(replace(document, lead=(*lead, f"{search_text(search)}.")), search)


def _name(landmark: Landmark) -> str:
    return abbreviated(landmark.commit) if landmark.commit else f"run {landmark.run}"
