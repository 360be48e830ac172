"""Turn any reader's records into runs: normalise units, join samples and compute intervals."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from speedgate._benchmark import CANDIDATE
from speedgate.analysis.timing.spread import Spread, of_samples
from speedgate.importing.parsing.source import Source, limit
from speedgate.importing.records import (
    ASSUMED_DIRECTIONS,
    MAX_RESULTS,
    MAX_RUN_RESULTS,
    MAX_RUNS,
    Batch,
    NotANumber,
    Provenance,
    Record,
)
from speedgate.model import (
    DEFAULT_BRANCH,
    SECONDS,
    Baseline,
    Direction,
    Params,
    Refused,
    Result,
    Run,
    RunStatus,
    Samples,
    Status,
    is_commit_id,
    now,
)
from speedgate.model.names import normal_name, one_line
from speedgate.model.units import implied_direction, unit_of
from speedgate.runs import serialization
from speedgate.runs.schemas import Labels

UNKNOWN_TESTBED = "unknown"
MAX_NAME = 2000
LARGEST = 1e50
"""Leaves room for an interval within what the store accepts."""
NAMED = 5
"""How many benchmarks a note names."""
NO_SPREAD = Spread()
NO_BRANCH = ("", "head", "(detached head)", "(detached)", "(unknown)", "(no branch)")


@dataclass
class _Doubts:
    """What a file's notes will say. The dictionaries are sets that keep their order."""

    odd: list[str] = field(default_factory=list)
    namesakes: dict[str, None] = field(default_factory=dict)
    merged: dict[str, None] = field(default_factory=dict)
    guessed: dict[str, None] = field(default_factory=dict)

    def notes(self) -> list[str]:
        notes = [f"{each}, so it is left out" for each in self.odd[:NAMED]]
        if len(self.odd) > NAMED:
            notes.append(f"{len(self.odd) - NAMED:,} more values are left out")
        for names, note in (
            (
                self.namesakes,
                "different benchmarks share a name, so a parameter keeps them apart: {}",
            ),
            (self.merged, "rows that share a name are taken for samples of one benchmark: {}"),
            (
                self.guessed,
                "lower is taken to be better for {} in a new series; --direction says otherwise",
            ),
        ):
            if names:
                listed = ", ".join(name[:100] for name in list(names)[:NAMED])
                notes.append(note.format(listed + " and more" * (len(names) > NAMED)))
        return notes


@dataclass(frozen=True)
class Draft:
    """A run that CI or the checkout may still add a branch, a commit or a date to."""

    origin: Provenance
    results: tuple[Result, ...]
    stated: datetime | None
    """The date that the file or the options gave. It tells two runs of one commit apart."""
    read: datetime

    def joined(self, other: "Draft") -> "Draft | None":
        """Merge two drafts that have a suite in common and no result in common; otherwise None."""
        both = self.results + other.results
        shared = {each.suite for each in self.results} & {each.suite for each in other.results}
        distinct = len({(each.key, each.metric) for each in both}) == len(both)
        origin = replace(self.origin, cut_short=self.origin.cut_short or other.origin.cut_short)
        return replace(self, origin=origin, results=both) if shared and distinct else None

    def run(self) -> Run:
        origin = self.origin
        created = origin.measured or self.read
        return Run(
            tool=origin.tool,
            status=RunStatus.FAILED if origin.cut_short else RunStatus.FINISHED,
            message=origin.cut_short,
            suites=tuple(dict.fromkeys(result.suite for result in self.results)),
            testbed=origin.testbed or UNKNOWN_TESTBED,
            environment=origin.environment,
            branch=origin.branch or DEFAULT_BRANCH,
            commit=origin.commit,
            dirty=origin.dirty,
            date=origin.date or created,
            base=origin.base,
            base_date=origin.base_date,
            ancestry=origin.ancestry,
            created=created,
            started=origin.measured,
            finished=self.stated,
            total=len(self.results),
            done=len(self.results),
            results=self.results,
        )


def drafts(batches: Sequence[Batch], source: Source) -> list[Draft]:
    """One draft for each batch that has records, or one empty draft if none has."""
    filled = [batch for batch in batches if batch.records] or batches[:1]
    limit(len(filled), MAX_RUNS, "runs")
    labels, doubts = source.labels, _Doubts()
    groups = [_grouped(batch.records, labels.suite or batch.suite, doubts) for batch in filled]
    limit(sum(map(len, groups)), MAX_RESULTS, "results")
    found, read = [], now()
    for batch, quantities in zip(filled, groups, strict=True):
        origin = _labelled(batch.origin, labels)
        results = tuple(_result(records, batch, labels, doubts) for records in quantities)
        stated = labels.direction or any(record.direction for record in batch.records)
        if not stated and (doubts.guessed or not batch.timings):
            marked = origin.environment | {ASSUMED_DIRECTIONS: "assumed"}
            origin = replace(origin, environment=marked)
        found.append(Draft(origin, results, origin.measured or origin.date, read))
        if fault := next(serialization.faults(found[-1].run()), None):
            raise Refused(fault)
    if doubts.odd and all(each.status is Status.SKIPPED for one in found for each in one.results):
        raise Refused(doubts.odd[0])
    source.notes += doubts.notes()
    if cut := next(filter(None, (draft.origin.cut_short for draft in found)), None):
        source.notes.append(f"{cut}. The run counts as incomplete")
    return found


