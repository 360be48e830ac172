"""Judge a run under a policy."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from speedgate.analysis.verdicts import judging
from speedgate.analysis.verdicts.evidence import Evidence
from speedgate.analysis.verdicts.history import VALUE_FLOOR
from speedgate.analysis.verdicts.reference import ENOUGH_RUNS
from speedgate.db import Database
from speedgate.gate.evidence import RunEvidence, gather
from speedgate.gate.headline import headline
from speedgate.gate.queries import reports
from speedgate.model import Conflict, Outcome, Policy, Report, Row, Run, RunStatus, Verdict
from speedgate.operation import operation
from speedgate.profiles.service import of_regressions
from speedgate.render.figures import count, percent
from speedgate.runs.serialization import from_json, to_json
from speedgate.runs.service import find, read_run


@operation("POST", "/runs/{id}/gate", repeatable=True)
def gate(database: Database, run_id: int, policy: Policy) -> Report:
    """Judge a run that is over, and store the report."""
    report = preview(database, run_id, policy)
    with database.write() as connection:
        return replace(report, id=reports.add(connection, run_id, to_json(report)))


def preview(database: Database, run_id: int, policy: Policy) -> Report:
    """Judge a run that is over, and store nothing."""
    run = read_run(database, run_id)
    if not run.status.over:
        raise Conflict(f"run {run_id} is still {run.status}: wait for it (`gate --wait` does)")
    return judge(database, run, policy)


def judge(database: Database, run: Run, policy: Policy) -> Report:
    with database.read() as connection:
        report = _report(run, gather(connection, run, policy), policy, database.project)
        return replace(report, breakdowns=of_regressions(connection, run, report.rows))


def stored_reports(database: Database, run_id: int, limit: int) -> list[Report]:
    with database.read() as connection:
        find(connection, run_id)
        return [from_json(Report, each) for each in reports.of_run(connection, run_id, limit)]


def _report(run: Run, gathered: RunEvidence, policy: Policy, project: str) -> Report:
    kept = [each for each in gathered.evidence if not policy.ignores(each.result)]
    rows, shift = judging.judge(kept, policy)
    notes = doubts(kept, rows, shift) + gathered.notes
    uses = Counter(policy.rule_for(each.result) for each in gathered.evidence)
    for rule in policy.rules:
        if not uses[rule]:
            shadowed = any(rule.selects(each.result) for each in gathered.evidence)
            why = "only cases that an earlier rule took" if shadowed else "no case"
            notes.append(f"The rule {rule.title} matches {why}.")
        elif rule.ignore:
            notes.append(f"The rule {rule.title} ignores {count(uses[rule], 'case')}.")
    outcome = judging.outcome(rows, strict=policy.strict, complete=run.status is RunStatus.FINISHED)
    summary, next_step = headline(outcome, rows, run, policy, project)
    return Report(
        outcome=outcome,
        summary=summary,
        next_step=next_step,
        run=run.id,
        compared_with=gathered.compared_with,
        change=judging.geomean(kept),
        rows=tuple(rows),
        notes=tuple(notes),
        policy=policy,
    )


def doubts(evidence: Sequence[Evidence], rows: Sequence[Row], shift: float | None) -> list[str]:
    """Notes on what might make these verdicts wrong."""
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
    """A note on how much the rows with little history can detect."""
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


def combined(reports: Sequence[Report]) -> Report:
    """The worst report, with the rows and notes of all of them."""
    if len(reports) == 1:
        return reports[0]
    # As within one run, an inconclusive result outranks a pass only under a strict policy.
    mild = [Outcome.INCONCLUSIVE, Outcome.PASS]
    rank = [Outcome.BROKEN, Outcome.REGRESSION, *(mild if reports[0].policy.strict else mild[::-1])]
    worst = min(reports, key=lambda report: rank.index(report.outcome))
    rows = [row for report in reports for row in report.rows]
    rows.sort(key=lambda row: list(Verdict).index(row.verdict))
    notes = [f"Run {report.run}: {report.outcome}, {report.summary}." for report in reports]
    notes += dict.fromkeys(note for report in reports for note in report.notes)
    return replace(
        worst,
        summary=f"{worst.summary} (run {worst.run}, the worst of {len(reports)})",
        change=None,
        rows=tuple(rows),
        notes=tuple(notes),
        id=None,
    )
