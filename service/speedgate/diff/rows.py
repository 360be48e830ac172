"""Pair up two sides' results, and add the gate's verdict on each pair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from speedgate.analysis.timing import estimates
from speedgate.analysis.verdicts import judging
from speedgate.analysis.verdicts.evidence import Evidence, from_pairs, missing
from speedgate.analysis.verdicts.history import from_history, tempered
from speedgate.analysis.verdicts.messages import MESSAGES
from speedgate.analysis.verdicts.two_runs import change, ending_with, reconciled
from speedgate.db import Connection
from speedgate.diff import queries
from speedgate.diff.queries import SideResult
from speedgate.diff.sides import Sides
from speedgate.gate.evidence import with_acceptances
from speedgate.gate.queries.history import BranchHistory
from speedgate.gate.service import doubts
from speedgate.model import (
    BASE,
    TIME,
    Baseline,
    Cause,
    Contrast,
    Outcome,
    Policy,
    Quantity,
    Reading,
    Result,
    Row,
    Run,
    RunStatus,
    Status,
    Verdict,
)
from speedgate.render.figures import amount
from speedgate.runs.queries import results


@dataclass(frozen=True)
class ComparedRows:
    rows: list[Contrast]
    outcome: Outcome
    notes: list[str]


@dataclass
class _Match:
    """One case and metric on both sides. At least one side has a value or an error."""

    old: SideResult | None
    new: SideResult | None
    rivals: tuple[Baseline, Baseline] | None = None
    """The same named baseline on each side."""
    evidence: Evidence | None = None
    """None if the sides cannot be compared."""


def contrast(connection: Connection, of: Sides, threshold: float) -> ComparedRows:
    branch = Policy.base_branch if of.paired else of.base.runs[0].branch
    policy = Policy(threshold=threshold, base_branch=branch)
    runs = {each.id: each for each in (*of.base.runs, *of.head.runs)}
    matches = _paired(connection, of) if of.paired else _stored(connection, of, runs)
    by_run: dict[int, list[Evidence]] = {}
    for match in matches:
        if match.evidence:
            by_run.setdefault((match.new.run if match.new else 0), []).append(match.evidence)
    evidence = by_run.pop(0, [])
    for run_id, found in by_run.items():
        evidence += with_acceptances(connection, runs[run_id], found, policy)
    judged, shift = judging.judge(evidence if of.paired else tempered(evidence), policy)
    verdict_of = {_key(row): row for row in judged}
    rows = [
        _row(each, verdict_of[_key(each.evidence.result)] if each.evidence else None, runs, policy)
        for each in matches
    ]
    complete = all(each.status is RunStatus.FINISHED for each in of.head.runs)
    notes = doubts(evidence, judged, shift)
    known = (each.own.runs for each in evidence if each.own and not each.own.assumed)
    if longest := max(known, default=0):
        notes.append(f"The noise is each series' own, from {branch}'s last {longest} runs at most.")
    if of.paired and any(row.baseline for row in rows):
        notes.append(
            "A paired run times its baselines once, so both speedups are over those times."
        )
    return ComparedRows(rows, judging.outcome(judged, strict=False, complete=complete), notes)


def _key(of: Quantity) -> tuple[str, ...]:
    """A cheaper `quantity_key`, valid among copies of one result."""
    return of.suite, of.name, repr(of.params), of.metric, of.unit


def _paired(connection: Connection, of: Sides) -> list[_Match]:
    samples = results.samples_of(connection, [each.id for each in of.head.runs], BASE)
    matches = []
    for new in queries.latest(connection, of.head.runs)[0]:
        head, base = new.result, new.result.base
        if head.status is Status.SKIPPED and not (base and base.status is Status.OK):
            continue
        evidence = from_pairs(head, base) if base else Evidence(result=head)
        matches.append(match := _Match(None, new, evidence=evidence))
        if head.value is not None and evidence.base is not None:
            turns = samples.get((new.run, new.series))
            old = replace(head, value=evidence.base, rsd=estimates.rsd(turns) if turns else None)
            match.old = new._replace(result=old)
            if evidence.base and (rival := head.headline):
                before = rival.speedup * head.value / evidence.base
                match.rivals = replace(rival, speedup=before), rival
    return matches


def _stored(connection: Connection, of: Sides, runs: Mapping[int, Run]) -> list[_Match]:
    olds, news = (
        {each.series if of.testbeds else each.result.quantity_key: each for each in side}
        for side in queries.latest(connection, of.base.runs, of.head.runs)
    )
    matches = []
    # Runs with the same date have the same history, so it is read once for each date.
    comparable: dict[datetime, list[tuple[_Match, SideResult, Result]]] = {}
    for key in news | olds:
        old, new = olds.get(key), news.get(key)
        measured = old if old and old.result.value is not None else None
        match = _Match(old, new)
        if new is None or new.result.status is Status.SKIPPED:
            if measured is None:
                continue
            why = f"skipped: {new.result.message}" if new else None
            match.evidence = missing(measured.result, None, why)
        elif measured is None or new.result.status.broken:
            why = f"it has no value in the base: {old.result.status}" if old else None
            match.evidence = Evidence(result=new.result, message=why)
        else:
            match.rivals = _rivals(measured.result, new.result)
            if of.testbeds and measured.result.source == new.result.source:
                head = new.result
                if head.headline and not (match.rivals and match.rivals[1] is head.headline):
                    head = replace(head, baselines=match.rivals[1:] if match.rivals else ())
                comparable.setdefault(runs[measured.run].date, []).append((match, measured, head))
        matches.append(match)
    for group in comparable.values():
        _weigh(connection, runs[max(old.run for _, old, _ in group)], group)
    return matches


def _rivals(old: Result, new: Result) -> tuple[Baseline, Baseline] | None:
    theirs = {each.name: each for each in old.baselines}
    return next(((theirs[each.name], each) for each in new.baselines if each.name in theirs), None)


def _weigh(
    connection: Connection, last: Run, group: Sequence[tuple[_Match, SideResult, Result]]
) -> None:
    """Give each match the gate's evidence, as if the base branch ended at the run `last`."""
    end = replace(last, commit=None, base=None, base_date=None)
    history = BranchHistory(connection, end, last.branch)
    windows = history.of_series({old.series: head for _, old, head in group})
    for match, old, head in group:
        window = windows.get(old.series)
        past = window.past if window else None
        if not (window and past and window.runs[-1] == old.run):
            past = ending_with(past, old.result, match.rivals[0] if match.rivals else None)
        match.evidence = from_history(head, past)


