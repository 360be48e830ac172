"""github-action-benchmark's history: JSON behind an assignment, which is never evaluated."""

import contextlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from speedgate.analysis.timing.spread import Spread
from speedgate.importing.parsing.dates import moment
from speedgate.importing.parsing.go_output import pairs
from speedgate.importing.parsing.names import split_name, split_test
from speedgate.importing.parsing.numbers import Numbers
from speedgate.importing.parsing.ranges import spread_of
from speedgate.importing.parsing.source import Source, parse_json, shaped
from speedgate.importing.readers import go, google_benchmark, jmh
from speedgate.importing.records import Batch, Figure, Number, Provenance, Record
from speedgate.model import Direction, Refused

TOOL = "github-action-benchmark"
ASSIGNMENT = re.compile(r"\s*window\.BENCHMARK_DATA\s*=")
DIRECTIONS = {"customBiggerIsBetter": Direction.HIGHER, "customSmallerIsBetter": Direction.LOWER}
GO_NAME = re.compile(r"(\S+)(?: \((\S+)\))?(?: - \S+)?")
"""The benchmark; its package, if the output had several; and the unit, if the line had several."""
JMH_NAME = re.compile(r"(\S+) \( (\{.*\}) \)", re.S)


@dataclass
class ActionBenchmark:
    name: str
    value: str | Figure | None = None
    unit: str = ""
    range: Any = None
    extra: Any = None


@dataclass
class ActionCommit:
    id: str | None = None
    timestamp: str | Number | None = None


@dataclass
class ActionEntry:
    benches: list[ActionBenchmark]
    commit: ActionCommit = field(default_factory=ActionCommit)
    date: Number | str | None = None
    tool: str = ""


@dataclass
class ActionData:
    entries: dict[str, list[ActionEntry]]


def read(source: Source) -> list[Batch] | None:
    if assignment := ASSIGNMENT.match(source.text):
        # Replace the prefix with spaces, so that an error's line and column stay right.
        blank = re.sub(r"\S", " ", assignment[0])
        document = parse_json(blank + source.text[assignment.end() :].rstrip("; \t\n"))
    elif source.has("entries") and isinstance(source.json["entries"], dict):
        document = source.json
    else:
        return None
    entries = [
        (f"entries.{suite[:100]}.{index}", suite, entry)
        for suite, history in shaped(ActionData, document).entries.items()
        for index, entry in enumerate(history)
    ]
    texts = (
        (where, bench.value.strip())
        for where, _, entry in entries
        for bench in entry.benches
        if isinstance(bench.value, str)
    )
    numbers = Numbers(source, texts, ",")
    batches = [
        Batch(
            Provenance(
                tool=TOOL,
                commit=entry.commit.id,
                date=moment(entry.commit.timestamp),
                measured=moment(entry.date),
            ),
            list(_records(where, suite, entry, numbers)),
            suite=suite,
        )
        for where, suite, entry in entries
    ]
    batches.sort(key=lambda batch: when.timestamp() if (when := batch.origin.measured) else 0)
    return batches or [Batch(Provenance(tool=TOOL), [])]


def _records(where: str, suite: str, entry: ActionEntry, numbers: Numbers) -> Iterator[Record]:
    """Use the names and units of the tool's own files, so that those can continue these series."""
    records = []
    for place, bench in enumerate(entry.benches):
        value = bench.value
        if isinstance(value, str):
            value = numbers.read(where, value.strip())
        # Catch2's deviation has a unit of its own, which the action drops.
        spread = None if entry.tool == "catch2" else spread_of(bench.range, value or 0, bench.unit)
        record = Record(where=where, suite=suite, name=bench.name, unit=bench.unit, value=value)
        record.benchmark, record.spread = place, spread
        record.direction = DIRECTIONS.get(entry.tool)
        records.append(record)
    if entry.tool == "go":
        yield from _as_go(records, entry.benches)
    elif entry.tool == "googlecpp":
        yield from _as_google(records)
    elif entry.tool == "pytest":
        yield from map(_as_pytest, records)
    elif entry.tool == "jmh":
        yield from _as_jmh(records, entry.benches)
    else:
        yield from records


def _as_go(records: list[Record], benches: list[ActionBenchmark]) -> list[Record]:
    """A line with several units is one entry. Newer files add an entry for each unit."""
    names = {record.name for record in records}
    found: list[tuple[Record, str, int | None]] = []
    for record, bench in zip(records, benches, strict=True):
        parts = GO_NAME.fullmatch(record.name)
        unit, *rest = record.unit.split() or [""]
        if rest and f"{record.name} - {unit}" in names:
            continue
        name, params = split_name(parts[1] if parts else record.name, "=")
        suite = (parts and parts[2]) or record.suite
        case = replace(record, suite=suite, name=name, params=params)
        procs = re.search(r"\b(\d{1,6}) procs", str(bench.extra))
        found += [
            (go.measurement(case, *pair), f"{suite} {name} {params}", procs and int(procs[1]))
            for pair in [(record.value, unit), *pairs(rest)]
        ]
    _keep_go_benchmarks_apart(found)
    return [record for record, *_ in found]


def _keep_go_benchmarks_apart(found: list[tuple[Record, str, int | None]]) -> None:
    """Each record comes with its case, and the GOMAXPROCS that the action took off its name."""
    every_procs: dict[str, set[int | None]] = defaultdict(set)
    by_metric: dict[object, list[tuple[Record, str, int | None]]] = defaultdict(list)
    for record, case, procs in found:
        every_procs[case].add(procs)
        by_metric[record.metric, record.unit].append((record, case, procs))
    for own in by_metric.values():
        numbers = go.namesake_numbers([(case, procs) for _, case, procs in own])
        for (record, case, procs), number in zip(own, numbers, strict=True):
            # Without go test's header, repeats are only probably samples, so they get the note.
            record.benchmark = number if number > 1 else None
            if procs and len(every_procs[case]) > 1:
                record.params = record.params | {"procs": procs}


def _as_google(records: list[Record]) -> list[Record]:
    lines = [
        google_benchmark.GoogleLine(
            each.where,
            google_benchmark.GoogleRow(name=each.name, time_unit=each.unit.partition("/")[0]),
            # The action copies the zero time of a benchmark that failed, and drops the error.
            {"real_time": each.value or None},
        )
        for each in records
    ]
    return google_benchmark.records(lines)


def _as_pytest(record: Record) -> Record:
    """The action stores 1 / mean, where pytest-benchmark's file has times."""
    suite, name, params = split_test(record.name, record.suite, {})
    record = replace(record, suite=suite, name=name, params=params)
    if record.unit != "iter/sec":
        return record
    mean = 1 / record.value if record.value else None
    rsd = record.spread.rsd if record.spread else None
    spread = Spread(rsd * mean, rsd) if rsd and mean else None
    return replace(record, unit="s", value=mean, spread=spread)


def _as_jmh(records: list[Record], benches: list[ActionBenchmark]) -> Iterator[Record]:
    seen: Counter[tuple[str, str]] = Counter()
    for record, bench in zip(records, benches, strict=True):
        name, given = record.name, {}
        if parts := JMH_NAME.fullmatch(name):
            with contextlib.suppress(Refused):
                given, name = parse_json(parts[2]), parts[1]
        threads = re.search(r"threads: (\d{1,6})", str(bench.extra))
        params = jmh.parameters(given, int(threads[1]) if threads else 1)
        # A time and a throughput are one case. Two times are of two modes, which the action drops.
        seen[key := (f"{name}{params}", record.unit)] += 1
        yield replace(record, name=name, params=params, benchmark=seen[key])
