"""One result of a run: its figures, its samples and the scaling curves that pass through it."""

import statistics
from collections.abc import Mapping
from dataclasses import replace

from fastapi import Response

from speedgate._benchmark import CANDIDATE
from speedgate.db import Database
from speedgate.model import Result, Samples
from speedgate.profiles.service import explain
from speedgate.profiles.tables import variant_name
from speedgate.render.figures import Scale
from speedgate.render.tables import Cell, Column, Table
from speedgate.runs.arrangement import Arrangement
from speedgate.runs.results import read_benchmark, read_result
from speedgate_web.charts.flame import FlameGraph, flame_graphs
from speedgate_web.charts.samples import process_charts, spread_chart
from speedgate_web.charts.scaling import curves, scaling_chart
from speedgate_web.rendering import render
from speedgate_web.result_tables import history_path, page_tables
from speedgate_web.routing import DatabaseIn, PathId, page_router

router = page_router()

MAX_PROCESSES = 100
"""How many of a variant's processes the table lists."""


@router.get("/runs/{id}/results/{series}")
def result_page(id: PathId, series: PathId, database: DatabaseIn) -> Response:
    result = read_result(database, id, series)
    run = read_benchmark(database, id, result)
    variants = _variants(result)
    through = [
        curve
        for curve in curves(run.results)
        if any(each.quantity_key == result.quantity_key for each in curve.results.values())
    ]
    return render(
        "result.html",
        run=run,
        result=result,
        history=history_path(run, result),
        table=replace(page_tables(run, [result], [result], Arrangement())[0], title=""),
        spread=spread_chart(result, variants),
        processes=process_charts(result, variants),
        process_table=_process_table(result, variants),
        flames=_flames(database, id, result),
        scaling=list(map(scaling_chart, through)),
    )


def _flames(database: Database, run_id: int, result: Result) -> list[FlameGraph]:
    if not result.profiles:
        return []
    breakdown, *_ = explain(database, run_id, among={result.key}, limit=1).breakdowns
    return flame_graphs(replace(breakdown, before=None))


def _variants(result: Result) -> dict[str, Samples]:
    """The variants that have samples, in the table's order."""
    order = [CANDIDATE, *(each.name for each in result.baselines), *sorted(result.samples)]
    found = {name: tuple(filter(None, result.samples.get(name, ()))) for name in order}
    return {variant_name(name): processes for name, processes in found.items() if processes}


def _process_table(result: Result, variants: Mapping[str, Samples]) -> Table:
    figures = [
        (name, number, len(values), (min(values), statistics.median(values), max(values)))
        for name, processes in variants.items()
        for number, values in enumerate(processes[:MAX_PROCESSES], 1)
    ]
    scale = Scale.fitting((least for *_, (least, _, _) in figures), result.unit)
    titles = ("process", "samples", *map(scale.heading, ("least", "median", "most")))
    rows = [
        (name * (number == 1), str(number), f"{samples:,}", *map(scale.show, values))
        for name, number, samples, values in figures
    ]
    cut = any(len(processes) > MAX_PROCESSES for processes in variants.values())
    return Table(
        title=f"The first {MAX_PROCESSES} processes in figures"
        if cut
        else "The processes in figures",
        columns=(Column("code"), *(Column(title, numeric=True) for title in titles)),
        rows=tuple(tuple(map(Cell, row)) for row in rows),
        folded=True,
    )