def _row(match: _Match, judged: Row | None, runs: Mapping[int, Run], policy: Policy) -> Contrast:
    known = match.new or match.old
    assert known is not None
    of = known.result
    was, now = match.rivals if match.rivals and of.metric == TIME else (None, None)
    base, head = _reading(match.old, was, runs), _reading(match.new, now, runs)
    if judged is not None:
        verdict, message = _verdict(judged, base.value if base else None, policy.threshold)
        cause = judged.cause if verdict is judged.verdict else None
    else:
        edited = match.old and match.old.result.source != of.source
        cause = Cause.SOURCE_CHANGED if edited else None
        verdict, message = None, MESSAGES[cause] if cause else None
    return Contrast(
        **of.quantity_fields,
        direction=of.direction,
        exact=of.exact,
        verdict=verdict,
        warning=judged is not None and judged.warning,
        accepted=judged is not None and judged.accepted is not None,
        cause=cause,
        message=message,
        base=base,
        head=head,
        change=change(base.value, head.value) if base and head else None,
        detectable=judged.detectable if judged else None,
        baseline=now.name if now else None,
        increased_performance=now.speedup / was.speedup - 1 if was and now else None,
    )


def _verdict(row: Row, base: float | None, threshold: float) -> tuple[Verdict, str | None]:
    verdict = reconciled(row, base, threshold)
    if verdict is row.verdict:
        return verdict, f"accepted: {row.accepted.reason}" if row.accepted else row.message
    if verdict is Verdict.NOISY and row.base is not None:
        usual = amount(row.base, row.unit)
        return verdict, f"the base may be a fluke: the runs before it gave {usual}"
    return verdict, None


def _reading(
    of: SideResult | None, rival: Baseline | None, runs: Mapping[int, Run]
) -> Reading | None:
    if of is None:
        return None
    return Reading(
        run=of.run,
        series=of.series,
        value=of.result.value,
        rsd=of.result.rsd,
        speedup=rival.speedup if rival else None,
        profiled=runs[of.run].profile and of.result.metric == TIME,
    )
