"""Accept a run's regressions, and take that back."""

from speedgate.formats.acceptances import Decision
from speedgate.model import Acceptance, Conflict, NotFound, Policy, Row, Run, Verdict, now
from speedgate.store import Database, acceptances
from speedgate.store.database import take_turns
from speedgate.usecases.gate import gate, stored_reports
from speedgate.usecases.runs import find, read_run


def accept(database: Database, run_id: int, decision: Decision) -> list[Acceptance]:
    """Accept the rows that regress under the policy that last judged the run."""
    policy = _last_policy(database, run_id)
    chosen = [
        row
        for row in gate(database, run_id, policy, store=False).rows
        if _selects(decision.filter, row)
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
    gate(database, run_id, policy, store=True)
    return [stored[row.quantity_key] for row in rows]


def withdraw(database: Database, run_id: int, text: str | None) -> list[Acceptance]:
    policy = _last_policy(database, run_id)
    with database.write() as connection:
        find(connection, run_id)
        found = [each for each in acceptances.of_run(connection, run_id) if _selects(text, each)]
        if not found:
            which = f" that matches {text}" if text else ""
            raise NotFound(
                f"run {run_id} has no acceptance{which}: `speedgate acceptances` lists them"
            )
        acceptances.remove(connection, [each.id for each in found])
    gate(database, run_id, policy, store=True)
    return found


def list_acceptances(
    database: Database, limit: int, *, before: int | None = None, branch: str | None = None
) -> list[Acceptance]:
    with database.read() as connection:
        return acceptances.newest(connection, limit, before=before, branch=branch)


def _last_policy(database: Database, run_id: int) -> Policy:
    return next((report.policy for report in stored_reports(database, run_id, 1)), Policy())


def _selects(text: str | None, row: Row | Acceptance) -> bool:
    return not text or text.casefold() in row.title.casefold()


def _acceptance(
    run: Run, row: Row, reason: str, policy: Policy, speedups: dict[str, float]
) -> Acceptance:
    assert row.head is not None
    assert run.testbed is not None
    floor, speedup = policy.floor_for(row), speedups.get(row.quantity_key)
    return Acceptance(
        suite=row.suite,
        name=row.name,
        params=row.params,
        metric=row.metric,
        unit=row.unit,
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
