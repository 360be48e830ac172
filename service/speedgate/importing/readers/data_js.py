"""github-action-benchmark's history: JSON behind an assignment, which is never evaluated."""

import re
from dataclasses import dataclass, field
from typing import Any

from speedgate.importing.parsing.dates import moment
from speedgate.importing.parsing.names import split_name
from speedgate.importing.parsing.numbers import Numbers
from speedgate.importing.parsing.ranges import spread_of
from speedgate.importing.parsing.source import Source, parse_json, shaped
from speedgate.importing.records import Batch, Number, Provenance, Record
from speedgate.model import Direction
from speedgate.model.units import unit_of

TOOL = "github-action-benchmark"
ASSIGNMENT = re.compile(r"\s*window\.BENCHMARK_DATA\s*=")
DIRECTIONS = {"customBiggerIsBetter": Direction.HIGHER, "customSmallerIsBetter": Direction.LOWER}


@dataclass
class ActionBenchmark:
    name: str
    value: Number | str | None
    unit: str = ""
    range: Any = None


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
            [_record(where, suite, entry.tool, bench, numbers) for bench in entry.benches],
        )
        for where, suite, entry in entries
    ]
    batches.sort(key=lambda batch: when.timestamp() if (when := batch.origin.measured) else 0)
    return batches or [Batch(Provenance(tool=TOOL), [])]


def _record(where: str, suite: str, tool: str, bench: ActionBenchmark, numbers: Numbers) -> Record:
    value = bench.value
    if isinstance(value, str):
        value = numbers.read(where, value.strip())
    # Use the same names as the tool's own files, so that those can continue these series.
    if tool == "googlecpp":
        name, params = split_name(bench.name, ":", numbered=True)
    else:
        name, params = split_name(bench.name, "=") if tool == "go" else (bench.name, {})
    # After the unit of a Go benchmark comes the rest of its line.
    unit = bench.unit.partition("\t")[0]
    normal = unit_of(unit)
    return Record(
        where=where,
        suite=suite,
        name=name,
        params=params,
        unit=unit,
        # The action copies the zero time of a Google benchmark that failed, and drops the error.
        value=None if tool == "googlecpp" and not value else value,
        # Catch2's deviation has a unit of its own, which the action drops.
        spread=None if tool == "catch2" else spread_of(bench.range, value or 0, unit),
        direction=None if normal.is_time or normal.is_rate else DIRECTIONS.get(tool),
    )
