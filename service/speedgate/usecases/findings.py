"""Gather the evidence for a run's rows: from its pairs, or from the base branch's history."""

import shlex
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from speedgate.analysis.evidence import (
    ENOUGH_RUNS,
    TIME_FLOOR,
    WINDOW,
    Evidence,
    from_history,
    from_pairs,
)
from speedgate.measure.bench import WHOLE_SUITE
from speedgate.model import Base, Policy, Preset, Result, Run, RunStatus, Status, Verdict
from speedgate.report.figures import count, percent
from speedgate.store import results, runs
from speedgate.store.history import History

RECENT_RUNS = 200
"""How far back to look for a run like this one, whose cases this one should have too."""


@dataclass
class Findings:
    """The evidence for a run's rows, and what the reader should know about it."""

    evidence: list[Evidence] = field(default_factory=list)
    compared_with: str = ""
    notes: list[str] = field(default_factory=list)


def paired(run: Run, policy: Policy) -> Findings:
    findings = Findings(notes=_differences(run.base_environment, run.environment))
    for result in run.results:
        base = result.base or Base(status=Status.SKIPPED, message="it was not measured")
        if result.status is not Status.SKIPPED or base.status is Status.OK:
            command = _reproduce(run, result, run.base, policy)
            findings.evidence.append(replace(from_pairs(result, base), reproduce=command))
    base_name = f"commit {run.base[:10]}" if run.base else "the same code"
    other_python = "--base-python" in run.options
    findings.compared_with = (
        f"{base_name}{' in another interpreter' * other_python}, measured interleaved"
        if run.commit
        else "nothing"
    )
    if run.commit and run.base == run.commit and not (run.dirty or other_python):
        findings.notes.append("Head and base are the same commit.")
    if run.threshold is not None and policy.threshold < run.threshold:
        findings.notes.append(
            f"The run sampled only enough for a threshold of {percent(run.threshold)}."
        )
    return findings


def stored(connection: sa.Connection, run: Run, policy: Policy) -> Findings:
    branch = policy.base_branch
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
        command = _reproduce(run, result, past[-1].commit if past else None, policy)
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
        findings.notes += _differences(reference.environment, run.environment)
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


def _differences(base: dict[str, str], head: dict[str, str]) -> list[str]:
    changed = [
        f"{name} {base[name]} → {head[name]}"
        for name in head
        if base.get(name) not in (None, head[name])
    ]
    return [f"The environments differ: {', '.join(changed)}."] if changed else []


def _reproduce(run: Run, result: Result, base: str | None, policy: Policy) -> str:
    """A command that measures one case again: paired, wherever there are two sides to pair."""
    suite = run.files.get(result.suite, result.suite)
    words = ["speedgate", "run", suite]
    two_sides = base and run.commit and (base != run.commit or run.dirty)
    if run.paired or (two_sides and result.suite in run.files):
        # Without a head, it measures the reader's checkout; CI's may be a merge that nobody has.
        named = run.head_ref not in (None, "HEAD") if run.paired else not run.dirty
        commits = [each[:12] for each in (base, run.commit if base and named else None) if each]
        words = ["speedgate", "compare", *commits, "--suite", suite, *run.options]
        if policy.threshold != Policy.threshold:
            words += ["--threshold", f"{policy.threshold * 100:g}%"]
    if result.name != WHOLE_SUITE:
        words += ["-k", result.case_id]
    if run.preset is not Preset.QUICK:
        words += ["--preset", run.preset]
    for key in run.overrides.keys() & result.params.keys():
        words += ["--set", f"{key}={result.params[key]}"]
    return shlex.join(words)
