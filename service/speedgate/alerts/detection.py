"""Examine the series of new runs, and raise, update and close their alerts."""

import functools
import itertools
import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from speedgate.alerts.queries import alerts, deliveries, investigations, values
from speedgate.alerts.schemas import Triage
from speedgate.alerts.service import apply_triage
from speedgate.analysis.alerts.grouping import regroup
from speedgate.analysis.alerts.review import SeriesState, TrackedShift, review
from speedgate.analysis.alerts.series import SeriesValue
from speedgate.analysis.verdicts.acceptances import foresees
from speedgate.db import Connection, Database, take_turns
from speedgate.gate.commands import case_options, suite_option
from speedgate.gate.queries import acceptances
from speedgate.model import (
    TIME,
    Action,
    Alert,
    AlertKind,
    AlertState,
    DecisionKind,
    Ending,
    LoggedDecision,
    Policy,
    Shift,
    abbreviated,
    now,
    threshold_text,
)
from speedgate.model.decisions import SPEEDGATE
from speedgate.runs.queries import decisions, pending, runs
from speedgate.settings import Settings

WINDOW = 200
DEEP_WINDOW = 1_000
"""The values to read for a new series, or when many runs arrive at once."""
CHUNK = 100
QUIET = timedelta(seconds=2)
PATIENCE = timedelta(seconds=60)
"""A background pass starts once no run has arrived for QUIET, or after this long at most."""


def is_due(database: Database, settings: Settings) -> bool:
    with database.read() as connection:
        waiting = pending.backlogs(connection, settings.branches)
        return any(map(_has_settled, waiting)) or bool(deliveries.expired_mutes(connection))


def catch_up(
    database: Database,
    settings: Settings,
    *,
    patient: bool = False,
    rest: Callable[[], None] = lambda: None,
) -> None:
    """Update the alerts of every project.

    `rest` is called after each series. It may sleep to leave the CPU to others, or raise to stop.
    """
    _end_mutes(database)
    with database.read() as connection:
        waiting = pending.backlogs(connection, settings.branches)
    faults = []
    for backlog in filter(_has_settled, waiting) if patient else waiting:
        view = database.within(backlog.project)
        try:
            while not _examine(view, backlog.branch, settings.alert_threshold, rest):
                pass
        except Exception as fault:  # A fault in one project must not stop the others' alerts.
            faults.append(fault)
    if faults:
        raise faults[0]


def _has_settled(backlog: pending.Backlog) -> bool:
    return abs(now() - backlog.newest) >= QUIET or now() - backlog.oldest >= PATIENCE


def _end_mutes(database: Database) -> None:
    with database.read() as connection:
        expired = deliveries.expired_mutes(connection)
    for project, alert_id in expired:
        with database.within(project).acting_as(SPEEDGATE).write() as connection:
            take_turns(connection, "alerts")
            alert = alerts.get(connection, alert_id)
            if alert and alert.muted_until and alert.muted_until <= now():
                apply_triage(connection, alert, Triage(action=Action.UNMUTE))


