"""Store a project's export. Where the project has decided otherwise, its own decision stays."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import sqlalchemy as sa

from speedgate.formats import native
from speedgate.formats.archives import (
    Archive,
    Due,
    FirstLevel,
    KeptAcceptance,
    KeptAlert,
    KeptReport,
    Mark,
    Pinned,
    Record,
)
from speedgate.model import Acceptance, Alert, AlertState, Imported, Refused, Shift
from speedgate.store import (
    Database,
    acceptances,
    alerts,
    archives,
    due,
    imports,
    readings,
    reports,
    runs,
    series,
)
from speedgate.store.database import take_turns
from speedgate.usecases.imports import add_runs
from speedgate.usecases.runs import load


def store_archive(database: Database, archive: Archive) -> Imported:
    """All of it or nothing. Its records may also concern runs that were stored before."""
    with database.write() as connection:
        imported = add_runs(connection, archive.runs, examined=archive.records is not None)
        if archive.records:
            take_turns(connection, "alerts")
            ids = _find(connection, {mark for each in archive.records for mark in each.runs})
            for record in archive.records:
                _store(connection, record, [ids[mark] for mark in record.runs])
        return imported


def _find(connection: sa.Connection, marks: set[Mark]) -> dict[Mark, int]:
    known = imports.ids(connection, [mark.digest for mark in marks])
    return {mark: known.get(mark.digest) or _search(connection, mark) for mark in marks}


def _search(connection: sa.Connection, mark: Mark) -> int:
    """For a run that was measured here, or that has another spelling of its commit here."""
    candidates = runs.created_at(connection, mark.created)
    if mark.commit:
        spellings = imports.commit_dates(connection, [mark.commit]).keys() - {mark.commit}
        candidates += runs.at_commits(connection, spellings)
    for candidate in candidates:
        run = replace(load(connection, candidate.id), commit=mark.commit)
        if run.status.over and Mark.of(run).digest == mark.digest:
            return run.id
    raise Refused(
        f"a record concerns the run of {mark.created:%Y-%m-%d %H:%M:%S}, which is neither in the "
        "file nor stored: was it changed or taken out?"
    )


def _store(connection: sa.Connection, record: Record, run_ids: list[int]) -> None:
    owners = _series(connection, record)
    match record.renumbered(dict(enumerate(run_ids)).__getitem__):
        case KeptReport(created=created, report=report):
            document = native.to_json(report)
            if not reports.holds(connection, report.run, created):
                reports.add(connection, report.run, document, created)
        case KeptAcceptance(acceptance=acceptance):
            _accept(connection, acceptance, owners[0])
        case KeptAlert(alert=alert):
            pairs = zip(alert.shifts, owners, strict=True)
            _raise(connection, alert, [replace(shift, series=owner) for shift, owner in pairs])
        case FirstLevel(branch=branch):
            new = set(owners) - readings.origins(connection, owners, branch).keys()
            readings.save_origins(connection, branch, dict.fromkeys(new, run_ids))
        case Pinned():
            new = set(owners) - readings.pins(connection, owners).keys()
            archives.add_pins(connection, dict.fromkeys(new, run_ids))
            for branch in readings.watched_branches(connection, new):
                due.mark(connection, run_ids, branch)
        case Due(branch=branch):
            due.mark(connection, set(run_ids) - set(due.marks(connection, branch).values()), branch)


def _series(connection: sa.Connection, record: Record) -> list[int]:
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


def _accept(connection: sa.Connection, acceptance: Acceptance, series_id: int) -> None:
    if not acceptances.holds(connection, acceptance.run, series_id):
        acceptances.add(connection, [acceptance])


def _raise(connection: sa.Connection, alert: Alert, shifts: Sequence[Shift]) -> None:
    """Add the shifts that no alert has yet. The webhook has heard of them already."""
    owners = [shift.series for shift in shifts]
    # A series that was never examined here can have no alerts but those of an export.
    examined = readings.origins(connection, owners, alert.branch)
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
        alerts.add(connection, replace(alert, shifts=tuple(new), series_count=len(new)).settled())
    _pass_on_triage(connection, alert, homes)


def _overlap(one: Shift, other: Shift) -> bool:
    shared = one.good.date < other.bad.date and other.good.date < one.bad.date
    return shared or one.bad.run == other.bad.run


def _pass_on_triage(connection: sa.Connection, alert: Alert, ids: Iterable[int]) -> None:
    if alert.triage is AlertState.OPEN:
        return
    for home in alerts.by_id(connection, list(ids)):
        reopened = home.created == alert.created and home.updated >= alert.updated
        if home.triage is AlertState.OPEN and not reopened:
            chosen = replace(
                home,
                triage=alert.triage,
                reason=alert.reason,
                muted_until=alert.muted_until,
                updated=max(home.updated, alert.updated),
            )
            alerts.save_triage(connection, chosen.settled())
