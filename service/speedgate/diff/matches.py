"""Pair up two sides' results, and have the gate judge each pair."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from speedgate.analysis.timing import estimates
from speedgate.analysis.verdicts import judging
from speedgate.analysis.verdicts.evidence import Evidence, missing
from speedgate.analysis.verdicts.history import HistoryEvidence, from_history
from speedgate.analysis.verdicts.past import PastResults
from speedgate.analysis.verdicts.two_runs import ending_with
from speedgate.db import Connection, project_of
from speedgate.diff import queries
from speedgate.diff.queries import SideResult
from speedgate.diff.sides import Sides
from speedgate.gate.evidence import gather, with_acceptances
from speedgate.gate.notes import doubts
from speedgate.gate.queries.history import BranchHistory
from speedgate.gate.service import report_on
from speedgate.model import BASE, Baseline, Policy, Quantity, Result, Row, Run, Status
from speedgate.runs.queries import results, series


@dataclass
class Match:
    """One case and metric on both sides. At least one side has a value or an error."""

    old: SideResult | None
    new: SideResult | None
    rivals: tuple[Baseline, Baseline] | None = None
    """The same named baseline on each side."""
    evidence: Evidence | None = None
    row: Row | None = None
    """None if the sides cannot be compared."""


Comparable = tuple[Match, SideResult, Result]
"""A match, its base, and its head with only the baseline that both sides have."""


@dataclass
class Matches:
    found: list[Match] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def as_the_gate(connection: Connection, head: Sequence[Run], policy: Policy) -> Matches:
    """Gate each of head's runs. A series that several have takes its row from the newest."""
    newest = {_key(each.result): each for each in queries.latest(connection, head)[0]}
    matches: dict[object, Match] = {}
    notes: list[str] = []
    shown = {each.run for each in newest.values()}
    for run in [each for each in head if each.id in shown] or head[:1]:
        run = replace(run, results=results.of_run(connection, run.id))
        gathered = gather(connection, run, policy)
        report = report_on(run, gathered, policy, project_of(connection))
        notes += report.notes
        evidence_of = {_key(each.result): each for each in gathered.evidence}
        for row in report.rows:
            new = newest.get(key := _key(row))
            if new is None or new.run == run.id:
                matches.setdefault(key, Match(None, new, evidence=evidence_of[key], row=row))
    found = list(matches.values())
    (_add_paired_bases if head[0].paired else _add_stored_bases)(connection, head, found)
    return Matches(found, notes)


def _add_paired_bases(connection: Connection, head: Sequence[Run], found: Sequence[Match]) -> None:
    samples = results.samples_of(connection, [each.id for each in head], BASE)
    for match in found:
        new, base = match.new, match.evidence.base if match.evidence else None
        if new is None or new.result.value is None or base is None:
            continue
        turns = samples.get((new.run, new.series))
        old = replace(new.result, value=base, rsd=estimates.rsd(turns) if turns else None)
        match.old = new._replace(result=old)
        if base and (rival := new.result.headline):
            match.rivals = replace(rival, speedup=rival.speedup * new.result.value / base), rival


def _add_stored_bases(connection: Connection, head: Sequence[Run], found: Sequence[Match]) -> None:
    """A row's base is its latest earlier result, with the level that the gate compared with."""
    known = [(each, each.evidence) for each in found if each.evidence and each.evidence.base_run]
    owners = series.ids(connection, [evidence.result for _, evidence in known], head[0].testbed)
    places = {
        owner: evidence.base_run or 0
        for owner, (_, evidence) in zip(owners, known, strict=True)
        if owner
    }
    olds = queries.in_runs(connection, places)
    for owner, (match, evidence) in zip(owners, known, strict=True):
        match.old = old = olds[owner or 0]
        if evidence.own and match.new:
            match.old = old._replace(result=replace(old.result, value=evidence.base))
            match.rivals = _rivals(old.result, match.new.result)
        elif match.new and match.new.result.status is Status.OK:
            match.row = None  # Its source has changed.


