"""A run's tables as pages show them: linked, and cut to one page."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from urllib.parse import urlencode

from speedgate.gate.paired_tables import PairedTables
from speedgate.model import DEFAULT_BRANCH, Result, Run, Status, StoredResult
from speedgate.model.results import was_checked
from speedgate.render.tables import Cell, Column, Table, Tone
from speedgate.runs.arrangement import Arrangement, ResultTable
from speedgate.runs.speedups import speedup_tables

WORST_FIRST = (Tone.BAD, Tone.WARN, Tone.MUTED, Tone.PLAIN)


def page_tables(
    run: Run,
    for_layout: Sequence[Result],
    shown: Sequence[StoredResult],
    view: Arrangement,
    paired: PairedTables | None = None,
) -> list[Table]:
    """One page of the tables, with columns and units chosen to suit all of `for_layout`."""
    stored = {each.quantity_key: each for each in shown}
    links = {key: f"/runs/{run.id}/results/{each.series}" for key, each in stored.items()}
    view = replace(view, links=links)
    tables = paired.tables(for_layout, view) if paired else speedup_tables(for_layout, view)
    return [_for_page(run, table, stored) for table in tables]


def history_path(run: Run, result: StoredResult) -> str:
    """The address of this result's series. A paired run's result is on no branch."""
    elsewhere = run.branch != DEFAULT_BRANCH and not run.paired
    return f"/series/{result.series}" + f"?{urlencode({'branch': run.branch})}" * elsewhere


def _for_page(run: Run, table: ResultTable, stored: Mapping[str, StoredResult]) -> Table:
    columns = (*table.columns, Column("correct"), Column("history"))
    abreast = any(column.group for column in columns)
    rows = []
    for row, results in zip(table.rows, table.results, strict=True):
        known = [cell for each in results if (cell := _correctness(run, each)).text]
        correct = min(known, key=lambda cell: WORST_FIRST.index(cell.tone), default=Cell())
        history = Cell()
        if results and not abreast:
            history = Cell("chart", Tone.MUTED, history_path(run, stored[results[0].quantity_key]))
        rows.append((*row, correct, history))
    # Other tools report no baselines, and many no interval.
    filled = [at for at in range(len(columns)) if any(row[at].text for row in rows)]
    if not abreast:  # The answer follows the case.
        filled.sort(key=lambda at: not (at == 0 or columns[at].parameter or columns[at].answer))
    return replace(
        table,
        columns=tuple(columns[at] for at in filled),
        rows=tuple(tuple(row[at] for at in filled) for row in rows),
    )


def _correctness(run: Run, result: Result) -> Cell:
    """Blank for another tool's result, of which nothing is known."""
    if result.status is Status.INCORRECT:
        return Cell("no", Tone.BAD)
    if run.tool or result.status is not Status.OK:
        return Cell()
    if result.output_differs:
        return Cell("differs from the base", Tone.WARN)
    if was_checked(result.checked, has_baseline=bool(result.baselines), message=result.message):
        return Cell("yes")
    return Cell("not checked", Tone.WARN if result.baselines else Tone.MUTED)
