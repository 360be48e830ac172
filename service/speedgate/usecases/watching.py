"""Examine the series of new runs, and raise, update and close their alerts."""

import itertools
import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

import sqlalchemy as sa

from speedgate.analysis.accepting import foresees
from speedgate.analysis.grouping import regroup
from speedgate.analysis.review import Dossier, Part, review
from speedgate.analysis.track import Reading
from speedgate.formats.triage import Triage
from speedgate.model import (
    TIME,
    Action,
    Alert,
    AlertKind,
    AlertState,
    Ending,
    Policy,
    Preset,
    Shift,
    now,
)
from speedgate.model.commits import is_commit_id
from speedgate.settings import Settings
from speedgate.store import Database, acceptances, alerts, due, notices, readings, runs
from speedgate.store.database import take_turns
from speedgate.usecases.alerts import apply_triage

WINDOW = 200
DEEP_WINDOW = 1_000
"""For a series that is new, or when more runs arrived at once than WINDOW has room for."""
CHUNK = 100
QUIET = timedelta(seconds=2)
PATIENCE = timedelta(seconds=60)
"""A background pass waits until no run has come for QUIET, but no longer than this."""


def is_due(database: Database, settings: Settings) -> bool:
    with database.read() as connection:
        waiting = due.backlogs(connection, settings.branches)
        return any(map(_has_settled, waiting)) or bool(notices.expired_mutes(connection))


def catch_up(
    database: Database,
    settings: Settings,
    *,
    patient: bool = False,
    rest: Callable[[], None] = lambda: None,
) -> None:
    """Do what is due in every project. `rest` is called after each series, to slow or stop us."""
    _end_mutes(database)
    with database.read() as connection:
        waiting = due.backlogs(connection, settings.branches)
    faults = []
    for backlog in filter(_has_settled, waiting) if patient else waiting:
        view = database.within(backlog.project)
        try:
            while not _examine(view, backlog.branch, settings.alert_threshold, rest):
                pass
        except Exception as fault:  # One project's must not cost the others their alerts.
            faults.append(fault)
    if faults:
        raise faults[0]


def _has_settled(backlog: due.Backlog) -> bool:
    return abs(now() - backlog.newest) >= QUIET or now() - backlog.oldest >= PATIENCE


def _end_mutes(database: Database) -> None:
    with database.read() as connection:
        expired = notices.expired_mutes(connection)
    for project, alert_id in expired:
        with database.within(project).write() as connection:
            take_turns(connection, "alerts")
            alert = alerts.get(connection, alert_id)
            if alert and alert.muted_until and alert.muted_until <= now():
                apply_triage(connection, alert, Triage(action=Action.REOPEN))


