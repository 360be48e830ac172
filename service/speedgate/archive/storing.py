"""Store a project's export. Existing pins, acceptances and triage are never overwritten."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from speedgate.alerts.queries import alerts, investigations, values
from speedgate.archive.queries import project
from speedgate.archive.records import (
    AcceptanceRecord,
    AlertRecord,
    Archive,
    DecisionRecord,
    ExportRecord,
    OriginRecord,
    PendingRecord,
    PinRecord,
    ReportRecord,
    RunReference,
)
from speedgate.db import Connection, Database, project_of, take_turns
from speedgate.decisions.service import follow_record
from speedgate.gate.commands import with_accept_command
from speedgate.gate.queries import acceptances, reports
from speedgate.importing import queries as imports
from speedgate.importing.service import add_runs
from speedgate.model import (
    Acceptance,
    Alert,
    AlertState,
    DecisionKind,
    Imported,
    LoggedDecision,
    Refused,
    Shift,
)
from speedgate.runs.queries import decisions, pending, runs, series
from speedgate.runs.service import load


def store_archive(database: Database, archive: Archive) -> Imported:
    """Store all of it or nothing. Its records may refer to runs that were stored earlier."""
    with database.write() as connection:
        imported = add_runs(connection, archive.runs, examined=archive.records is not None)
        if archive.records:
            take_turns(connection, "alerts")
            ids = _find(
                connection, {reference for each in archive.records for reference in each.runs}
            )
            for record in archive.records:
                _store(connection, record, [ids[reference] for reference in record.runs])
            decided = (each for each in archive.records if isinstance(each, DecisionRecord))
            for reference in {reference for each in decided for reference in each.runs}:
                follow_record(connection, ids[reference])
        return imported


def _find(connection: Connection, references: set[RunReference]) -> dict[RunReference, int]:
    known = imports.ids(connection, [reference.digest for reference in references])
    return {
        reference: known.get(reference.digest) or _search(connection, reference)
        for reference in references
    }


def _search(connection: Connection, reference: RunReference) -> int:
    """Find a run whose digest is not stored: it was measured here, or has a shorter commit id."""
    candidates = runs.created_at(connection, reference.created)
    if reference.commit:
        spellings = imports.commit_dates(connection, [reference.commit]).keys() - {reference.commit}
        candidates += runs.at_commits(connection, spellings)
    for candidate in candidates:
        run = replace(load(connection, candidate.id), commit=reference.commit)
        if run.status.over and RunReference.of(run).digest == reference.digest:
            return run.id
    raise Refused(
        f"a record concerns the run of {reference.created:%Y-%m-%d %H:%M:%S}, which is neither "
        "in the file nor stored: was it changed or taken out?"
    )


def _store(connection: Connection, record: ExportRecord, run_ids: list[int]) -> None:
    try:
        owners = _series(connection, record)
    except Refused:
        # This export was stored before, and its records have moved to their series' new names.
        if imports.were_rewritten(connection, run_ids):
            return
        raise
    match record.renumbered(dict(enumerate(run_ids)).__getitem__):
        case ReportRecord(created=created, report=report):
            if not reports.holds(connection, report.run, created):
                reports.add(
                    connection, with_accept_command(report, project_of(connection)), created
                )
        case AcceptanceRecord(acceptance=acceptance):
            _accept(connection, acceptance, owners[0])
        case AlertRecord(alert=alert):
            pairs = zip(alert.shifts, owners, strict=True)
            shifts = [replace(shift, series=owner) for shift, owner in pairs]
            _raise(connection, _with_decisions(alert), shifts)
        case OriginRecord(branch=branch):
            new = set(owners) - values.origins(connection, owners, branch).keys()
            values.save_origins(connection, branch, dict.fromkeys(new, run_ids))
        case PinRecord():
            new = set(owners) - values.pins(connection, owners).keys()
            project.add_pins(connection, dict.fromkeys(new, run_ids))
            for branch in values.watched_branches(connection, new):
                pending.mark(connection, run_ids, branch)
        case DecisionRecord(decision=made):
            decisions.add_once(connection, made)
        case PendingRecord(branch=branch):
            pending.mark(
                connection, set(run_ids) - set(pending.marks(connection, branch).values()), branch
            )


def _series(connection: Connection, record: ExportRecord) -> list[int]:
    named = list(record.series_named())
    places: dict[str, list[int]] = defaultdict(list)
    for at, (_, testbed) in enumerate(named):
        places[testbed].append(at)
    found: dict[int, int] = {}
    for testbed, own in places.items():
        ids = series.ids(connection, [named[at][0] for at in own], testbed)
        for at, owner in zip(own, ids, strict=True):
            if owner is None:
                raise Refused(
                    f"a record concerns {named[at][0].title} on {testbed}: no run holds it"
                )
            found[at] = owner
    return [found[at] for at in range(len(named))]


def _accept(connection: Connection, acceptance: Acceptance, series_id: int) -> None:
    if not acceptances.holds(connection, acceptance.run, series_id):
        acceptances.add(connection, [acceptance])


def _with_decisions(alert: Alert) -> Alert:
    """An export without a record of decisions has only the one that still stands."""
    if alert.decisions or alert.triage is AlertState.OPEN:
        return alert
    action = next(kind for kind in DecisionKind if kind.past == alert.triage)
    made = LoggedDecision(created=alert.updated, action=action, reason=alert.reason)
    return replace(alert, decisions=(made,))


def _raise(connection: Connection, alert: Alert, shifts: Sequence[Shift]) -> None:
    """Add the shifts that no alert has yet. They are not sent to the webhook again."""
    owners = [shift.series for shift in shifts]
    # If a series was never examined here, its only alerts came from an export.
    examined = values.origins(connection, owners, alert.branch)
    held: dict[int, list[tuple[Alert, Shift]]] = defaultdict(list)
    for other in alerts.of_series(connection, owners):
        if (other.kind, other.branch) == (alert.kind, alert.branch):
            for shift in other.shifts:
                held[shift.series].append((other, shift))
    homes, new = set(), []
    for shift in shifts:
        near = [other for other, known in held[shift.series] if _overlap(known, shift)]
        found = [other.id for other in near if other.created == alert.created]
        if not found and shift.series in examined:
            found = [other.id for other in near]
        homes.update(found[:1])
        if not found:
            new.append(shift)
    if new:
        added = replace(alert, shifts=tuple(new), series_count=len(new)).settled()
        alert_id = alerts.add(connection, added)
        if alert.investigation:
            investigations.add(connection, alert_id, alert.investigation)
    _pass_on_triage(connection, alert, homes)


def _overlap(one: Shift, other: Shift) -> bool:
    shared = one.good.date < other.bad.date and other.good.date < one.bad.date
    return shared or one.bad.run == other.bad.run


def _pass_on_triage(connection: Connection, alert: Alert, ids: Iterable[int]) -> None:
    for home in alerts.by_id(connection, list(ids)):
        for made in alert.decisions:
            decisions.add_once(connection, replace(made, alert=home.id))
        reopened = home.created == alert.created and home.updated >= alert.updated
        if home.triage is AlertState.OPEN and alert.triage is not AlertState.OPEN and not reopened:
            chosen = replace(
                home,
                triage=alert.triage,
                reason=alert.reason,
                muted_until=alert.muted_until,
                updated=max(home.updated, alert.updated),
            )
            alerts.save_triage(connection, chosen.settled())
