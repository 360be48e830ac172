"""Google Benchmark's JSON and CSV."""

import functools
import math
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from speedgate.analysis.timing.spread import of_one_process
from speedgate.child.naming import plain
from speedgate.importing.parsing.dates import moment
from speedgate.importing.parsing.grid import find_grid
from speedgate.importing.parsing.names import facts, split_name, testbed
from speedgate.importing.parsing.numbers import Numbers, is_number
from speedgate.importing.parsing.source import Source, shaped
from speedgate.importing.records import Batch, Number, Provenance, Record
from speedgate.model import TIME, Direction, Refused, Status
from speedgate.model.units import implied_direction, split_unit, unit_of

TOOL = "google-benchmark"
BOOKKEEPING = {
    *("family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads"),
    *("name", "iterations", "time_unit", "label", "error_occurred", "error_message"),
}
METRICS = {
    "bytes_per_second": ("bandwidth", "bytes/s"),
    "items_per_second": ("throughput", "items/s"),
    "allocs_per_iter": ("allocations", "allocs/op"),
    "max_bytes_used": ("memory", "bytes"),
}
VOLATILE = ("date", "executable", "mhz_per_cpu", "json_schema_version", "num_cpus")


@dataclass
class GoogleRow:
    name: str
    run_name: str | None = None
    run_type: str | None = None
    aggregate_name: str | None = None
    iterations: Number | None = None
    real_time: Number | None = None
    time_unit: str = "ns"
    error_occurred: bool = False
    error_message: str | None = None
    skipped: bool = False
    skip_message: str | None = None


@dataclass
class GoogleReport:
    benchmarks: list[GoogleRow]
    context: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class GoogleLine:
    where: str
    row: GoogleRow
    figures: dict[str, float]
    """The times and the counters."""


def read_json(source: Source) -> list[Batch] | None:
    if not (source.has("context", "benchmarks") or source.first_has("benchmarks", "real_time")):
        return None
    report = shaped(GoogleReport, source.json)
    lines = [
        GoogleLine(f"benchmarks.{index}", row, _figures(raw))
        for index, (row, raw) in enumerate(
            zip(report.benchmarks, source.json["benchmarks"], strict=True)
        )
    ]
    return [Batch(_origin(report.context), _records(lines))]


def _figures(raw: dict[str, Any]) -> dict[str, float]:
    return {
        key: float(value)
        for key, value in raw.items()
        if key not in BOOKKEEPING
        and (type(value) is float or (type(value) is int and plain(value)))
    }


def read_csv(source: Source) -> list[Batch] | None:
    grid = find_grid(source, lambda keys: {"name", "real_time", "cpu_time"} <= set(keys))
    if grid is None:
        return None
    times = ["real_time", "cpu_time"]
    others = [key for key in grid.columns if key not in {*BOOKKEEPING, *times}]
    numbers = Numbers.of(source, grid, times + others)
    lines = []
    for each in grid.rows:
        where, error = each.where, each["error_occurred"].casefold()
        if "time_unit" in grid.columns and each["real_time"] and "time_unit" not in each.cells:
            raise Refused(f"{where}: it has no time_unit: is it cut short?")
        figures = {key: numbers.read(where, each[key]) for key in times} | {
            key if key in METRICS else grid.columns[key]: numbers.read(where, each[key])
            for key in others
            if is_number(each[key])
        }
        row = GoogleRow(
            name=each["name"],
            iterations=float(count) if (count := each["iterations"]).isdecimal() else None,
            real_time=figures["real_time"] if each["real_time"] else None,
            time_unit=each["time_unit"] or "ns",
            error_occurred=error not in ("", "false", "falsch", "faux", "0"),
            error_message=each["error_message"],
            skipped=bool(error),
            skip_message=each["error_message"],
        )
        lines.append(GoogleLine(where, row, figures))
    cpus = re.search(r"Run on \((\d+) X ", grid.preamble)
    dates = (moment(line.strip('",;\t ')) for line in grid.preamble.split("\n") if ":" in line)
    origin = _origin({"num_cpus": cpus and cpus[1]})
    return [Batch(replace(origin, measured=next(filter(None, dates), None)), _records(lines))]


