"""Measure the kernels, and rewrite the tables in docs/kernels-figures.md.

    python benchmarks/kernel_figures.py --dgl PYTHON_WITH_DGL

It measures as `speedgate run kernels --preset full` does, but for less time in fewer processes.
With `--keep FILE`, an interrupted run carries on where it stopped.
"""

import argparse
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from _kernels import dgl_timing

from speedgate.measure.kinds.discovery import find_suites
from speedgate.measure.kinds.single import SuiteMeasurement
from speedgate.measure.processes.lock import machine_lock
from speedgate.measure.processes.turns import BUDGETS
from speedgate.measure.revisions.provenance import testbed
from speedgate.model import Preset, Request, Result, Status
from speedgate.model.metrics import PEAK_MEMORY
from speedgate.render.figures import amount, digits, times
from speedgate.runs.speedups import gigabytes_per_second
from speedgate.settings import load_settings
from speedgate.suites._graphs import load_graph
from speedgate_kernels import _native

PAGE = Path(__file__).parent.parent / "docs/kernels-figures.md"
ODD_WIDTHS = ("7", "20", "47", "100", "602")
LOSS = 0.97

# For each table: the cases, by a pattern for their labels, and the parameters to set.
SELECTIONS: dict[str, tuple[str, dict[str, tuple[str, ...]]]] = {
    # PyG's other two attention layers need too much memory on the large graph.
    "models": (
        r"^(attention|gin|graphsage)\[(?!graph=large,layer=(GATv2|Transformer))",
        {"graph": ("small", "medium", "large")},
    ),
    "graphs": (r"^(?!attention|graphsage).*graph=", {}),
    "width-20": (r"^(sampled_addmm|segment_reduce)\[", {"graph": ("large",), "width": ("20",)}),
    "widths": (
        r"^(scatter|gather|segment_reduce|spmm|sampled_addmm|aggregate)\[(?!.*edges=[wp])",
        {"graph": ("medium",), "width": ODD_WIDTHS, "reduce": ("sum",)},
    ),
    "others": (r"^(?!gin|.*graph=)", {}),
}

Row = dict[str, Any]


def measure(table: str, done: set[str], processes: int) -> Iterator[Row]:
    pattern, overrides = SELECTIONS[table]
    (suite,) = find_suites(["kernels"])
    metrics = (PEAK_MEMORY.name,)
    request = Request(
        suites=(suite.name,), preset=Preset.FULL, overrides=overrides, metrics=metrics
    )
    budget = replace(BUDGETS[Preset.FULL], processes=processes, seconds=0.3)
    bench = SuiteMeasurement(suite, request, None, lambda: None, budget)
    try:
        for case in bench.cases():
            if case.status is Status.OK and (
                case.label in done or not re.search(pattern, case.label)
            ):
                continue
            result = checked(bench.measure(case) if case.status is Status.OK else case)
            row = {
                "name": result.label,
                "seconds": result.value,
                "rate": digits(gigabytes_per_second(result)),
                "over": {
                    each.name: (each.speedup, each.low, each.high) for each in result.baselines
                },
            }
            if result.label.startswith("attention[graph=large,layer=GATConv"):
                memory = checked(bench.measure_metric(PEAK_MEMORY, result))
                row["memory"] = (memory.value, memory.baselines[0].value)
            yield row
    finally:
        bench.close()


def checked(result: Result) -> Result:
    if result.status is not Status.OK:
        raise SystemExit(f"{result.label} is {result.status}: {result.message}")
    return result


def speedup(estimate: tuple[float, float, float]) -> str:
    return f"{times(estimate[0])} ({digits(estimate[1])}–{digits(estimate[2])})"


def fastest(row: Row) -> str:
    return min(row["over"], key=lambda name: row["over"][name][0])


def label(row: Row) -> str:
    name, _, parameters = row["name"].rstrip("]").partition("[")
    return f"`{name}` " + ", ".join(each.partition("=")[2] for each in parameters.split(","))


def markdown(heading: str, rows: list[list[str]]) -> str:
    lines = [heading.split(" | "), ["---"] * (heading.count("|") + 1), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def case_table(rows: list[Row]) -> str:
    def cells(row: Row) -> list[str]:
        start = [label(row), amount(row["seconds"]), row["rate"]]
        if not row["over"]:
            return [*start, "", "", ""]
        best = fastest(row)
        others = [f"{times(each[0])} {name}" for name, each in row["over"].items() if name != best]
        return [*start, speedup(row["over"][best]), best, "; ".join(others)]

    heading = "Case | Time | GB/s | Speedup | Over the fastest | Over the others"
    return markdown(heading, [cells(row) for row in rows])


def width_table(rows: list[Row]) -> str:
    by_operator: dict[str, list[str]] = {}
    for row in rows:
        cells = by_operator.setdefault(row["name"].partition("[")[0], [])
        cells.append(speedup(row["over"][fastest(row)]))
    lines = [[f"`{name}`", *cells] for name, cells in by_operator.items()]
    return markdown(" | ".join(["Operator", *ODD_WIDTHS]), lines)


def blocks(found: dict[str, list[Row]]) -> dict[str, str]:
    """The text for each pair of markers on the page."""
    compared = [row for table in SELECTIONS for row in found[table] if row["over"]]
    losses = [row for row in compared if row["over"][fastest(row)][0] < LOSS]
    ours, theirs = next(row["memory"] for row in compared if "memory" in row)
    dgl_version = found["dgl"][0]["versions"]
    beside_dgl = [[r["name"], amount(r["seconds"]), speedup(r["speedup"])] for r in found["dgl"]]
    return {table: case_table(found[table]) for table in SELECTIONS} | {
        "machine": f"{testbed()}, {_native.active_isa().name}, "
        f"with torch {torch.__version__} and {dgl_version}.",
        "dgl": markdown("Work | Time | Speedup over DGL", beside_dgl),
        "memory": f"The GAT step on `large` peaks at {ours / 1e6:,.0f} MB, against PyG's "
        f"{theirs / 1e6:,.0f} MB: {ours / theirs:.0%}.",
        "widths": width_table(found["widths"]),
        "losses": f"{len(losses)} of the {len(compared)} cases are under {LOSS}×."
        + (f"\n\n{case_table(losses)}" if losses else ""),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--dgl", required=True, help="a Python that can import DGL")
    parser.add_argument("--keep", type=Path, help="a JSON file for the measurements so far")
    parser.add_argument("--processes", type=int, default=4)
    options = parser.parse_args()

    found: dict[str, list[Row]] = {table: [] for table in (*SELECTIONS, "dgl")}
    if options.keep and options.keep.exists():
        found |= json.loads(options.keep.read_text())
    with machine_lock(load_settings().lock, "benchmarks/kernel_figures.py", print, lambda: None):
        for table, rows in found.items():
            if table != "dgl":
                new = measure(table, {row["name"] for row in rows}, options.processes)
            else:
                edges = load_graph("large").distinct.edge_index
                new = iter([] if rows else dgl_timing.compare(options.dgl, edges))
            for row in new:
                rows.append(row)
                print(row["name"], amount(row["seconds"]), flush=True)
                if options.keep:
                    options.keep.write_text(json.dumps(found))

    page = PAGE.read_text()
    for name, text in blocks(found).items():
        before, start, rest = page.partition(f"<!-- {name} -->\n")
        page = f"{before}{start}{text}\n{rest[rest.index('<!-- end -->') :]}"
    PAGE.write_text(page)


if __name__ == "__main__":
    main()
