"""Hide and restore runs and suites, and read the record of decisions."""

import functools
from collections.abc import Callable, Collection
from dataclasses import replace

from speedgate.alerts.detection import DEEP_WINDOW
from speedgate.alerts.queries import alerts, values
from speedgate.analysis.alerts.grouping import rank
from speedgate.analysis.alerts.series import follows
from speedgate.db import Connection, Database, take_turns
from speedgate.decisions.schemas import DecisionsPage, Hiding, SuiteHiding
from speedgate.history.queries import search
from speedgate.model import (
    Conflict,
    DecisionKind,
    Ending,
    LoggedDecision,
    NotFound,
    Run,
    Shift,
    now,
    unknown,
)
from speedgate.operation import operation
from speedgate.runs.queries import decisions, ending, pending
from speedgate.runs.service import find


@operation("GET", "/decisions")
def list_decisions(database: Database, page: DecisionsPage) -> list[LoggedDecision]:
    """Who triaged, accepted, withdrew, hid or restored what, when and why. Newest first."""
    with database.read() as connection:
        return decisions.newest(connection, page.limit, page.before)


def decisions_on_run(database: Database, run_id: int) -> list[LoggedDecision]:
    with database.read() as connection:
        return decisions.of_run(connection, run_id)


@operation("POST", "/runs/{id}/hide", repeatable=True)
def hide_run(database: Database, run_id: int, given: Hiding) -> Run:
    """Take a run out of the histories, the overview and the alerts. Nothing is deleted."""
    return _set_run(database, run_id, DecisionKind.HIDE, given.reason)


@operation("POST", "/runs/{id}/restore", repeatable=True)
def restore_run(database: Database, run_id: int, given: Hiding) -> Run:
    """Let a hidden run count again."""
    return _set_run(database, run_id, DecisionKind.RESTORE, given.reason)


def _set_run(database: Database, run_id: int, action: DecisionKind, reason: str | None) -> Run:
    hidden = action is DecisionKind.HIDE
    with database.write() as connection:
        take_turns(connection, "alerts")
        run = find(connection, run_id)
        if not run.status.over:
            raise Conflict(f"run {run_id} is still {run.status}: cancel it first")
        if run.hidden is not hidden:
            decisions.record(connection, LoggedDecision(action=action, reason=reason, run=run_id))
            follow_record(connection, run_id)
        return replace(run, hidden=hidden)


def follow_record(connection: Connection, run_id: int) -> None:
    """Hide or restore a run, as the latest such decision about it says."""
    kinds = {DecisionKind.HIDE: True, DecisionKind.RESTORE: False}
    said = [kinds[d.action] for d in decisions.of_run(connection, run_id) if d.action in kinds]
    run = find(connection, run_id)
    if not said or said[-1] is run.hidden:
        return
    ending.set_hidden(connection, run_id, hidden=said[-1])
    pending.mark(connection, [run_id])
    if said[-1]:
        moved = functools.partial(_without_run, connection, run)
        _revise(connection, pending.series_of(connection, [run_id]), moved)


@operation("POST", "/suites/hide", repeatable=True)
def hide_suite(database: Database, given: SuiteHiding) -> list[str]:
    """Hide a suite's results, later ones too. Answers with the names of all the hidden suites."""
    return _set_suite(database, given, DecisionKind.HIDE)


@operation("POST", "/suites/restore", repeatable=True)
def restore_suite(database: Database, given: SuiteHiding) -> list[str]:
    """Let a hidden suite count again. Answers with the names of those that are still hidden."""
    return _set_suite(database, given, DecisionKind.RESTORE)


def _set_suite(database: Database, given: SuiteHiding, action: DecisionKind) -> list[str]:
    hidden, suite = action is DecisionKind.HIDE, given.suite
    with database.write() as connection:
        take_turns(connection, "alerts")
        if not (own := search.of_suite(connection, suite)):
            raise NotFound(unknown("suite", suite, search.facets(connection).suites), "suite")
        if (suite in decisions.hidden_suites(connection)) is not hidden:
            decisions.record(
                connection, LoggedDecision(action=action, reason=given.reason, suite=suite)
            )
            if hidden:
                _revise(connection, own, lambda shift: replace(shift, ended=Ending.VANISHED))
            else:
                pending.mark(connection, values.latest_runs(connection, own))
        return sorted(decisions.hidden_suites(connection))


def _revise(
    connection: Connection, series: Collection[int], revised: Callable[[Shift], Shift]
) -> None:
    """Change these series' ongoing shifts, in whichever alerts they are."""
    ours = set(series)
    for alert in alerts.by_id(connection, [each.id for each in alerts.of_series(connection, ours)]):
        shifts = [revised(s) if s.series in ours and not s.ended else s for s in alert.shifts]
        if tuple(shifts) != alert.shifts:
            ranked = tuple(sorted(shifts, key=rank))
            changed = replace(alert, shifts=ranked, good=ranked[0].good, bad=ranked[0].bad)
            alerts.save(connection, replace(changed, updated=now()).settled())


def _without_run(connection: Connection, hidden: Run, shift: Shift) -> Shift:
    """Widen a range that ends at the hidden run. The next examination narrows it again."""
    if hidden.id not in (shift.good.run, shift.bad.run):
        return shift
    points = values.latest(connection, shift.series, hidden.branch, DEEP_WINDOW)
    before = [each for each in points if not follows(each, shift.good)]
    after = [each for each in points if not follows(shift.bad, each)]
    if not (before and after):
        return replace(shift, ended=Ending.VANISHED)
    return replace(shift, good=before[-1].landmark, bad=after[0].landmark)