def _origin(context: dict[str, Any]) -> Provenance:
    def custom(*keys: str) -> str | None:
        """What --benchmark_context added."""
        return next((str(context[key]) for key in keys if context.get(key)), None)

    # The clock rate is the current one, which differs from run to run.
    threads = context.get("num_cpus")
    kept = {key: value for key, value in context.items() if key not in VOLATILE}
    return Provenance(
        tool=TOOL,
        testbed=testbed(custom("cpu_model", "cpu_brand", "cpu"), threads, custom("os")),
        environment=facts(
            {"threads": threads}
            | {key: kept[key] for key in kept if not re.search("commit|sha|branch|revision", key)}
        ),
        branch=custom("branch", "git_branch"),
        commit=custom("commit", "commit_hash", "git_commit", "git_sha", "git_hash", "revision"),
        measured=moment(custom("date")),
    )


def _records(lines: Sequence[GoogleLine]) -> list[Record]:
    repetitions: dict[str, list[GoogleLine]] = {}
    aggregates: dict[str, dict[str, GoogleLine]] = defaultdict(dict)
    summarised = {
        line.row.name.removesuffix("_stddev") for line in lines if line.row.name.endswith("_stddev")
    }
    for line in lines:
        name, aggregate = _aggregate(line.row, summarised)
        if aggregate is None:
            repetitions.setdefault(name, []).append(line)
        elif aggregate not in ("BigO", "RMS"):
            repetitions.setdefault(name, [])
            aggregates[name][aggregate] = line
    return [
        record
        for name, own in repetitions.items()
        for record in _benchmark(name, own, aggregates[name])
    ]


def _aggregate(row: GoogleRow, summarised: set[str]) -> tuple[str, str | None]:
    """The benchmark's name, and which statistic the row is, if any."""
    if row.run_type == "aggregate" and row.run_name and row.aggregate_name:
        return row.run_name, row.aggregate_name
    name, _, suffix = row.name.rpartition("_")
    # Without a run_type, go by the name. Beware that a real benchmark may be called BM_mean.
    if row.run_type != "iteration" and (name in summarised or suffix in ("BigO", "RMS")):
        return name, suffix
    return row.name, None


def _benchmark(
    name: str, lines: list[GoogleLine], aggregates: dict[str, GoogleLine]
) -> Iterator[Record]:
    centre = aggregates.get("median") or aggregates.get("mean")
    deviations = None if lines else aggregates.get("stddev")
    lines = lines or ([centre] if centre else [])
    short, params = split_name(name, ":", numbered=True)
    counters: dict[str, list[float]] = defaultdict(list)
    records = []
    for line in lines:
        row = line.row
        case = functools.partial(Record, where=line.where, suite=TOOL, name=short, params=params)
        if row.error_occurred:
            yield case(status=Status.FAILED, message=row.error_message)
            return
        if row.skipped:
            records.append(case(status=Status.SKIPPED, message=row.skip_message))
            continue
        if row.real_time is None or not unit_of(row.time_unit).is_time:
            raise Refused(f"{line.where}: {name[:100]} has no real_time in a unit of time")
        for key, value in line.figures.items():
            quantity = _quantity(key, row.time_unit)
            if quantity is None or (
                math.isinf(value) and key != "real_time"
            ):  # A rate over a time of zero.
                counters[key].append(value)
                continue
            record = case(metric=quantity[0], unit=quantity[1], value=value)
            if deviations and value and (deviation := deviations.figures.get(key)) is not None:
                count = deviations.row.iterations or 0
                count = int(count) if 2 <= count < 1e6 else 2
                record.spread = of_one_process(deviation, count, deviation / abs(value))
            records.append(record)
    records.sort(key=lambda record: record.metric != TIME)
    if records:
        records[0].counters = {key: statistics.median(each) for key, each in counters.items()}
    yield from records


def _quantity(key: str, time_unit: str) -> tuple[str, str] | None:
    """The metric and its unit. None for a counter whose better direction is unknown."""
    if key in ("real_time", "cpu_time"):
        return TIME if key == "real_time" else key, time_unit
    if key in METRICS:
        return METRICS[key]
    if key == TIME:
        return None
    unit = split_unit(key)[1]
    normal = unit_of(unit)
    # A size is more often the benchmark's input than its cost.
    if normal.is_time or normal.is_rate or implied_direction(key, normal) is Direction.HIGHER:
        return key, unit
    return None
