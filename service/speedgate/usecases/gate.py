"""Judge a run under a policy."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from speedgate.analysis import verdicts
from speedgate.analysis.estimates import geomean
from speedgate.analysis.evidence import ENOUGH_RUNS, TIME_FLOOR, WINDOW, Evidence, from_history
from speedgate.formats.native import from_json, to_json
from speedgate.measure.bench import WHOLE_SUITE
from speedgate.model import (
    Conflict,
    Policy,
    Preset,
    Report,
    Result,
    Run,
    RunStatus,
    Status,
    Verdict,
)
from speedgate.report.figures import count, percent
from speedgate.report.headlines import headline
from speedgate.store import Database, reports, results, runs
from speedgate.store.history import History
from speedgate.usecases.runs import find, load

RECENT_RUNS = 200
"""How far back to look for a run like this one, whose cases this one should have too."""


@dataclass
class Findings:
    """The evidence for a run's rows, and what the reader should know about it."""

    evidence: list[Evidence] = field(default_factory=list)
    compared_with: str = ""
    notes: list[str] = field(default_factory=list)


def gate(database: Database, run_id: int, policy: Policy, *, store: bool) -> Report:
    with database.read() as connection:
        run = load(connection, run_id)
        if not run.status.over:
            raise Conflict(f"run {run_id} is still {run.status}: wait for it (`gate --wait` does)")
        findings = _stored(connection, run, policy.base_branch)
    report = _report(run, findings, policy)
    if not store:
        return report
    with database.write() as connection:
        return replace(report, id=reports.add(connection, run_id, to_json(report)))


def stored_reports(database: Database, run_id: int, limit: int) -> list[Report]:
    with database.read() as connection:
        find(connection, run_id)
        return [from_json(Report, each) for each in reports.of_run(connection, run_id, limit)]


def _report(run: Run, findings: Findings, policy: Policy) -> Report:
    rules = [policy.rule_for(each.result) for each in findings.evidence]
    kept = [
        each
        for each, rule in zip(findings.evidence, rules, strict=True)
        if not (rule and rule.ignore)
    ]
    rows, shift = verdicts.judge(kept, policy)
    notes = list(findings.notes)
    if shift is not None:
        notes.insert(0, f"The environment shifted: baselines too are {percent(shift)} slower.")
    uses = Counter(rules)
    for rule in policy.rules:
        if not uses[rule]:
            shadowed = any(rule.selects(each.result) for each in findings.evidence)
            why = "only cases that an earlier rule took" if shadowed else "no case"
            notes.append(f"The rule {rule.match} matches {why}.")
        elif rule.ignore:
            notes.append(f"The rule {rule.match} ignores {count(uses[rule], 'case')}.")
    outcome = verdicts.outcome(
        rows, strict=policy.strict, complete=run.status is RunStatus.FINISHED
    )
    summary, next_step = headline(outcome, rows, run, policy)
    mean = geomean([1 + row.change for row in rows if row.change is not None and row.change > -1])
    return Report(
        outcome=outcome,
        summary=summary,
        next_step=next_step,
        run=run.id,
        compared_with=findings.compared_with,
        change=None if mean is None else mean - 1,
        rows=tuple(rows),
        notes=tuple(notes),
        policy=policy,
    )


def _stored(connection: sa.Connection, run: Run, branch: str) -> Findings:
    history = History(connection, run, branch)
    findings = Findings()
    used: set[int] = set()
    latest: set[int] = set()
    short = False
    for result in run.results:
        window = history.window(result, WINDOW)
        past = [each for each in window if each.result.source == result.source]
        if result.status is Status.SKIPPED and not window:
            continue
        if result.status is Status.SKIPPED:
            evidence = _missing(window[-1].result, f"skipped: {result.message}")
        elif result.status is Status.OK and past:
            evidence = from_history(result, [each.result for each in past])
            used.update(each.run_id for each in past)
            latest.add(past[-1].run_id)
            short |= len(past) < ENOUGH_RUNS
        else:
            evidence = Evidence(result=result, message=_why_new(history, result, bool(window)))
        command = reproduce(run, result, past[-1].commit if past else None)
        findings.evidence.append(replace(evidence, reproduce=command))
    if run.status is RunStatus.FINISHED:
        findings.evidence += _dropped(connection, run, history)

    findings.compared_with = f"{count(len(used), 'earlier run')} of {branch}"
    if short:
        findings.notes.append(
            f"With under {ENOUGH_RUNS} earlier runs, the noise from run to run is taken to be the "
            f"runs' own intervals plus {TIME_FLOOR:.0%}."
        )
    if used and run.base and not history.base_was_measured:
        findings.notes.append(f"{branch} has no run at the base commit {run.base[:10]}.")
    if latest and (reference := runs.get(connection, max(latest))):
        findings.notes += differences(reference.environment, run.environment)
    return findings


def _why_new(history: History, result: Result, has_history: bool) -> str | None:
    if has_history:
        return "the benchmark's source changed, so its earlier results are not comparable"
    if testbed := history.other_testbed(result):
        return f"not compared: its earlier results come from another testbed ({testbed})"
    return None


def _missing(earlier: Result, message: str | None) -> Evidence:
    absent = replace(earlier, status=Status.SKIPPED, value=None, baselines=())
    return Evidence(result=absent, base=earlier.value, absent=Verdict.MISSING, message=message)


def _dropped(connection: sa.Connection, run: Run, history: History) -> list[Evidence]:
    """The cases that the same request measured last time, and this run lacks."""
    alike = [
        each
        for each in history.recent_runs(RECENT_RUNS)
        if (each.preset, each.overrides) == (run.preset, run.overrides)
        and each.filter in (None, run.filter)
    ]
    present = {(each.key, each.metric) for each in run.results}
    unimported = {each.suite for each in run.results if each.name == WHOLE_SUITE}
    return [
        _missing(old, None)
        for suite in run.suites
        if suite not in unimported
        for last in [each for each in alike if suite in each.suites][:1]
        for old in results.of_run(connection, last.id)
        if old.suite == suite and old.status is Status.OK and old.matches(run.filter)
        if (old.key, old.metric) not in present
    ]


def differences(base: dict[str, str], head: dict[str, str]) -> Sequence[str]:
    changed = [
        f"{name} {base[name]} → {head[name]}"
        for name in head
        if base.get(name) not in (None, head[name])
    ]
    return [f"The environments differ: {', '.join(changed)}."] if changed else []


def reproduce(run: Run, result: Result, base_commit: str | None) -> str:
    """A command that measures one case again."""
    suite = run.files.get(result.suite, result.suite)
    words = ["speedgate", "run", suite]
    if result.name != WHOLE_SUITE:
        words += ["-k", result.case_id]
    if run.preset is not Preset.QUICK:
        words += ["--preset", run.preset]
    for key in run.overrides.keys() & result.params.keys():
        words += ["--set", f"{key}={result.params[key]}"]
    return shlex.join(words)
