"""Google Benchmark's JSON and CSV."""

import functools
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from speedgate.analysis.timing.spread import of_one_process
from speedgate.child.naming import plain
from speedgate.importing.parsing import logs
from speedgate.importing.parsing.dates import moment
from speedgate.importing.parsing.grid import GridRow, find_grid
from speedgate.importing.parsing.names import (
    CPU_DETAIL,
    UNKNOWN_DETAIL,
    details,
    facts,
    split_name,
    testbed,
)
from speedgate.importing.parsing.numbers import Numbers, is_number
from speedgate.importing.parsing.source import Source, shaped
from speedgate.importing.records import Batch, Number, Provenance, Record, figure
from speedgate.model import TIME, Direction, Refused, Status
from speedgate.model.units import implied_direction, split_unit, unit_of

TOOL = "google-benchmark"
BOOKKEEPING = {
    *("family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads"),
    *("name", "iterations", "time_unit", "label", "error_occurred", "error_message"),
}
TIMES = ("real_time", "cpu_time")
METRICS = {
    "bytes_per_second": ("bandwidth", "bytes/s"),
    "items_per_second": ("throughput", "items/s"),
    "allocs_per_iter": ("allocations", "allocs/op"),
    "max_bytes_used": ("memory", "bytes"),
}
VOLATILE = ("date", "executable", "mhz_per_cpu", "json_schema_version", "num_cpus")
CONTEXT = re.compile(r'^  "context": (?=\{$)', re.M)
ROW = re.compile(r'    (?=\{\n      "name": )')
ENDING = re.compile(r"^  \]\n\}", re.M)
CACHE = re.compile(r"L(\d) (\w+) (\d{1,9}) ?K")


@dataclass
class GoogleRow:
    name: str
    run_name: str | None = None
    run_type: str | None = None
    aggregate_name: str | None = None
    iterations: Number | None = None
    family_index: int | None = None
    per_family_instance_index: int | None = None
    repetitions: int = 1
    time_unit: str = "ns"
    error_occurred: bool = False
    error_message: str | None = None
    skipped: bool = False
    skip_message: str | None = None


@dataclass
class GoogleReport:
    benchmarks: list[GoogleRow]
    context: dict[str, Any] = field(default_factory=dict)


@dataclass
class GoogleCache:
    type: str = ""
    level: int = 0
    size: int = 0


@dataclass(frozen=True)
class GoogleLine:
    where: str
    row: GoogleRow
    figures: Mapping[str, float | None]
    """The times and the counters."""


@dataclass
class GoogleBenchmark:
    name: str
    repetitions: list[GoogleLine] = field(default_factory=list)
    aggregates: dict[str, GoogleLine] = field(default_factory=dict)


def read_json(source: Source) -> list[Batch] | None:
    if not (source.has("context", "benchmarks") or source.first_has("benchmarks", "real_time")):
        return None
    return [_batch(source.json)]


def read_printed(source: Source) -> list[Batch] | None:
    """JSON on standard output, where whatever the benchmarks print comes between the rows."""
    text = source.text
    contexts = list(logs.documents(text, CONTEXT)) if source.json is None else []
    if not contexts or "num_cpus" not in contexts[0].value:
        return None
    if len(contexts) > 1:
        line = logs.line_of(text, contexts[1].start)
        raise Refused(f"line {line}: a second program's results begin: save each in its own file")
    rows = list(logs.documents(text, ROW))
    if not ENDING.search(text, (rows or contexts)[-1].end):
        line = logs.line_of(text, len(text.rstrip()))
        raise Refused(f"the file ends at line {line}, before the list of benchmarks does")
    if len(rows) != text.count('"iterations": ') + text.count('"big_o": ') + text.count('"rms": '):
        return None  # It was reformatted or damaged, so a row might be missed.
    return [_batch({"context": contexts[0].value, "benchmarks": [row.value for row in rows]})]


def _batch(document: dict[str, Any]) -> Batch:
    report = shaped(GoogleReport, document)
    lines = [
        GoogleLine(f"benchmarks.{index}", row, _figures(raw))
        for index, (row, raw) in enumerate(
            zip(report.benchmarks, document["benchmarks"], strict=True)
        )
    ]
    return Batch(_origin(report.context), records(lines))