def of_chosen_runs(connection: Connection, of: Sides, policy: Policy) -> Matches:
    """Judge head against exactly these runs. The runs before them only tell how noisy a row is."""
    runs = {each.id: each for each in (*of.base.runs, *of.head.runs)}
    olds, news = (
        {each.series if of.testbeds else each.result.quantity_key: each for each in side}
        for side in queries.latest(connection, of.base.runs, of.head.runs)
    )
    matches = []
    # Runs with the same date have the same history, so it is read once for each date.
    comparable: dict[datetime, list[Comparable]] = {}
    for key in news | olds:
        old, new = olds.get(key), news.get(key)
        measured = old if old and old.result.value is not None else None
        match = Match(old, new)
        if new is None or new.result.status is Status.SKIPPED:
            if measured is None:
                continue
            why = f"skipped: {new.result.message}" if new else None
            match.evidence = missing(measured.result, None, measured.run, why)
        elif measured is None or new.result.status.broken:
            why = f"it has no value in the base: {old.result.status}" if old else None
            broken = old is not None and old.result.status.broken
            match.evidence = Evidence(result=new.result, message=why, broken_before=broken)
        else:
            match.rivals = _rivals(measured.result, new.result)
            if of.testbeds and measured.result.source == new.result.source:
                head = new.result
                if head.headline and not (match.rivals and match.rivals[1] is head.headline):
                    head = replace(head, baselines=match.rivals[1:] if match.rivals else ())
                comparable.setdefault(runs[measured.run].date, []).append((match, measured, head))
        matches.append(match)
    history = _weigh(connection, runs, list(comparable.values()), policy)

    by_run: dict[int, list[Evidence]] = {}
    for match in matches:
        if match.evidence:
            by_run.setdefault((match.new.run if match.new else 0), []).append(match.evidence)
    evidence = by_run.pop(0, [])
    for run_id, own in by_run.items():
        evidence += with_acceptances(connection, runs[run_id], own, policy)
    rows = {_key(row): row for row in judging.judge(evidence, policy)}
    for match in matches:
        match.row = rows[_key(match.evidence.result)] if match.evidence else None
    return Matches(matches, doubts(evidence, list(rows.values()), history, policy))


def _weigh(
    connection: Connection,
    runs: Mapping[int, Run],
    groups: Sequence[Sequence[Comparable]],
    policy: Policy,
) -> HistoryEvidence:
    """Give each match its evidence."""
    if not groups:
        return HistoryEvidence()
    every = [each for group in groups for each in group]
    past = PastResults.stacked([_history(connection, runs, group) for group in groups])
    history = from_history([[head] for *_, head in every], past, policy)
    for (match, *_), found in zip(every, history.evidence, strict=True):
        match.evidence = found
    return history


def _history(
    connection: Connection, runs: Mapping[int, Run], group: Sequence[Comparable]
) -> PastResults:
    """Each match's history, as if the base's branch ended at the base."""
    last = runs[max(old.run for _, old, _ in group)]
    history = BranchHistory(
        connection, replace(last, commit=None, base=None, base_date=None), last.branch
    )
    heads, owners = [head for *_, head in group], [old.series for _, old, _ in group]
    bases = [(old.run, old.result, match.rivals and match.rivals[0]) for match, old, _ in group]
    return ending_with(history.windows(heads, owners).past, bases)


def _rivals(old: Result, new: Result) -> tuple[Baseline, Baseline] | None:
    theirs = {each.name: each for each in old.baselines}
    return next(((theirs[each.name], each) for each in new.baselines if each.name in theirs), None)


def _key(of: Quantity) -> tuple[str, ...]:
    """A cheaper `quantity_key`, valid among copies of one result."""
    return of.suite, of.name, repr(of.params), of.metric, of.unit
