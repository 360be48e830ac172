"""Gather the evidence for a run's rows: from its pairs, or from the base branch's history."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from speedgate.analysis.verdicts.acceptances import spent
from speedgate.analysis.verdicts.evidence import Evidence, from_pairs, missing
from speedgate.analysis.verdicts.history import CommitResults, HistoryEvidence, from_history
from speedgate.analysis.verdicts.past import RUN
from speedgate.db import Connection
from speedgate.gate.commands import reproduce_command
from speedgate.gate.queries import acceptances
from speedgate.gate.queries.history import BranchHistory
from speedgate.gate.queries.windows import WindowEnd
from speedgate.model import (
    DETACHED,
    WHOLE_SUITE,
    Acceptance,
    Base,
    Policy,
    Result,
    Run,
    RunStatus,
    Status,
    abbreviated,
)
from speedgate.render.figures import count, percent
from speedgate.runs.queries import decisions, results, runs, series

RECENT_RUNS = 200
"""How many runs to search for an earlier one with the same request, to find missing cases."""
SAME_CASES = ("preset", "overrides", "threads", "costs")


@dataclass
class RunEvidence:
    """The evidence for a run's rows, and what the reader should know about it."""

    evidence: list[Evidence] = field(default_factory=list)
    compared_with: str = ""
    notes: list[str] = field(default_factory=list)
    history: HistoryEvidence = field(default_factory=HistoryEvidence)
    """What stored evidence says of the run as a whole."""
    earlier_runs: int = 0
    reruns: tuple[int, ...] = ()


def gather(connection: Connection, run: Run, policy: Policy) -> RunEvidence:
    gathered = paired_evidence(run, policy) if run.paired else _stored(connection, run, policy)
    gathered.evidence = with_acceptances(connection, run, gathered.evidence, policy)
    return gathered


