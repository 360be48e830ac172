"""Put two sides' results next to each other, with the gate's verdict on each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import sqlalchemy as sa

from speedgate.analysis import estimates, verdicts
from speedgate.analysis.contrasts import change, ending_with, reconciled
from speedgate.analysis.evidence import Evidence, from_pairs
from speedgate.analysis.stored import from_history, tempered
from speedgate.measure.pair import BASE
from speedgate.model import (
    TIME,
    Baseline,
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
from speedgate.report.figures import amount
from speedgate.store import results, sides
from speedgate.store.history import History
from speedgate.store.sides import Stored
from speedgate.usecases.findings import with_acceptances
from speedgate.usecases.gate import doubts
from speedgate.usecases.sides import Sides

OTHER_SOURCE = "the benchmark's source changed, so the sides are not comparable"


@dataclass(frozen=True)
class Contrasts:
    rows: list[Contrast]
    outcome: Outcome
    notes: list[str]


@dataclass
class _Match:
    """One quantity on both sides, of which it has a value or a fault on one at least."""

    old: Stored | None
    new: Stored | None
    rivals: tuple[Baseline, Baseline] | None = None
    """The same named baseline on each side."""
    evidence: Evidence | None = None
    """None if the sides cannot be compared."""


def contrast(connection: sa.Connection, of: Sides, threshold: float) -> Contrasts:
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
    judged, shift = verdicts.judge(evidence if of.paired else tempered(evidence), policy)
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
    return Contrasts(rows, verdicts.outcome(judged, strict=False, complete=complete), notes)


def _key(of: Quantity) -> tuple[str, ...]:
    """Quicker than `quantity_key`, for copies of one result."""
    return of.suite, of.name, repr(of.params), of.metric, of.unit


def _paired(connection: sa.Connection, of: Sides) -> list[_Match]:
    samples = results.samples_of(connection, [each.id for each in of.head.runs], BASE)
    matches = []
    for new in sides.latest(connection, of.head.runs)[0]:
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


def _stored(connection: sa.Connection, of: Sides, runs: Mapping[int, Run]) -> list[_Match]:
    olds, news = (
        {each.series if of.testbeds else each.result.quantity_key: each for each in side}
        for side in sides.latest(connection, of.base.runs, of.head.runs)
    )
    matches = []
    # Shards that share their commit's date share their history too.
    comparable: dict[datetime, list[tuple[_Match, Stored, Result]]] = {}
    for key in news | olds:
        old, new = olds.get(key), news.get(key)
        measured = old if old and old.result.value is not None else None
        match = _Match(old, new)
        if new is None or new.result.status is Status.SKIPPED:
            if measured is None:
                continue
            why = f"skipped: {new.result.message}" if new else None
            absent = replace(measured.result, status=Status.SKIPPED, value=None, baselines=())
            match.evidence = Evidence(result=absent, absent=Verdict.MISSING, message=why)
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
    connection: sa.Connection, last: Run, group: Sequence[tuple[_Match, Stored, Result]]
) -> None:
    """Give each match the gate's evidence, as if the base branch ended at the run `last`."""
    end = replace(last, commit=None, base=None, base_date=None)
    history = History(connection, end, last.branch)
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
    else:
        edited = match.old and match.old.result.source != of.source
        verdict, message = None, OTHER_SOURCE if edited else None
    return Contrast(
        suite=of.suite,
        name=of.name,
        params=of.params,
        metric=of.metric,
        unit=of.unit,
        direction=of.direction,
        exact=of.exact,
        verdict=verdict,
        warning=judged is not None and judged.warning,
        accepted=judged is not None and judged.accepted is not None,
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


def _reading(of: Stored | None, rival: Baseline | None, runs: Mapping[int, Run]) -> Reading | None:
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