def _figures(raw: dict[str, Any]) -> dict[str, float]:
    numbers = {
        key: float(value)
        for key, value in raw.items()
        if key not in BOOKKEEPING
        and (type(value) is float or (type(value) is int and plain(value)))
    }
    return {key: figure(raw[key]) for key in TIMES if key in raw} | numbers


def read_csv(source: Source) -> list[Batch] | None:
    grid = find_grid(source, lambda keys: {"name", *TIMES} <= set(keys))
    if grid is None:
        return None
    others = [key for key in grid.columns if key not in {*BOOKKEEPING, *TIMES}]
    printed = [each for each in grid.rows if _was_printed(each, len(grid.columns))]
    if printed and printed[-1] is grid.rows[-1] and printed[-1]["name"].startswith("BM_"):
        raise Refused(f"{printed[-1].where}: it has no real_time: is it cut short?")
    # The tool writes every cell, quotes every name, and ends every line.
    for last in grid.rows[-1:]:
        unended = last.where == f"line {len(source.lines)}" and len(last.cells) < len(grid.columns)
        if unended and (last not in printed or source.lines[-1].lstrip(".").startswith('"')):
            raise Refused(f"{last.where}: the file ends in the middle of a row")
    source.notes += [f"{each.where} is taken for a benchmark's own output" for each in printed[:3]]
    grid = replace(
        grid, rows=[each for each in grid.rows if not _was_printed(each, len(grid.columns))]
    )
    numbers = Numbers.of(source, grid, [*TIMES, *others])
    lines = []
    for each in grid.rows:
        where, error = each.where, each["error_occurred"].casefold()
        if "time_unit" in grid.columns and each["real_time"] and "time_unit" not in each.cells:
            raise Refused(f"{where}: it has no time_unit: is it cut short?")
        cells = {key: each[key] for key in TIMES if each[key]} | {
            key if key in METRICS else grid.columns[key]: each[key]
            for key in others
            if is_number(each[key])
        }
        row = GoogleRow(
            # Progress dots without a line end come before the quotes around the name.
            name=re.sub(r'^\.+"(.*)"$', r"\1", each["name"]),
            iterations=float(count) if (count := each["iterations"]).isdecimal() else None,
            time_unit=each["time_unit"] or "ns",
            error_occurred=error not in ("", "false", "falsch", "faux", "0"),
            error_message=each["error_message"],
            skipped=bool(error),
            skip_message=each["error_message"],
        )
        figures = {key: numbers.read(where, text) for key, text in cells.items()}
        lines.append(GoogleLine(where, row, figures))
    cpus = re.search(r"Run on \((\d+) X ", grid.preamble)
    caches = [
        {"level": level, "type": kind, "size": int(size) * 1024}
        for level, kind, size in CACHE.findall(grid.preamble)
    ]
    dates = (moment(line.strip('",;\t ')) for line in grid.preamble.split("\n") if ":" in line)
    origin = _origin({"num_cpus": cpus and cpus[1], "caches": caches})
    return [Batch(replace(origin, measured=next(filter(None, dates), None)), records(lines))]


def _was_printed(row: GridRow, columns: int) -> bool:
    """Whether a line of the CSV is a benchmark's own output, which has no count of iterations."""
    return len(row.cells) < columns and not (
        is_number(row["iterations"]) or row["error_occurred"] or is_number(row["real_time"])
    )


def _caches(listed: object) -> str:
    """As in "caches 32K/1M/32M". The file names no CPU, and these sizes tell most models apart."""
    caches = shaped(list[GoogleCache], listed or [], "context.caches")
    sizes = sorted((each.level, each.size >> 10) for each in caches if each.type != "Instruction")
    shown = (f"{size}K" if size % 1024 else f"{size >> 10}M" for _, size in sizes)
    return f"caches {'/'.join(shown)}" if sizes else UNKNOWN_DETAIL


