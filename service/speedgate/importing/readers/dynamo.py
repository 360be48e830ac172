"""The performance and accuracy CSVs of PyTorch's dynamo benchmarks."""

import functools
import re
from collections.abc import Iterator
from dataclasses import replace

from speedgate.importing.parsing.accuracy import status_of
from speedgate.importing.parsing.grid import GridRow, find_grid
from speedgate.importing.parsing.numbers import Numbers, is_number
from speedgate.importing.parsing.source import Source
from speedgate.importing.records import Batch, Provenance, Record
from speedgate.model import Direction, Params, Refused, Status

COSTS = {"compilation_latency": "s", "eager_peak_mem": "GB", "dynamo_peak_mem": "GB"}
COUNTS = ("unique_graphs", "graph_breaks", "unique_graph_breaks", "cudagraph_skips")
COUNTERS = ("calls_captured", "autograd_captures", "autograd_compiles")
"""Figures for which neither more nor less is better."""
VERDICT = re.compile(r"[A-Za-z_ ]+")
"""The text that replaces the speedup of a model that did not run, such as infra_error."""
NUMBERS = ("speedup", "abs_latency", "compression_ratio", "batch_size", *COSTS, *COUNTS, *COUNTERS)


def _is_header(keys: list[str]) -> bool:
    groups = ({"name"}, {"speedup", "accuracy"}, {"dev", "batch_size", "graph_breaks"})
    return "value" not in keys and all(group.intersection(keys) for group in groups)


def read(source: Source) -> list[Batch] | None:
    grid = find_grid(source, _is_header)
    if grid is None:
        return None
    numbers = Numbers.of(source, grid, NUMBERS)
    for row in grid.rows:
        if len(row.cells) < len(grid.columns) and not (row["speedup"] or row["accuracy"]):
            raise Refused(f"{row.where}: it has no speedup or accuracy: is it cut short?")
        if len(row.cells) < len(grid.columns) and re.search("^[0.,]*[1-9]", row["speedup"]):
            raise Refused(
                f"{row.where}: it has too few cells: is it cut short, or are they shifted?"
            )
    parsed = [list(_records(row, numbers)) for row in grid.rows]
    # A rerun appends rows. A failed row has no batch size, so rows are matched by model.
    last = {(row["dev"], row["name"]): own[0] for row, own in zip(grid.rows, parsed, strict=True)}
    worked = {
        (row["dev"], row["name"]): own[0]
        for row, own in zip(grid.rows, parsed, strict=True)
        if own[0].status is Status.OK
    }
    records = []
    for row, own in zip(grid.rows, parsed, strict=True):
        model = row["dev"], row["name"]
        if "batch_size" in own[0].params or own[0].status is Status.OK or model not in worked:
            records += own
        elif last[model] is own[0]:
            records.append(replace(own[0], params=worked[model].params))
    return [Batch(Provenance(tool="pytorch-dynamo"), records)]


def _records(row: GridRow, numbers: Numbers) -> Iterator[Record]:
    verdict = row["accuracy"] or (row["speedup"] if VERDICT.fullmatch(row["speedup"]) else "")
    cells = {
        key: value
        for key in NUMBERS
        if (not verdict or is_number(row[key]))
        and (value := numbers.read(row.where, row[key])) is not None
    }
    params: Params = {"device": row["dev"]} if row["dev"] else {}
    if 0 < (size := cells.get("batch_size", 0)) < 1e15:
        params["batch_size"] = int(size)
    case = functools.partial(
        Record,
        where=row.where,
        suite="dynamo",
        name=row["name"],
        params=params,
        benchmark=row["name"],
    )
    speedup, latency = cells.get("speedup"), cells.get("abs_latency")
    gain = functools.partial(case, unit="", direction=Direction.HIGHER)
    counters = {key: cells[key] for key in COUNTERS if key in cells}
    if (status := _status(verdict, speedup, latency)) is not Status.OK:
        failed = functools.partial(gain, metric="accuracy") if row["accuracy"] else case
        yield failed(status=status, message=verdict or "its row has no timing")
        return
    if speedup and latency:
        yield case(unit="ms", value=latency, counters=counters)
        yield case(unit="ms", value=latency * speedup, baseline="eager", speedup=speedup)
    elif speedup:
        yield gain(metric="speedup", value=speedup, counters=counters)
    else:
        yield gain(metric="accuracy", value=1.0, exact=True, counters=counters)
    # These are zero where they were not measured.
    if ratio := cells.get("compression_ratio"):
        yield gain(metric="compression_ratio", value=ratio)
    cost = functools.partial(case, direction=Direction.LOWER)
    for key, unit in COSTS.items():
        if cells.get(key):
            yield cost(metric=key, unit=unit, value=cells[key])
    for key in COUNTS:
        if key in cells:
            yield cost(metric=key, unit="", value=cells[key], exact=True)


def _status(verdict: str, speedup: float | None, latency: float | None) -> Status:
    if verdict:
        return status_of(verdict)
    return Status.OK if speedup and latency != 0 else Status.FAILED
