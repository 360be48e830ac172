"""Judge a run under a policy."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from speedgate.analysis.verdicts import judging
from speedgate.analysis.verdicts.levels import ENOUGH_RUNS
from speedgate.db import Connection, Database
from speedgate.gate.evidence import RunEvidence, gather
from speedgate.gate.headline import headline
from speedgate.gate.notes import doubts, on_past_runs
from speedgate.gate.queries import acceptances, reports
from speedgate.gate.tables import heading
from speedgate.model import (
    TIME,
    Conflict,
    Outcome,
    PastRuns,
    Policy,
    Report,
    Run,
    RunStatus,
    Verdict,
    now,
)
from speedgate.model.gate import LIFETIME
from speedgate.operation import operation
from speedgate.profiles.service import of_regressions
from speedgate.render.figures import count
from speedgate.render.tables import Tone
from speedgate.runs.service import find, read_run

GRAVEST_FIRST = (Outcome.BROKEN, Outcome.REGRESSION, Outcome.INCONCLUSIVE, Outcome.PASS)


@operation("POST", "/runs/{id}/gate", repeatable=True)
def gate(database: Database, run_id: int, policy: Policy) -> Report:
    """Judge a run that is over, and store the report."""
    report = preview(database, run_id, policy)
    with database.write() as connection:
        return reports.add(connection, report)


def preview(database: Database, run_id: int, policy: Policy) -> Report:
    """Judge a run that is over, and store nothing."""
    run = read_run(database, run_id)
    if not run.status.over:
        raise Conflict(f"run {run_id} is still {run.status}: wait until it has ended")
    return judge(database, run, policy)


def judge(database: Database, run: Run, policy: Policy) -> Report:
    with database.read() as connection:
        report = report_on(run, gather(connection, run, policy), policy, database.project)
        return replace(report, breakdowns=of_regressions(connection, run, report.rows))


@operation("GET", "/runs/{id}/gates")
def stored_reports(database: Database, run_id: int, limit: int) -> list[Report]:
    with database.read() as connection:
        run = find(connection, run_id)
        return [
            replace(each, outdated=_outdated(connection, run, each))
            for each in reports.of_run(connection, run_id, limit)
        ]


def stored_policy(database: Database, run_id: int) -> Policy:
    with database.read() as connection:
        return reports.last_policy(connection, find(connection, run_id).id)


def outcome_words(database: Database, of: Sequence[Run]) -> dict[int, tuple[str, Tone]]:
    """How each run's latest report is headed, for the runs that have one."""
    with database.read() as connection:
        stored = reports.outcomes(connection, [run.id for run in of])
        words = {run_id: heading(each.outcome, each.unsettled) for run_id, each in stored.items()}
        for run in (run for run in of if run.id in stored and stored[run.id].lenient):
            if _outdated(connection, run, reports.of_run(connection, run.id, 1)[0]):
                words[run.id] = "Out of date", Tone.WARN
        return words


def _outdated(connection: Connection, run: Run, report: Report) -> str | None:
    if not (counted_on := [row.accepted for row in report.rows if row.accepted]):
        return None
    in_force = {
        (a.quantity_key, a.created) for a in acceptances.in_force(connection, run.id, run.branch)
    }
    gone = next((a for a in counted_on if (a.quantity_key, a.created) not in in_force), None)
    if gone is None:
        return None
    how = (
        "has expired" if gone.run != run.id and now() - gone.created > LIFETIME else "was withdrawn"
    )
    return f"it let {gone.title} pass because of an acceptance that {how}"


def report_on(run: Run, gathered: RunEvidence, policy: Policy, project: str) -> Report:
    kept = [each for each in gathered.evidence if not policy.ignores(each.result)]
    rows, history = judging.judge(kept, policy), gathered.history
    shift = judging.run_shift(history.shift, policy) if history.shift else None
    past, replay = None, history.replay
    if gathered.earlier_runs > ENOUGH_RUNS:
        counts = map(len, (replay.blocked, replay.lasting, replay.suspect - replay.blocked))
        past = PastRuns(gathered.earlier_runs - 1, *counts)  # The first has nothing before it.
    notes = doubts(kept, rows, history, policy) + on_past_runs(past, policy) + gathered.notes
    if TIME not in run.costs and any(row.metric == TIME for row in rows):
        notes.append("Some rows are times, because a harness reports only its own figures.")
    uses = Counter(policy.rule_for(each.result) for each in gathered.evidence)
    for rule in policy.rules:
        if not uses[rule]:
            shadowed = any(rule.selects(each.result) for each in gathered.evidence)
            why = "only cases that an earlier rule took" if shadowed else "no case"
            notes.append(f"The rule {rule.title} matches {why}.")
        elif rule.ignore:
            notes.append(f"The rule {rule.title} ignores {count(uses[rule], 'case')}.")
    outcome = judging.outcome(rows, strict=policy.strict, complete=run.status is RunStatus.FINISHED)
    summary, next_step = headline(
        outcome, rows, shift, run, policy, project, was_rerun=bool(gathered.reruns)
    )
    return Report(
        outcome=outcome,
        summary=summary,
        unsettled=judging.unsettled(rows),
        next_step=next_step,
        run=run.id,
        testbed=run.testbed,
        cut_short=run.status is not RunStatus.FINISHED,
        compared_with=gathered.compared_with,
        change=judging.geomean(kept),
        shift=shift,
        past=past,
        reruns=gathered.reruns,
        rows=tuple(rows),
        notes=tuple(notes),
        policy=policy,
    )


def to_confirm(report: Report, run: Run) -> tuple[str, ...]:
    """The cases that a rerun must measure: the suspects, or all if the whole run is one."""
    if report.shift and report.shift.suspect:
        return run.cases
    return tuple(dict.fromkeys(row.case_id for row in report.suspects))


def combined(reports: Sequence[Report]) -> Report:
    """The worst report, with the rows and notes of all of them."""
    if len(reports) == 1:
        return reports[0]
    worst = min(reports, key=lambda report: (_gravity(report), not report.suspects))
    apart = len({report.testbed for report in reports}) > 1

    def named(report: Report) -> str:
        return f"{report.run} on {report.testbed}" if apart else str(report.run)

    rows = [
        replace(row, testbed=report.testbed) if apart else row
        for report in reports
        for row in report.rows
    ]
    rows.sort(key=lambda row: (list(Verdict).index(row.verdict), not row.suspect))
    notes = [f"Run {named(report)}: {report.outcome}, {report.summary}." for report in reports]
    notes += dict.fromkeys(note for report in reports for note in report.notes)
    return replace(
        worst,
        summary=f"{worst.summary} (run {named(worst)}, the worst of {len(reports)})",
        unsettled=judging.unsettled(rows),
        change=None,
        rows=tuple(rows),
        notes=tuple(notes),
        id=None,
        created=None,
    )


def _gravity(report: Report) -> int:
    """0 is the worst. As within one run, having nothing to compare with need not stop a pass."""
    if report.outcome is Outcome.INCONCLUSIVE and not (report.policy.strict or report.cut_short):
        return len(GRAVEST_FIRST)
    return GRAVEST_FIRST.index(report.outcome)