def _examine(database: Database, branch: str, threshold: float, rest: Callable[[], None]) -> bool:
    """Examine one branch's pending runs. Return False if another process did so first.

    The write lock is held only while saving.
    """
    with database.read() as connection:
        marks = pending.marks(connection, branch)
        marked = sorted(pending.series_of(connection, set(marks.values())))
    parts: list[TrackedShift] = []
    origins: dict[int, list[int]] = {}
    for start in range(0, len(marked), CHUNK):
        with database.read() as connection:
            chunk = marked[start : start + CHUNK]
            for state in _states(connection, chunk, branch, deep=len(marks) > WINDOW // 2):
                found = review(state, threshold)
                parts += found.parts
                if found.origin != state.origin:
                    origins[state.series.id] = [each.run for each in found.origin]
                rest()
    with database.read() as connection:
        reasons = accepted_steps(connection, parts, threshold)
    with database.write() as connection:
        take_turns(connection, "alerts")
        if not pending.clear(connection, marks):
            return False
        values.save_origins(connection, branch, origins)
        if parts:
            _save(connection, parts, reasons, branch, threshold)
    return True


def _states(
    connection: Connection, ids: Collection[int], branch: str, *, deep: bool
) -> Iterator[SeriesState]:
    origins, pins = values.origins(connection, ids, branch), values.pins(connection, ids)
    parts: dict[int, list[TrackedShift]] = defaultdict(list)
    muted = set()
    for alert in reversed(alerts.of_series(connection, ids)):
        triage = AlertState.DISMISSED if alert.ruled_out else alert.triage
        for shift in alert.shifts:
            if alert.state is AlertState.MUTED:
                muted.add(shift.series)
            if alert.branch == branch:
                parts[shift.series].append(TrackedShift(alert.kind, shift, alert.id, triage))
    hidden = decisions.hidden_suites(connection)
    for series in (each for each in values.named(connection, ids) if each.suite not in hidden):
        limit = DEEP_WINDOW if deep or series.id not in origins else WINDOW
        if latest := values.latest(connection, series.id, branch, limit):
            yield SeriesState(
                series=series,
                points=latest,
                whole=len(latest) < limit,
                origin=_in_runs(connection, series.id, origins.get(series.id, []), latest),
                pinned=_in_runs(connection, series.id, pins.get(series.id, []), latest),
                parts=parts[series.id],
                muted=series.id in muted,
            )


def _in_runs(
    connection: Connection, series_id: int, run_ids: list[int], at_hand: list[SeriesValue]
) -> list[SeriesValue]:
    wanted = set(run_ids)
    found = [each for each in at_hand if each.run in wanted]
    return found if len(found) == len(wanted) else values.in_runs(connection, series_id, wanted)


def accepted_steps(
    connection: Connection, parts: Sequence[TrackedShift], threshold: float
) -> dict[tuple[int, int], str]:
    """The reason for each new step that was accepted before its merge, by series and run."""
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
            # An acceptance covers only the first step of its size in a series.
            fitting = (each for each in (*raised, *steps) if foresees(accepted, each, threshold))
            if (first := next(fitting, None)) and first in steps:
                reasons[series, first.bad.run] = accepted.reason
    return reasons


def _save(
    connection: Connection,
    parts: Sequence[TrackedShift],
    reasons: dict[tuple[int, int], str],
    branch: str,
    threshold: float,
) -> None:
    nearby = alerts.by_id(connection, {each.alert for each in parts if each.alert})
    if starts := {each.shift.good.run for each in parts if each.alert is None}:
        earliest, _ = min(values.places(connection, branch, starts).values())
        nearby += alerts.reaching(connection, branch, earliest)
    shifts = itertools.chain((each.shift for each in parts), *(each.shifts for each in nearby))
    ends = {end.run for shift in shifts for end in (shift.good, shift.bad)}
    inside = functools.partial(values.measured_inside, connection, branch)
    changed, new = regroup(nearby, parts, branch, values.places(connection, branch, ends), inside)
    before = {each.id: each for each in nearby}
    for alert in changed:
        if alert.ruled_out and not _lies_within(alert, before[alert.id]):
            investigations.forget(connection, alert.id)
            deliveries.send_now(connection, alert.id, again=True)
            alert = replace(alert, investigation=None).settled()
        alert = replace(alert, bisect=_bisect(connection, alert, threshold), updated=now())
        if alert.id:
            alerts.save(connection, alert)
        else:
            alerts.add(connection, alert)
    for alert in new:
        raise_alert(connection, alert, reasons, threshold)


def _lies_within(alert: Alert, other: Alert) -> bool:
    return other.good.date <= alert.good.date and alert.bad.date <= other.bad.date


def raise_alert(
    connection: Connection, alert: Alert, reasons: dict[tuple[int, int], str], threshold: float
) -> None:
    """Store a new alert. It starts acknowledged if `reasons` has one for each of its shifts."""
    alert = replace(alert, bisect=_bisect(connection, alert, threshold))
    given = [reasons.get((each.series, each.bad.run)) for each in alert.shifts]
    if all(given):
        why = "since it was accepted before its merge"
        made = LoggedDecision(
            by=SPEEDGATE, action=DecisionKind.ACKNOWLEDGE, reason=given[0], detail=why
        )
        alert = replace(
            alert, triage=AlertState.ACKNOWLEDGED, reason=given[0], decisions=(made,)
        ).settled()
    alerts.add(connection, alert, notify=alert.state is AlertState.OPEN)


def _bisect(connection: Connection, alert: Alert, threshold: float) -> str | None:
    """A bisect command for the alert's worst time, if speedgate can measure that case again."""
    if not alert.spans_commits:
        return None
    timed = [each for each in alert.shifts if each.metric == TIME and not each.ended]
    held = {run_id: runs.get(connection, run_id) for run_id in {each.bad.run for each in timed}}
    for shift in timed:
        if (run := held[shift.bad.run]) and run.tool is None and shift.suite in run.files:
            words = [
                "speedgate",
                "bisect",
                *(
                    abbreviated(each, for_command=True)
                    for each in (alert.good.commit, alert.bad.commit)
                ),
            ]
            words += [*suite_option(run, shift), *case_options(run, shift)]
            if threshold < Policy.threshold:
                words += ["--threshold", threshold_text(threshold)]
            return shlex.join(words)
    return None
