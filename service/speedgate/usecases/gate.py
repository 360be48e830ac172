"""Judge a run under a policy."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from speedgate.analysis import verdicts
from speedgate.analysis.evidence import Evidence
from speedgate.analysis.reference import ENOUGH_RUNS
from speedgate.analysis.stored import VALUE_FLOOR
from speedgate.formats.native import from_json, to_json
from speedgate.model import Conflict, Policy, Report, Row, Run, RunStatus
from speedgate.report.figures import count, percent
from speedgate.report.headlines import headline
from speedgate.store import Database, reports
from speedgate.usecases.findings import Findings, gather
from speedgate.usecases.runs import find, read_run
from speedgate.usecases.why import of_regressions


def gate(database: Database, run_id: int, policy: Policy, *, store: bool) -> Report:
    run = read_run(database, run_id)
    if not run.status.over:
        raise Conflict(f"run {run_id} is still {run.status}: wait for it (`gate --wait` does)")
    report = judge(database, run, policy)
    if not store:
        return report
    with database.write() as connection:
        return replace(report, id=reports.add(connection, run.id, to_json(report)))


def judge(database: Database, run: Run, policy: Policy) -> Report:
    with database.read() as connection:
        report = _report(run, gather(connection, run, policy), policy, database.project)
        return replace(report, breakdowns=of_regressions(connection, run, report.rows))


def stored_reports(database: Database, run_id: int, limit: int) -> list[Report]:
    with database.read() as connection:
        find(connection, run_id)
        return [from_json(Report, each) for each in reports.of_run(connection, run_id, limit)]


def _report(run: Run, findings: Findings, policy: Policy, project: str) -> Report:
    kept = [each for each in findings.evidence if not policy.ignores(each.result)]
    rows, shift = verdicts.judge(kept, policy)
    notes = doubts(kept, rows, shift) + findings.notes
    uses = Counter(policy.rule_for(each.result) for each in findings.evidence)
    for rule in policy.rules:
        if not uses[rule]:
            shadowed = any(rule.selects(each.result) for each in findings.evidence)
            why = "only cases that an earlier rule took" if shadowed else "no case"
            notes.append(f"The rule {rule.title} matches {why}.")
        elif rule.ignore:
            notes.append(f"The rule {rule.title} ignores {count(uses[rule], 'case')}.")
    outcome = verdicts.outcome(
        rows, strict=policy.strict, complete=run.status is RunStatus.FINISHED
    )
    summary, next_step = headline(outcome, rows, run, policy, project)
    return Report(
        outcome=outcome,
        summary=summary,
        next_step=next_step,
        run=run.id,
        compared_with=findings.compared_with,
        change=verdicts.geomean(kept),
        rows=tuple(rows),
        notes=tuple(notes),
        policy=policy,
    )


def doubts(evidence: Sequence[Evidence], rows: Sequence[Row], shift: float | None) -> list[str]:
    """What a reader should know before believing these rows."""
    notes = _sureness(evidence, rows)
    spikes = {each.own.freak for each in evidence if each.own and each.own.freak}
    if spikes and any(row.blocks and not row.exact for row in rows):
        notes.append(
            f"{count(len(spikes), 'earlier run')} had a lone spike. One run cannot tell a spike "
            "from a regression, so measure again before you blame the change."
        )
    if shift is not None:
        notes.insert(0, f"The environment shifted: baselines too are {percent(shift)} slower.")
    return notes


def _sureness(evidence: Sequence[Evidence], rows: Sequence[Row]) -> list[str]:
    """What the rows with little history can and cannot show."""
    short = {each.result.quantity_key for each in evidence if each.own and each.own.assumed}
    if not short:
        return []
    note = (
        f"Too little history to know the noise of {count(len(short), 'row')} (that takes "
        f"{ENOUGH_RUNS} runs), so it is taken to be the runs' own intervals plus a floor, "
        f"{VALUE_FLOOR:.0%} for a time."
    )
    if reach := [row.detectable for row in rows if row.detectable and row.quantity_key in short]:
        note += f" Expect to catch changes from about {percent(statistics.median(reach))}."
    return [f"{note} A noisier machine can raise a false alarm."]
