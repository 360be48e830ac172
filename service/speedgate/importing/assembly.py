"""Turn any reader's records into runs: normalise units, join samples and compute intervals."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from speedgate._benchmark import CANDIDATE
from speedgate.analysis.timing.spread import Spread, of_samples
from speedgate.importing.parsing.source import Source, limit
from speedgate.importing.records import (
    MAX_RESULTS,
    MAX_RUN_RESULTS,
    MAX_RUNS,
    Batch,
    Provenance,
    Record,
)
from speedgate.model import (
    DEFAULT_BRANCH,
    SECONDS,
    Baseline,
    Direction,
    Refused,
    Result,
    Run,
    RunStatus,
    Samples,
    Status,
    is_commit_id,
    now,
)
from speedgate.model.units import Unit, implied_direction, unit_of
from speedgate.runs import serialization
from speedgate.runs.schemas import Labels

UNKNOWN_TESTBED = "unknown"
MAX_NAME = 2000
LARGEST = 1e50
"""Leaves room for an interval within what the store accepts."""
NO_SPREAD = Spread()
NO_BRANCH = ("", "head", "(detached head)", "(detached)", "(unknown)", "(no branch)")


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
        return replace(self, results=both) if shared and distinct else None

    def run(self) -> Run:
        origin = self.origin
        created = origin.measured or self.read
        return Run(
            tool=origin.tool,
            status=RunStatus.FINISHED,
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
    groups = [_grouped(batch.records, source.labels.suite) for batch in filled]
    limit(sum(map(len, groups)), MAX_RESULTS, "results")
    found, read = [], now()
    guessed: dict[str, None] = {}
    for batch, quantities in zip(filled, groups, strict=True):
        origin = _labelled(batch.origin, source.labels)
        results = tuple(_result(records, source.labels, guessed) for records in quantities)
        found.append(Draft(origin, results, origin.measured or origin.date, read))
        if fault := next(serialization.faults(found[-1].run()), None):
            raise Refused(fault)
    if guessed:
        source.notes.append(
            f"lower is taken to be better for {', '.join(list(guessed)[:5])}"
            f"{' and more' * (len(guessed) > 5)}; --direction says otherwise"
        )
    return found


def _labelled(origin: Provenance, labels: Labels) -> Provenance:
    branch = (origin.branch or "").strip().removeprefix("refs/heads/")
    commit = labels.commit or (origin.commit or "").strip()
    return replace(
        origin,
        testbed=labels.testbed or origin.testbed,
        branch=labels.branch or (None if branch.lower() in NO_BRANCH else branch),
        commit=commit.lower() if is_commit_id(commit.lower()) else commit or None,
        date=labels.date or origin.date,
        dated_by_user=labels.date is not None,
        base=labels.base,
    )


def _grouped(records: Sequence[Record], suite: str | None) -> list[list[Record]]:
    groups: dict[tuple[str, ...], list[Record]] = {}
    for record in records:
        # Text copied from a web page has no-break spaces.
        record.name = record.name.replace("\u00a0", " ").strip()
        metric = record.metric or unit_of(record.unit).metric
        params = repr(sorted(record.params.items())) if record.params else ""
        group = groups.setdefault((suite or record.suite, record.name, params, metric), [])
        if group and group[0].suite != record.suite:
            raise _fault(record, f"is in {group[0].suite} too, so --suite cannot name both")
        group.append(record)
        limit(len(groups), MAX_RUN_RESULTS, "results in one run")
    return list(groups.values())


def _fault(record: Record, why: str) -> Refused:
    return Refused(f"{record.where}: {record.name[:100]} {why}")


def _result(records: Sequence[Record], labels: Labels, guessed: dict[str, None]) -> Result:
    timed = [each for each in records if each.status is Status.OK and _has_value(each)]
    first = (timed or records)[0]
    unit = unit_of(first.unit)
    metric = first.metric or unit.metric
    if not first.name:
        raise Refused(f"{first.where}: a benchmark has no name")
    if max(map(len, (first.name, first.suite, metric, unit.name))) > MAX_NAME:
        raise _fault(first, f"has a name, suite, metric or unit of over {MAX_NAME:,} characters")
    direction = _direction(records, metric, unit, labels.direction)
    if direction is None:
        guessed[metric] = None
    result = functools.partial(
        Result,
        suite=labels.suite or first.suite,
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
    figures = {name: _figures(variants[name]) for name in variants}
    value, spread, _ = candidate = figures[CANDIDATE]
    low, high = spread.around(value)
    higher = direction is Direction.HIGHER
    baselines = [
        _baseline(variants[name], figures[name], candidate, higher)
        for name in figures
        if name != CANDIDATE and value > 0 and figures[name][0] > 0
    ]
    return result(
        status=Status.OK,
        value=value,
        low=low,
        high=high,
        rsd=spread.rsd,
        exact=first.exact and not (spread.rsd or spread.margin),
        counters={key: each for key, each in first.counters.items() if abs(each) < LARGEST},
        baselines=tuple(sorted(baselines, key=lambda each: each.value, reverse=higher)),
        samples={name: samples for name, (*_, samples) in figures.items() if samples},
    )


def _has_value(record: Record) -> bool:
    return any(record.samples) if record.value is None else not math.isnan(record.value)


def _direction(
    records: Sequence[Record], metric: str, unit: Unit, option: Direction | None
) -> Direction | None:
    stated = [each for each in records if each.direction]
    for record in stated:
        if record.direction is not stated[0].direction:
            raise _fault(record, f"has another direction at {stated[0].where}")
    if stated:
        return stated[0].direction
    return option if option and not unit.is_time else implied_direction(metric, unit)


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
    least = 0.0 if unit.name == SECONDS else -LARGEST
    for value in itertools.chain.from_iterable(samples):
        if not least <= value * unit.times / unit.over < LARGEST:
            why = "a time cannot be negative" if -LARGEST < value < 0 else "that is out of range"
            raise _fault(record, f"has the value {value:g}: {why}")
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
