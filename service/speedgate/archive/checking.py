"""Read and validate an export's records, since pages show them and the gate obeys them."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from speedgate.archive.records import (
    ADMIN_ONLY,
    SECTIONS,
    AcceptanceRecord,
    AlertRecord,
    Archive,
    DecisionRecord,
    ExportRecord,
    OriginRecord,
    PendingRecord,
    PinRecord,
    ReportRecord,
)
from speedgate.gate.policy import PolicyDocument, write_policy
from speedgate.importing.parsing.source import shaped
from speedgate.model import Acceptance, Alert, AlertState, Refused, Report, Run
from speedgate.runs import serialization
from speedgate.runs.schemas import PLACE, Labels


def read_archive(document: Any, runs: Sequence[Run], labels: Labels) -> Archive | None:
    """The document as an export. None if it holds only runs."""
    parts = document if isinstance(document, list) else [document]
    exports = [part for part in parts if serialization.is_export(part)]
    if not any(name in part for part in exports for name in SECTIONS):
        return None
    records = [
        read_record(name, value, f"{name}.{at}")
        for part in exports
        for name in SECTIONS
        for at, value in enumerate(shaped(list[Any], part.get(name, []), name))
    ]
    announced = any(part.get("needs_admin") for part in exports)
    return archive_of(runs, records, labels, needs_admin=announced)


def archive_of(
    runs: Sequence[Run], records: Sequence[ExportRecord], labels: Labels, *, needs_admin: bool
) -> Archive:
    """Combine runs and records. `labels` must already have been applied to the runs."""
    kinds = set(map(type, records))
    if given := labels.model_dump(include=PLACE, exclude_none=True):
        if kinds - {OriginRecord, PendingRecord}:
            raise Refused(
                f"--{next(iter(given))} would part this export's runs from its reports, "
                "acceptances, pins and alerts: import it as it is"
            )
        return Archive(tuple(runs), None)
    return Archive(tuple(runs), tuple(records), needs_admin or not kinds.isdisjoint(ADMIN_ONLY))


def read_record(section: str, value: Any, where: str) -> ExportRecord:
    record = shaped(SECTIONS[section], value, where)
    if fault := next(_faults(record), None):
        raise Refused(f"{where}: {fault}")
    return record


def _faults(record: ExportRecord) -> Iterator[str]:
    if not serialization.storable(record):
        yield serialization.UNSTORABLE
    if not (record.runs or (isinstance(record, DecisionRecord) and record.decision.suite)):
        yield "it lists no runs"
    try:
        record.renumbered(dict.fromkeys(range(len(record.runs)), 0).__getitem__)
    except KeyError:
        yield f"it names a run beyond the {len(record.runs)} that it lists, which count from 0"
    yield from _moment_faults(*(reference.created for reference in record.runs))
    match record:
        case ReportRecord():
            yield from _moment_faults(record.created)
            yield from _report_faults(record.report)
        case AcceptanceRecord(acceptance=acceptance):
            yield from _acceptance_faults(acceptance)
        case AlertRecord(alert=alert):
            yield from _alert_faults(alert)
        case DecisionRecord(decision=decision):
            yield from _moment_faults(decision.created)
        case OriginRecord(branch=branch) | PendingRecord(branch=branch):
            yield from _label_faults(branch)
    if isinstance(record, PinRecord | AlertRecord):
        named = [(each.quantity_key, testbed) for each, testbed in record.series_named()]
        if not named or len(set(named)) < len(named):
            yield "it must name at least one series, and none twice"


def _report_faults(report: Report) -> Iterator[str]:
    try:
        PolicyDocument.read(write_policy(report.policy))  # `accept` will judge by this policy.
    except Refused as error:
        yield f"its policy is invalid: {error}"
    for row in report.rows:
        if row.accepted:
            yield from _acceptance_faults(row.accepted)


def _acceptance_faults(acceptance: Acceptance) -> Iterator[str]:
    yield from _moment_faults(acceptance.created)
    yield from _label_faults(acceptance.branch)
    yield from _value_faults(acceptance.base or 0, acceptance.head)


def _alert_faults(alert: Alert) -> Iterator[str]:
    yield from _moment_faults(alert.created, alert.updated, alert.muted_until)
    yield from _moment_faults(*(each.created for each in alert.decisions))
    yield from _label_faults(alert.branch)
    for shift in alert.shifts:
        yield from _moment_faults(shift.good.date, shift.bad.date)
        yield from _value_faults(shift.before, shift.after)
    if alert.investigation and not alert.investigation.state.over:
        yield f"its investigation is still {alert.investigation.state}"
    if alert.triage is AlertState.CLOSED:
        yield "its triage cannot be closed: an alert closes by itself"
    if alert.muted_until and alert.triage is not AlertState.MUTED:
        yield "it has a muted_until, but its triage is not muted"


def _moment_faults(*moments: datetime | None) -> Iterator[str]:
    if not all(map(serialization.is_zoned, filter(None, moments))):
        yield serialization.UNZONED


def _label_faults(branch: str) -> Iterator[str]:
    if len(branch) > serialization.MAX_LABEL:
        yield f"its branch may have {serialization.MAX_LABEL} characters"


def _value_faults(*values: float) -> Iterator[str]:
    # A fitted level may slightly exceed the values' limit.
    if any(abs(value) > 1e61 for value in values):
        yield "it has a value beyond 1e60"