def _origin(context: dict[str, Any]) -> Provenance:
    def custom(*keys: str) -> str | None:
        """What --benchmark_context added."""
        return next((str(context[key]) for key in keys if context.get(key)), None)

    # The clock rate is the current one, which differs from run to run.
    threads = context.get("num_cpus")
    kept = {key: value for key, value in context.items() if key not in VOLATILE}
    model = custom("cpu_model", "cpu_brand", "cpu")
    cpu = {} if model else {CPU_DETAIL: _caches(context.get("caches"))}
    return Provenance(
        tool=TOOL,
        testbed=testbed(model, threads, custom("os"), *details(cpu)),
        environment=facts(
            {"threads": threads}
            | {key: kept[key] for key in kept if not re.search("commit|sha|branch|revision", key)}
            | cpu
        ),
        branch=custom("branch", "git_branch"),
        commit=custom("commit", "commit_hash", "git_commit", "git_sha", "git_hash", "revision"),
        measured=moment(custom("date")),
    )


def records(lines: Sequence[GoogleLine]) -> list[Record]:
    """Join each benchmark's repetitions. Its aggregates are used only if there are none."""
    summarised = {
        line.row.name.removesuffix("_stddev") for line in lines if line.row.name.endswith("_stddev")
    }
    benchmarks: list[GoogleBenchmark] = []
    latest: dict[tuple[str, int | None, int | None], GoogleBenchmark] = {}
    for line in lines:
        row = line.row
        name, aggregate = _aggregate(row, summarised)
        if aggregate in ("BigO", "RMS"):
            continue
        key = name, row.family_index, row.per_family_instance_index
        own = latest.get(key)
        # A file without indices may hold two benchmarks of one name too. Repetitions always come
        # before their aggregates, so anything else starts another benchmark.
        repeated = name in summarised or row.repetitions > 1 or row.family_index is not None
        if own is None or (
            aggregate in own.aggregates if aggregate else own.aggregates or not repeated
        ):
            own = latest[key] = GoogleBenchmark(name)
            benchmarks.append(own)
        if aggregate:
            own.aggregates[aggregate] = line
        else:
            own.repetitions.append(line)
    return [record for place, own in enumerate(benchmarks) for record in _records(own, place)]


def _aggregate(row: GoogleRow, summarised: set[str]) -> tuple[str, str | None]:
    """The benchmark's name, and which statistic the row is, if any."""
    if row.run_type == "aggregate" and row.run_name and row.aggregate_name:
        return row.run_name, row.aggregate_name
    name, _, suffix = row.name.rpartition("_")
    # Without a run_type, go by the name. Beware that a real benchmark may be called BM_mean.
    if row.run_type != "iteration" and (name in summarised or suffix in ("BigO", "RMS")):
        return name, suffix
    return row.name, None


def _records(benchmark: GoogleBenchmark, place: int) -> Iterator[Record]:
    name, lines, aggregates = benchmark.name, benchmark.repetitions, benchmark.aggregates
    centre = aggregates.get("median") or aggregates.get("mean")
    deviations = None if lines else aggregates.get("stddev")
    lines = lines or ([centre] if centre else [])
    short, params = split_name(name, ":", numbered=True)
    counters: dict[str, list[float]] = defaultdict(list)
    found = []
    for line in lines:
        row = line.row
        case = functools.partial(
            Record, where=line.where, suite=TOOL, name=short, params=params, benchmark=place
        )
        if row.error_occurred:
            yield case(status=Status.FAILED, message=row.error_message)
            return
        if row.skipped:
            found.append(case(status=Status.SKIPPED, message=row.skip_message))
            continue
        if "real_time" not in line.figures or not unit_of(row.time_unit).is_time:
            raise Refused(f"{line.where}: {name[:100]} has no real_time in a unit of time")
        for key, value in line.figures.items():
            quantity = _quantity(key, row.time_unit)
            if quantity is None:
                counters[key] += [] if value is None else [value]
                continue
            record = case(metric=quantity[0], unit=quantity[1], value=value)
            if deviations and value and (deviation := deviations.figures.get(key)) is not None:
                count = deviations.row.iterations or 0
                count = int(count) if 2 <= count < 1e6 else 2
                record.spread = of_one_process(deviation, count, deviation / abs(value))
            found.append(record)
    found.sort(key=lambda record: record.metric != TIME)
    if found:
        found[0].counters = {key: statistics.median(each) for key, each in counters.items() if each}
    yield from found


def _quantity(key: str, time_unit: str) -> tuple[str, str] | None:
    """The metric and its unit. None for a counter whose better direction is unknown."""
    if key in TIMES:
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