def _labelled(origin: Provenance, labels: Labels) -> Provenance:
    branch = one_line(origin.branch or "").strip().removeprefix("refs/heads/")
    commit = labels.commit or one_line(origin.commit or "").strip()
    return replace(
        origin,
        testbed=labels.testbed or one_line(origin.testbed or "") or None,
        branch=labels.branch or (None if branch.lower() in NO_BRANCH else branch),
        commit=commit.lower() if is_commit_id(commit.lower()) else commit or None,
        date=labels.date or origin.date,
        dated_by_user=labels.date is not None,
        base=labels.base,
    )


def _grouped(records: Sequence[Record], suite: str | None, doubts: _Doubts) -> list[list[Record]]:
    """The records of each case and metric."""
    cases: dict[tuple[str, ...], dict[Hashable, list[Record]]] = defaultdict(dict)
    for record in records:
        record.name, record.suite = normal_name(record.name), one_line(record.suite)
        params = repr(sorted(record.params.items())) if record.params else ""
        benchmarks = cases[suite or record.suite, record.name, params]
        benchmarks.setdefault((record.suite, record.benchmark), []).append(record)
        limit(len(cases), MAX_RUN_RESULTS, "results in one run")
    groups: list[list[Record]] = []
    for benchmarks in cases.values():
        if len(benchmarks) > 1:
            _keep_apart(benchmarks.values(), doubts)
        for own in benchmarks.values():
            metrics: dict[str, list[Record]] = defaultdict(list)
            for record in own:
                metrics[record.metric or unit_of(record.unit).metric].append(record)
            groups += metrics.values()
    limit(len(groups), MAX_RUN_RESULTS, "results in one run")
    return groups


def _keep_apart(benchmarks: Collection[list[Record]], doubts: _Doubts) -> None:
    """Give benchmarks of one name a parameter: their own suite, or their place among the namesakes.

    The first of a suite gets no number, so that its history goes on when a second one appears.
    """
    places: Counter[str] = Counter()
    several_suites = len({own[0].suite for own in benchmarks}) > 1
    for own in benchmarks:
        suite = own[0].suite
        places[suite] += 1
        extra: Params = {"from": suite} if several_suites else {}
        if places[suite] > 1:
            extra["duplicate"] = places[suite]
        doubts.namesakes[own[0].name] = None
        for record in own:
            record.params = record.params | extra


def _fault(record: Record, why: str) -> Refused:
    return Refused(f"{record.where}: {record.name[:100]} {why}")


def _result(records: Sequence[Record], batch: Batch, labels: Labels, doubts: _Doubts) -> Result:
    timed = [each for each in records if each.status is Status.OK and _keep_sound(each, doubts)]
    first = (timed or records)[0]
    unit = unit_of(first.unit)
    metric, suite = one_line(first.metric or unit.metric), one_line(batch.suite or first.suite)
    if not first.name:
        raise Refused(f"{first.where}: a benchmark has no name")
    if max(map(len, (first.name, suite, metric, unit.name))) > MAX_NAME:
        raise _fault(first, f"has a name, suite, metric or unit of over {MAX_NAME:,} characters")
    option = None if batch.timings and unit.is_time else labels.direction
    direction = _stated_direction(records) or option or implied_direction(metric, unit)
    if direction is None and timed:
        doubts.guessed[metric] = None
    result = functools.partial(
        Result,
        suite=labels.suite or suite,
        name=first.name,
        params=first.params,
        metric=metric,
        unit=unit.name,
        direction=direction or Direction.LOWER,
        source=first.source,
    )
    variants: dict[str, list[Record]] = defaultdict(list)
    for record in timed:
        if unit_of(record.unit).name != unit.name:
            raise _fault(record, f"is in {record.unit!r}, but in {first.unit!r} at {first.where}")
        variants[record.baseline or CANDIDATE].append(record)
    own = [each for each in records if not each.baseline]
    if not own:
        raise _fault(first, "has only baselines: add a row whose baseline is empty")
    if broken := next((each for each in own if each.status.broken), None):
        return result(status=broken.status, message=broken.message or str(broken.status))
    if CANDIDATE not in variants:
        return result(status=Status.SKIPPED, message=own[0].message or "it has no value")
    if len(variants[CANDIDATE]) > 1 and first.benchmark is None:
        doubts.merged[first.name] = None
    figures = {name: _figures(variants[name]) for name in variants}
    value, spread, _ = candidate = figures[CANDIDATE]
    low, high = spread.around(value)
    higher = direction is Direction.HIGHER
    baselines = [
        _baseline(variants[name], figures[name], candidate, higher)
        for name in figures
        if name != CANDIDATE and value > 0 and figures[name][0] > 0
    ]
    counters = {key: each for key, each in first.counters.items() if abs(each) < LARGEST}
    for key in sorted(first.counters.keys() - counters.keys()):
        why = f"has the value {first.counters[key]:g} for its counter {key[:100]}"
        doubts.odd.append(str(_fault(first, why)))
    return result(
        status=Status.OK,
        value=value,
        low=low,
        high=high,
        rsd=spread.rsd,
        exact=first.exact and not (spread.rsd or spread.margin),
        counters=counters,
        baselines=tuple(sorted(baselines, key=lambda each: each.value, reverse=higher)),
        samples={name: samples for name, (*_, samples) in figures.items() if samples},
    )


