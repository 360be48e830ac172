"""Accept a run's regressions, or withdraw an acceptance."""

from collections.abc import Sequence
from typing import TypeVar

from speedgate.db import Connection, Database, take_turns
from speedgate.gate.queries import acceptances
from speedgate.gate.schemas import AcceptanceFilter, AcceptancesPage, Decision
from speedgate.gate.service import gate, preview, stored_policy
from speedgate.model import (
    Acceptance,
    Conflict,
    DecisionKind,
    LoggedDecision,
    NotFound,
    Policy,
    Row,
    Run,
    Verdict,
    now,
)
from speedgate.operation import operation
from speedgate.render.figures import listed
from speedgate.runs.queries import decisions
from speedgate.runs.service import read_run

R = TypeVar("R", Row, Acceptance)


@operation("POST", "/runs/{id}/acceptances")
def accept_regressions(database: Database, run_id: int, decision: Decision) -> list[Acceptance]:
    """Let the run's regressed rows pass, at their size, in this run and on its branch.

    A row that is already accepted keeps its reason. The policy is that of the run's latest stored
    report, and a new report is stored.
    """
    policy = stored_policy(database, run_id)
    chosen = _selected(decision, preview(database, run_id, policy).rows)
    rows = [row for row in chosen if row.verdict is Verdict.REGRESSED]
    if not rows:
        which = f" that matches {decision.filter}" if decision.filter else ""
        cure = "it is judged by the policy of its latest report"
        if any(row.blocks for row in chosen):
            cure = "a case that is wrong or does not run cannot be accepted"
        raise Conflict(f"run {run_id} has no regressed row{which}: {cure}")
    run = read_run(database, run_id)
    speedups = {
        each.quantity_key: min(one.speedup for one in each.baselines)
        for each in run.results
        if each.baselines
    }
    new = [
        _acceptance(run, row, decision.reason, policy, speedups)
        for row in rows
        if not (row.accepted and row.accepted.run == run_id)
    ]
    with database.write() as connection:
        take_turns(connection, f"acceptances of {run_id}")
        decisions.check_unchanged(decisions.of_run(connection, run_id), decision.unchanged_since)
        if new:
            keys = {each.quantity_key for each in new}
            outgrown = [a for a in acceptances.of_run(connection, run_id) if a.quantity_key in keys]
            acceptances.remove(connection, [each.id for each in outgrown])
            acceptances.add(connection, new)
            _record(connection, DecisionKind.ACCEPT, new, decision.reason)
        stored = {each.quantity_key: each for each in acceptances.of_run(connection, run_id)}
    gate(database, run_id, policy)
    return [stored[row.quantity_key] for row in rows if row.quantity_key in stored]


@operation("DELETE", "/runs/{id}/acceptances")
def withdraw_acceptances(
    database: Database, run_id: int, chosen: AcceptanceFilter
) -> list[Acceptance]:
    """Let those rows block again. A new report is stored."""
    policy = stored_policy(database, run_id)
    with database.write() as connection:
        take_turns(connection, f"acceptances of {run_id}")
        decisions.check_unchanged(decisions.of_run(connection, run_id), chosen.unchanged_since)
        found = _selected(chosen, acceptances.of_run(connection, run_id))
        if not found:
            which = f" that matches {chosen.filter}" if chosen.filter else ""
            raise NotFound(
                f"run {run_id} has no acceptance{which}: `speedgate acceptances` lists them all"
            )
        acceptances.remove(connection, [each.id for each in found])
        _record(connection, DecisionKind.WITHDRAW, found, chosen.reason)
    gate(database, run_id, policy)
    return found


def acceptances_of(database: Database, run_id: int) -> list[Acceptance]:
    with database.read() as connection:
        return acceptances.of_run(connection, run_id)


@operation("GET", "/acceptances")
def list_acceptances(database: Database, page: AcceptancesPage) -> list[Acceptance]:
    """Newest first."""
    with database.read() as connection:
        return acceptances.newest(connection, page)


def _record(
    connection: Connection, action: DecisionKind, rows: list[Acceptance], reason: str | None
) -> None:
    cases = listed([each.title for each in rows])
    decisions.record(
        connection, LoggedDecision(action=action, reason=reason, detail=cases, run=rows[0].run)
    )


def _selected(wanted: AcceptanceFilter, rows: Sequence[R]) -> list[R]:
    text = (wanted.filter or "").casefold()
    return [r for r in rows if text in r.title.casefold() and wanted.case in (None, r.title)]


def _acceptance(
    run: Run, row: Row, reason: str, policy: Policy, speedups: dict[str, float]
) -> Acceptance:
    assert row.head is not None
    assert run.testbed is not None
    floor, speedup = policy.floor_for(row), speedups.get(row.quantity_key)
    return Acceptance(
        **row.quantity_fields,
        run=run.id,
        branch=run.branch,
        commit=run.commit,
        testbed=run.testbed,
        reason=reason,
        created=now(),
        direction=row.direction,
        base=row.base,
        head=row.head,
        change=row.change,
        speedup=speedup if floor and speedup and speedup < floor else None,
    )
