"""What `show` prints of a run. A paired run's table has verdicts, so this is part of the gate."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from speedgate.gate.paired_tables import PairedTables
from speedgate.model import Report, Result, Run
from speedgate.render.tables import Document, Table
from speedgate.runs.arrangement import Arrangement
from speedgate.runs.flat import flat_run
from speedgate.runs.speedups import speedup_tables
from speedgate.runs.tables import run_heading

if TYPE_CHECKING:
    from speedgate.runs.schemas import ResultFilter


def run_document(
    run: Run, shown: "ResultFilter | None" = None, latest: Report | None = None
) -> Document:
    """A filter narrows the tables. `latest` is a paired run's latest stored report."""
    results = shown.of(run.results) if shown else run.results
    view = Arrangement(across=shown.across if shown else None)
    heading = run_heading(run, shown, len(results))
    if not (run.paired and results):
        return replace(heading, tables=tuple(speedup_tables(results, view)))
    paired = PairedTables(run, latest)
    return replace(heading, tables=tuple(paired.tables(results, view)), notes=(paired.note,))


def run_spreadsheet(run: Run, results: Sequence[Result], latest: Report | None) -> Table:
    """Some of a run's results, unrounded. A paired run's have the old figures and the verdict."""
    shown = replace(run, results=tuple(results))
    if not run.paired:
        return flat_run(shown)
    paired = PairedTables(run, latest)
    columns: dict[str, Callable[[Result], object]] = {
        "base_value": paired.old,
        "base_rsd": lambda result: result.base and result.base.rsd,
        "speedup_over_base": paired.speedup,
        "verdict": lambda result: (row := paired.row(result)) and row.verdict,
    }
    return flat_run(shown, columns)
