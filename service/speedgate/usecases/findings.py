"""Gather the evidence for a run's rows: from its pairs, or from the base branch's history."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import sqlalchemy as sa

from speedgate.analysis.accepting import spent
from speedgate.analysis.evidence import Evidence, from_pairs
from speedgate.analysis.stored import from_history, tempered
from speedgate.measure.bench import WHOLE_SUITE
from speedgate.measure.provenance import DETACHED
from speedgate.model import (
    TIME,
    Acceptance,
    Base,
    Policy,
    Preset,
    Result,
    Run,
    RunStatus,
    Status,
    Verdict,
)
from speedgate.report.figures import count, percent
from speedgate.store import acceptances, runs
from speedgate.store.history import History, Window

RECENT_RUNS = 200
"""How far back to look for a run like this one, whose cases this one should have too."""


@dataclass
class Findings:
    """The evidence for a run's rows, and what the reader should know about it."""

    evidence: list[Evidence] = field(default_factory=list)
    compared_with: str = ""
    notes: list[str] = field(default_factory=list)


def gather(connection: sa.Connection, run: Run, policy: Policy) -> Findings:
    findings = _paired(run, policy) if run.paired else _stored(connection, run, policy)
    findings.evidence = with_acceptances(connection, run, findings.evidence, policy)
    return findings


def with_acceptances(
    connection: sa.Connection, run: Run, evidence: list[Evidence], policy: Policy
) -> list[Evidence]:
    accepted: dict[str, list[Acceptance]] = defaultdict(list)
    for each in acceptances.in_force(connection, run.id, run.branch):
        accepted[each.quantity_key].append(each)
    if not accepted:
        return evidence
    return [
        _with_acceptances(each, accepted[each.result.quantity_key], run, policy)
        for each in evidence
    ]


def _with_acceptances(
    evidence: Evidence, found: Sequence[Acceptance], run: Run, policy: Policy
) -> Evidence:
    def holds(accepted: Acceptance) -> bool:
        if accepted.run == run.id:
            return True
        if run.branch in (policy.base_branch, DETACHED):  # These are no single piece of work.
            return run.commit is not None and accepted.commit == run.commit
        # A paired run's base is known only as a ratio: its time holds the machine's drift.
        known = not run.paired and accepted.testbed == run.testbed
        return not (known and evidence.base is not None and spent(accepted, evidence.base))

    return replace(evidence, acceptances=tuple(filter(holds, found))) if found else evidence


def _paired(run: Run, policy: Policy) -> Findings:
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


def _stored(connection: sa.Connection, run: Run, policy: Policy) -> Findings:
    branch = policy.base_branch
    history = History(connection, run, branch)
    windows = history.windows(run.results)
    lasts = {window.runs[-1] for window in windows if window and window.runs}
    by_date = sorted(runs.by_id(connection, lasts), key=lambda each: each.date, reverse=True)
    references = {each.id: each for each in by_date}
    unknown = [each for each, window in zip(run.results, windows, strict=True) if not window]
    elsewhere = iter(history.other_testbeds(unknown))
    evidence: list[Evidence] = []
    used: set[int] = set()
    for result, window in zip(run.results, windows, strict=True):
        testbed = None if window else next(elsewhere)
        if result.status is Status.SKIPPED:
            if window:
                evidence.append(_missing(result, window.latest, f"skipped: {result.message}"))
            continue
        if result.status is Status.OK and window and window.past:
            found = from_history(result, window.past)
            used.update(window.runs)
        else:
            found = Evidence(result=result, message=_why_new(window, testbed))
        last = references.get(window.runs[-1]) if window and window.runs else None
        if command := _reproduce(run, result, last.commit if last else None, policy):
            found = replace(found, reproduce=command)
        evidence.append(found)
    if run.status is RunStatus.FINISHED:
        evidence += _dropped(run, history, list(references.values()))

    findings = Findings(tempered(evidence), f"{count(len(used), 'earlier run')} of {branch}")
    if used and run.base and not history.base_was_measured:
        findings.notes.append(f"{branch} has no run at the base commit {run.base[:10]}.")
    if used and history.only_later:
        findings.compared_with = f"{count(len(used), 'later run')} of {branch}"
    if used and (latest := next(iter(references.values()), None)):
        findings.notes += _differences(latest.environment, run.environment)
    return findings


def _why_new(window: Window | None, other_testbed: str | None) -> str | None:
    if window:
        return "the benchmark's source changed, so its earlier results are not comparable"
    if other_testbed:
        return f"not compared: its earlier results come from another testbed ({other_testbed})"
    return None


def _missing(result: Result, base: float | None, message: str | None = None) -> Evidence:
    absent = replace(result, status=Status.SKIPPED, value=None, baselines=())
    return Evidence(result=absent, base=base, absent=Verdict.MISSING, message=message)


def _dropped(run: Run, history: History, references: Sequence[Run]) -> list[Evidence]:
    """What the same request measured last time, and this run lacks.

    A run that shares a series with this one comes first, since others may be other shards.
    """

    def last_of(candidates: Sequence[Run], suite: str) -> Run | None:
        alike = (
            each
            for each in candidates
            if (each.preset, each.overrides) == (run.preset, run.overrides)
            if each.filter in (None, run.filter) and suite in each.suites
        )
        return next(alike, None)

    unimported = {each.suite for each in run.results if each.name == WHOLE_SUITE}
    lasts = {suite: last_of(references, suite) for suite in run.suites if suite not in unimported}
    if None in lasts.values():
        recent = history.recent_runs(RECENT_RUNS)
        lasts = {suite: last or last_of(recent, suite) for suite, last in lasts.items()}
    sources = {suite: last.id for suite, last in lasts.items() if last}
    return [
        _missing(old, old.value)
        for last in {each.id: each for each in lasts.values() if each}.values()
        for old in history.dropped_since(last)
        # Nobody chose the suites of an imported file, so a whole suite may be missing from it.
        if sources.get(old.suite) == last.id or (run.tool and old.suite not in run.suites)
        if old.matches(run.filter) and (old.metric == TIME or run.memory or not last.memory)
    ]


def _differences(base: dict[str, str], head: dict[str, str]) -> list[str]:
    changed = [
        f"{name} {base[name]} → {head[name]}"
        for name in head
        if base.get(name) not in (None, head[name])
    ]
    return [f"The environments differ: {', '.join(changed)}."] if changed else []


def _reproduce(run: Run, result: Result, base: str | None, policy: Policy) -> str | None:
    """A command that measures one case again: paired, wherever there are two sides to pair."""
    if run.tool:
        return None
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
    if run.memory and result.metric != TIME:
        words.append("--memory")
    if run.preset is not Preset.QUICK:
        words += ["--preset", run.preset]
    for key in run.overrides.keys() & result.params.keys():
        words += ["--set", f"{key}={result.params[key]}"]
    return shlex.join(words)
