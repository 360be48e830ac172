"""Raise and close alerts from a comparison of two heads, without waiting for further runs."""

import math
from collections.abc import Mapping
from dataclasses import replace

from speedgate.alerts.detection import accepted_steps, raise_alert
from speedgate.alerts.queries import alerts
from speedgate.analysis.alerts.grouping import rank
from speedgate.analysis.alerts.review import TrackedShift
from speedgate.analysis.verdicts.evidence import worsening
from speedgate.db import Connection, take_turns
from speedgate.model import (
    Alert,
    AlertKind,
    AlertState,
    Cause,
    Ending,
    Landmark,
    Report,
    Run,
    Shift,
    Verdict,
    now,
)
from speedgate.runs.queries import decisions, results, series


def apply_comparison(
    connection: Connection, report: Report, older: Run, newer: Run, threshold: float
) -> None:
    """`report` judged the commit of `newer` against that of `older`. Both are of the history."""
    take_turns(connection, "alerts")
    good, bad = (Landmark(run=r.id, commit=r.commit, date=r.date) for r in (older, newer))
    sources = {each.quantity_key: each.source for each in results.of_run(connection, report.run)}
    slower, faster, hidden = {}, {}, decisions.hidden_suites(connection)
    for row, owner in zip(
        report.rows, series.ids(connection, report.rows, report.testbed), strict=True
    ):
        if owner is None or row.base is None or row.head is None or row.suite in hidden:
            continue
        size = worsening(row.base, row.head, row.direction)
        if row.verdict is Verdict.IMPROVED:
            faster[owner] = -size
        elif row.blocks and row.cause is not Cause.SPEEDUP_FLOOR and size >= math.log1p(threshold):
            slower[owner] = Shift(
                **row.quantity_fields,
                series=owner,
                testbed=report.testbed or "",
                direction=row.direction,
                source=sources[row.quantity_key],
                before=row.base,
                after=row.head,
                change=row.change,
                good=good,
                bad=bad,
                paired=True,
            )
    _recover(connection, faster, newer.branch, threshold)
    _raise(connection, slower, newer.branch, threshold)


def _raise(
    connection: Connection, slower: Mapping[int, Shift], branch: str, threshold: float
) -> None:
    known = {
        shift.series
        for alert in alerts.of_series(connection, slower)
        for shift in alert.shifts
        if alert.state is AlertState.MUTED
        or (alert.branch == branch and _holds(alert, shift, slower[shift.series]))
    }
    shifts = sorted((each for each in slower.values() if each.series not in known), key=rank)
    if shifts:
        alert = Alert(
            kind=AlertKind.STEP,
            branch=branch,
            good=shifts[0].good,
            bad=shifts[0].bad,
            shifts=tuple(shifts),
            series_count=len(shifts),
        )
        parts = [TrackedShift(AlertKind.STEP, each) for each in shifts]
        raise_alert(connection, alert, accepted_steps(connection, parts, threshold), threshold)


def _holds(alert: Alert, old: Shift, new: Shift) -> bool:
    """Whether the history was quicker, as it may be if CI uploads runs of the same commits."""
    overlap = old.good.date < new.bad.date and new.good.date < old.bad.date
    return (
        overlap
        and alert.kind is AlertKind.STEP
        and not (old.paired or old.ended or alert.ruled_out)
    )


def _recover(
    connection: Connection, gains: dict[int, float], branch: str, threshold: float
) -> None:
    """End the proven shifts that these gains undo, newest first."""
    for partial in alerts.of_series(connection, gains):
        undone = set()
        for shift in partial.shifts if partial.branch == branch else ():
            size = worsening(shift.before, shift.after, shift.direction)
            left = size - gains[shift.series]
            if shift.paired and not shift.ended and left < min(math.log1p(threshold), size / 2):
                gains[shift.series] -= size
                undone.add(shift.series)
        if undone:
            (alert,) = alerts.by_id(connection, [partial.id])
            shifts = (
                replace(s, ended=Ending.RECOVERED) if s.series in undone else s
                for s in alert.shifts
            )
            ranked = tuple(sorted(shifts, key=rank))
            alerts.save(connection, replace(alert, shifts=ranked, updated=now()).settled())