def _keep_sound(record: Record, doubts: _Doubts) -> bool:
    """Take the odd values out of a record, and return whether it has any left."""
    unit = unit_of(record.unit)
    most = LARGEST * unit.over / unit.times
    least = 0.0 if unit.name == SECONDS else -most
    given = record.samples if any(record.samples) else ((record.value,),)
    odd = [
        each for turns in given for each in turns if each is not None and not least <= each < most
    ]
    if odd:
        why, shown = "that is no finite number", f"{odd[0]:g}"
        if isinstance(odd[0], NotANumber):
            why, shown = "that is not a number", odd[0].text
        elif math.isfinite(odd[0]):
            why = "a time cannot be negative" if -most < odd[0] < 0 else "that is out of range"
        what = record.metric or record.unit or "value"
        record.message = f"has the value {shown} ({what[:100]}): {why}"
        doubts.odd.append(str(_fault(record, record.message)))
        record.message, record.value = f"it {record.message}", None
        record.samples = tuple(
            tuple(each for each in turns if least <= each < most) for turns in record.samples
        )
    return record.value is not None or any(record.samples)


def _stated_direction(records: Sequence[Record]) -> Direction | None:
    stated = [each for each in records if each.direction]
    for record in stated:
        if record.direction is not stated[0].direction:
            raise _fault(record, f"has another direction at {stated[0].where}")
    return stated[0].direction if stated else None


Figures = tuple[float, Spread, Samples]


def _figures(records: Sequence[Record]) -> Figures:
    """The value, its spread, and the samples if there are several, in the normal unit."""
    processes: list[tuple[float, ...]] = []
    lone: list[float] = []
    for record in records:
        if any(record.samples):
            processes += _converted(record, record.samples)
        elif record.value is not None:
            lone += _converted(record, ((record.value,),))[0]
    samples = (*processes, tuple(lone)) if lone else tuple(processes)
    if len(lone) == 1 and not processes and records[0].spread is None:
        return lone[0], NO_SPREAD, ()
    value, spread = of_samples(samples)
    if sum(map(len, samples)) > 1:
        return value, spread, samples
    margin, rsd = (stated.margin, stated.rsd) if (stated := records[0].spread) else (None, None)
    if margin is not None:
        margin = abs(unit_of(records[0].unit).convert(margin))
    usable = (each if each is not None and 0 <= each < LARGEST else None for each in (margin, rsd))
    return value, Spread(*usable), ()


def _converted(record: Record, samples: Samples) -> Samples:
    unit = unit_of(record.unit)
    if unit.times == unit.over:
        return tuple(filter(None, samples))
    return tuple(tuple(map(unit.convert, turns)) for turns in samples if turns)


def _baseline(records: Sequence[Record], own: Figures, of: Figures, higher: bool) -> Baseline:
    if stated := tuple(each.speedup for each in records if each.speedup):
        speedup, spread = of_samples((stated,))
    else:
        speedup = of[0] / own[0] if higher else own[0] / of[0]
        shares = ((spread.margin or 0) / value for value, spread, _ in (own, of))
        spread = Spread(speedup * math.hypot(*shares))
    low, high = spread.around(speedup)
    return Baseline(
        name=records[0].baseline or "",
        value=own[0],
        speedup=speedup,
        low=low or speedup,
        high=high or speedup,
        rsd=own[1].rsd,
    )