def _examine(database: Database, branch: str, threshold: float, rest: Callable[[], None]) -> bool:
    """One pass. It holds the write lock only to save; False if another pass got there first."""
    with database.read() as connection:
        marks = due.marks(connection, branch)
        marked = sorted(due.series_of(connection, set(marks.values())))
    parts: list[Part] = []
    origins: dict[int, list[int]] = {}
    for start in range(0, len(marked), CHUNK):
        with database.read() as connection:
            chunk = marked[start : start + CHUNK]
            for dossier in _dossiers(connection, chunk, branch, deep=len(marks) > WINDOW // 2):
                found = review(dossier, threshold)
                parts += found.parts
                if found.origin != dossier.origin:
                    origins[dossier.series.id] = [each.run for each in found.origin]
                rest()
    with database.read() as connection:
        reasons = _accepted(connection, parts, threshold)
    with database.write() as connection:
        take_turns(connection, "alerts")
        if not due.clear(connection, marks):
            return False
        readings.save_origins(connection, branch, origins)
        if parts:
            _save(connection, parts, reasons, branch, threshold)
    return True


def _dossiers(
    connection: sa.Connection, ids: Collection[int], branch: str, *, deep: bool
) -> Iterator[Dossier]:
    origins, pins = readings.origins(connection, ids, branch), readings.pins(connection, ids)
    parts: dict[int, list[Part]] = defaultdict(list)
    muted = set()
    for alert in reversed(alerts.of_series(connection, ids)):
        for shift in alert.shifts:
            if alert.state is AlertState.MUTED:
                muted.add(shift.series)
            if alert.branch == branch:
                parts[shift.series].append(Part(alert.kind, shift, alert.id, alert.triage))
    for series in readings.named(connection, ids):
        limit = DEEP_WINDOW if deep or series.id not in origins else WINDOW
        if latest := readings.latest(connection, series.id, branch, limit):
            yield Dossier(
                series=series,
                readings=latest,
                whole=len(latest) < limit,
                origin=_in_runs(connection, series.id, origins.get(series.id, []), latest),
                pinned=_in_runs(connection, series.id, pins.get(series.id, []), latest),
                parts=parts[series.id],
                muted=series.id in muted,
            )


def _in_runs(
    connection: sa.Connection, series_id: int, run_ids: list[int], at_hand: list[Reading]
) -> list[Reading]:
    wanted = set(run_ids)
    found = [each for each in at_hand if each.run in wanted]
    return found if len(found) == len(wanted) else readings.in_runs(connection, series_id, wanted)


def _accepted(
    connection: sa.Connection, parts: Sequence[Part], threshold: float
) -> dict[tuple[int, int], str]:
    """The reasons for which new steps were accepted before their merge, by series and run."""
    new: dict[int, list[Shift]] = defaultdict(list)
    for part in parts:
        if part.alert is None and part.kind is AlertKind.STEP:
            new[part.shift.series].append(part.shift)
    reasons = {}
    for series, steps in new.items():
        for accepted in acceptances.of_series(connection, series):
            raised = (
                shift
                for alert in alerts.of_series(connection, [series])
                if alert.kind is AlertKind.STEP and alert.created >= accepted.created
                for shift in alert.shifts
                if shift.ended is not Ending.VANISHED
            )
            # An acceptance is good for one step of a series: the first of its size.
            fitting = (each for each in (*raised, *steps) if foresees(accepted, each, threshold))
            if (first := next(fitting, None)) and first in steps:
                reasons[series, first.bad.run] = accepted.reason
    return reasons


def _save(
    connection: sa.Connection,
    parts: Sequence[Part],
    reasons: dict[tuple[int, int], str],
    branch: str,
    threshold: float,
) -> None:
    nearby = alerts.by_id(connection, {each.alert for each in parts if each.alert})
    if starts := {each.shift.good.run for each in parts if each.alert is None}:
        earliest, _ = min(readings.places(connection, branch, starts).values())
        nearby += alerts.reaching(connection, branch, earliest)
    shifts = itertools.chain((each.shift for each in parts), *(each.shifts for each in nearby))
    ends = {end.run for shift in shifts for end in (shift.good, shift.bad)}
    changed, new = regroup(nearby, parts, branch, readings.places(connection, branch, ends))
    for alert in changed:
        alert = replace(alert, bisect=_bisect(connection, alert, threshold), updated=now())
        if alert.id:
            alerts.save(connection, alert)
        else:
            alerts.add(connection, alert)
    for alert in new:
        alert = replace(alert, bisect=_bisect(connection, alert, threshold))
        given = [reasons.get((each.series, each.bad.run)) for each in alert.shifts]
        if all(given):
            alert = replace(alert, triage=AlertState.ACKNOWLEDGED, reason=given[0]).settled()
        alerts.add(connection, alert, notify=alert.state is AlertState.OPEN)


def _bisect(connection: sa.Connection, alert: Alert, threshold: float) -> str | None:
    """For the worst time that speedgate measured itself, from a suite in the repository."""
    commits = [alert.good.commit or "", alert.bad.commit or ""]
    if commits[0] == commits[1] or not all(map(is_commit_id, commits)):
        return None
    timed = [each for each in alert.shifts if each.metric == TIME and not each.ended]
    held = {run_id: runs.get(connection, run_id) for run_id in {each.bad.run for each in timed}}
    for shift in timed:
        if (run := held[shift.bad.run]) and run.tool is None and shift.suite in run.files:
            words = ["speedgate", "bisect", *(each[:12] for each in commits)]
            words += ["--suite", run.files[shift.suite], "-k", shift.case_id]
            if run.preset is not Preset.QUICK:
                words += ["--preset", run.preset]
            for key in sorted(run.overrides.keys() & shift.params.keys()):
                words += ["--set", f"{key}={shift.params[key]}"]
            if threshold < Policy.threshold:
                words += ["--threshold", f"{threshold * 100:g}%"]
            return shlex.join(words)
    return None
