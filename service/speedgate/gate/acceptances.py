"""Accept a run's regressions, or withdraw an acceptance."""

from speedgate.db import Database, take_turns
from speedgate.gate.queries import acceptances
from speedgate.gate.schemas import AcceptanceFilter, AcceptancesPage, Decision
from speedgate.gate.service import gate, last_policy, preview
from speedgate.model import Acceptance, Conflict, NotFound, Policy, Row, Run, Verdict, now
from speedgate.operation import operation
from speedgate.runs.service import find, read_run


@operation("POST", "/runs/{id}/acceptances")
def accept_regressions(database: Database, run_id: int, decision: Decision) -> list[Acceptance]:
    """Let the run's regressed rows pass, at their size, in this run and on its branch.

    The policy is that of the run's latest stored report. A new report is stored.
    """
    policy = _last_policy(database, run_id)
    chosen = [
        row for row in preview(database, run_id, policy).rows if _selects(decision.filter, row)
    ]
    rows = [row for row in chosen if row.verdict is Verdict.REGRESSED]
    if not rows:
        which = f" that matches {decision.filter}" if decision.filter else ""
        cure = f"`speedgate gate {run_id}` lists the rows, and sets the policy that counts here"
        if any(row.blocks for row in chosen):
            cure = "a case that is wrong or does not run cannot be accepted"
        raise Conflict(f"run {run_id} has no regressed row{which}: {cure}")
    run = read_run(database, run_id)
    speedups = {
        each.quantity_key: min(one.speedup for one in each.baselines)
        for each in run.results
        if each.baselines
    }
    new = [_acceptance(run, row, decision.reason, policy, speedups) for row in rows]
    with database.write() as connection:
        take_turns(connection, f"acceptances of {run_id}")
        acceptances.add(connection, new)
        stored = {each.quantity_key: each for each in acceptances.of_run(connection, run_id)}
    gate(database, run_id, policy)
    return [stored[row.quantity_key] for row in rows]


@operation("DELETE", "/runs/{id}/acceptances")
def withdraw_acceptances(
    database: Database, run_id: int, chosen: AcceptanceFilter
) -> list[Acceptance]:
    """Let those rows block again. A new report is stored."""
    policy = _last_policy(database, run_id)
    with database.write() as connection:
        find(connection, run_id)
        found = [
            each for each in acceptances.of_run(connection, run_id) if _selects(chosen.filter, each)
        ]
        if not found:
            which = f" that matches {chosen.filter}" if chosen.filter else ""
            raise NotFound(
                f"run {run_id} has no acceptance{which}: `speedgate acceptances` lists them"
            )
        acceptances.remove(connection, [each.id for each in found])
    gate(database, run_id, policy)
    return found


@operation("GET", "/acceptances")
def list_acceptances(database: Database, page: AcceptancesPage) -> list[Acceptance]:
    """Newest first."""
    with database.read() as connection:
        return acceptances.newest(connection, page)


def _last_policy(database: Database, run_id: int) -> Policy:
    with database.read() as connection:
        return last_policy(connection, find(connection, run_id).id)


def _selects(text: str | None, row: Row | Acceptance) -> bool:
    return not text or text.casefold() in row.title.casefold()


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