def with_acceptances(
    connection: Connection, run: Run, evidence: list[Evidence], policy: Policy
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
        # These branches mix unrelated changes, so an acceptance covers only its own commit.
        if run.branch in (policy.base_branch, DETACHED):
            return run.commit is not None and accepted.commit == run.commit
        # A paired run's base time includes the machine's drift, so it cannot be compared.
        known = not run.paired and accepted.testbed == run.testbed
        return not (known and evidence.base is not None and spent(accepted, evidence.base))

    return replace(evidence, acceptances=tuple(filter(holds, found))) if found else evidence


def paired_evidence(run: Run, policy: Policy) -> RunEvidence:
    gathered = RunEvidence(notes=_differences(run.base_environment, run.environment))
    for result in run.results:
        base = result.base or Base(status=Status.SKIPPED, message="it was not measured")
        if result.status is not Status.SKIPPED or base.status is Status.OK:
            command = reproduce_command(run, result, run.base, policy)
            gathered.evidence.append(replace(from_pairs(result, base), reproduce=command))
    base_name = f"commit {abbreviated(run.base)}" if run.base else "the same code"
    other_python = bool(run.base_python) or "--base-python" in run.options
    gathered.compared_with = (
        f"{base_name}{' in another interpreter' * other_python}, measured side by side"
        if run.commit or other_python
        else "nothing"
    )
    if run.commit and run.base == run.commit and not (run.dirty or other_python):
        gathered.notes.append("Head and base are the same commit.")
    if run.threshold is not None and policy.threshold < run.threshold:
        gathered.notes.append(
            f"The run sampled only enough for a threshold of {percent(run.threshold)}."
        )
    return gathered


def _stored(connection: Connection, run: Run, policy: Policy) -> RunEvidence:
    branch = policy.base_branch
    history = BranchHistory(connection, run, branch)
    commit = _commit_results(connection, run, history.reruns)
    firsts = [next(filter(None, each)) for each in commit]
    hidden = decisions.hidden_suites(connection)
    ends, past = history.windows(firsts, series.ids(connection, firsts, run.testbed))
    windows = [
        None if each.suite in hidden else end for each, end in zip(firsts, ends, strict=True)
    ]
    # A run of the same commit is in a window only if there is no other. It is then no rerun.
    in_window = np.array(
        [(past.figures[RUN] == each.id).any(axis=1) for each in (run, *history.reruns)]
    )
    rows = [
        _valid(each, apart) if window and window.base_run and not policy.ignores(first) else None
        for each, first, window, apart in zip(
            commit, firsts, windows, (~in_window.T).tolist(), strict=True
        )
    ]
    lines = [n for n, row in enumerate(rows) if row]
    # `gate --rerun` stays on one machine, and a file has no yardstick to tell its speed by.
    independent = [not (each.rerun_of and each.tool) for each in (run, *history.reruns)]
    judged = from_history([row for row in rows if row], past.series(lines), policy, independent)
    used = past.runs_of([n for n, row in enumerate(rows) if row and row[0]])
    compared, windows = iter(judged.evidence), windows[: len(run.results)]
    lasts = {window.base_run for window in windows if window and window.base_run}
    by_date = sorted(runs.by_id(connection, lasts), key=lambda each: each.date, reverse=True)
    references = {each.id: each for each in by_date}
    unknown = [each for each, window in zip(run.results, windows, strict=True) if not window]
    elsewhere = iter(history.other_testbeds(unknown))
    evidence: list[Evidence] = []
    for result, window, row in zip(firsts, windows, rows, strict=False):
        testbed = None if window else next(elsewhere)
        if result.status is Status.SKIPPED:
            if window:
                evidence.append(
                    missing(result, window.latest, window.last_run, f"skipped: {result.message}")
                )
            continue
        if row and row[0]:
            found = next(compared)
        elif result.status.broken:
            found = Evidence(
                result=result,
                base_run=window and window.last_run,
                broken_before=history.was_broken(result),
            )
        else:
            found = Evidence(
                result=result,
                base_run=window and window.last_run,
                message=_why_new(window, testbed),
            )
        last = references.get(window.base_run) if window and window.base_run else None
        if command := reproduce_command(run, result, last.commit if last else None, policy):
            found = replace(found, reproduce=command)
        evidence.append(found)
    if run.status is RunStatus.FINISHED:
        dropped = _dropped(run, history, list(references.values()))
        evidence += [each for each in dropped if each.result.suite not in hidden]

    reruns = tuple(sorted({each.id for each in history.reruns} - used))
    compared_with = f"{count(len(used), 'earlier run')} of {branch}"
    gathered = RunEvidence(evidence, compared_with, [], judged, len(used), reruns)
    gathered.notes += [
        f"The suite {suite} is hidden, so it has nothing to compare with."
        for suite in sorted(hidden & {each.suite for each in run.results})
    ]
    if used and history.strangers:
        left_out = count(len(history.strangers), "run")
        gathered.notes.append(
            f"Left out: {left_out} of {branch} at commits that this one does not descend from."
        )
    if used and run.base and not history.base_was_measured:
        gathered.notes.append(f"{branch} has no run at the base commit {abbreviated(run.base)}.")
    if used and history.only_later:
        gathered.compared_with = f"{count(len(used), 'later run')} of {branch}"
    if used and (latest := next(iter(references.values()), None)):
        gathered.notes += _differences(latest.environment, run.environment)
    return gathered


def _commit_results(
    connection: Connection, run: Run, reruns: Sequence[Run]
) -> list[list[Result | None]]:
    """For each series, its result in the run and in each rerun. The run's own series come first.

    Those that only a rerun has are needed too, to tell what that run's machine did.
    """
    by_run = [run.results, *(results.of_run(connection, each.id) for each in reruns)]
    if not reruns:
        return [[each] for each in run.results]
    # A result of another version of the benchmark is no second measurement.
    sources = {each.quantity_key: each.source for own in reversed(by_run) for each in own}
    keyed = [
        {key: each for each in own if sources[key := each.quantity_key] == each.source}
        for own in by_run
    ]
    # A case that broke in a rerun that the gate asked for is broken, whatever it gave at first.
    for again, own in zip(reruns, keyed[1:], strict=True):
        for key, each in own.items() if again.rerun_of and again.id > run.id else ():
            if each.status.broken and key in keyed[0]:
                message = f"in the rerun, run {again.id}: {each.message or each.status}"
                keyed[0][key] = replace(each, message=message)
    return [[own.get(key) for own in keyed] for key in {key: None for own in keyed for key in own}]


def _valid(commit: CommitResults, apart: Sequence[bool]) -> CommitResults | None:
    """The results that can be judged, of the runs that are `apart` from the row's window."""
    valid = [
        each if each and each.status is Status.OK and ok else None
        for each, ok in zip(commit, apart, strict=True)
    ]
    return valid if any(valid) else None


def _why_new(window: WindowEnd | None, other_testbed: str | None) -> str | None:
    if window:
        return "the benchmark's source changed, so its earlier results are not comparable"
    if other_testbed:
        return f"not compared: its earlier results come from another machine ({other_testbed})"
    return None


def _dropped(run: Run, history: BranchHistory, references: Sequence[Run]) -> list[Evidence]:
    """The cases that the last run with the same request had, and that this run lacks.

    A run that shares a series with this one is preferred, since another may be a different shard.
    """

    def last_of(candidates: Sequence[Run], suite: str) -> Run | None:
        alike = (
            each
            for each in candidates
            if all(getattr(each, name) == getattr(run, name) for name in SAME_CASES)
            if each.filter in (None, run.filter)
            and not each.cases
            and suite in (*each.suites, *each.files)
        )
        return next(alike, None)

    wanted = dict.fromkeys((*run.suites, *run.files))
    unimported = {each.suite for each in run.results if each.name == WHOLE_SUITE}
    lasts = {suite: last_of(references, suite) for suite in wanted if suite not in unimported}
    if None in lasts.values():
        recent = history.recent_runs(RECENT_RUNS)
        lasts = {suite: last or last_of(recent, suite) for suite, last in lasts.items()}
    sources = {suite: last.id for suite, last in lasts.items() if last}
    return [
        missing(old, old.value, last.id)
        for last in {each.id: each for each in lasts.values() if each}.values()
        for old in history.dropped_since(last)
        # An imported file has no list of requested suites, so a whole suite may be missing from it.
        if sources.get(old.suite) == last.id or (run.tool and old.suite not in run.suites)
        if run.selects(old) and (old.metric in run.metrics or old.metric not in last.metrics)
    ]


def _differences(base: dict[str, str], head: dict[str, str]) -> list[str]:
    changed = [
        f"{name} {base[name]} → {head[name]}"
        for name in head
        if base.get(name) not in (None, head[name])
    ]
    return [f"The environments differ: {', '.join(changed)}."] if changed else []
