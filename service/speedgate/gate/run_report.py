"""What `show` prints of a run. A paired run's table has verdicts, so this is part of the gate."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from speedgate.gate.paired_tables import PairedTables
from speedgate.model import Report, Result, Run
from speedgate.render.tables import Cell, Document, Table, Tone, table_of
from speedgate.runs.arrangement import Arrangement
from speedgate.runs.flat import flat_run
from speedgate.runs.speedups import speedup_tables
from speedgate.runs.tables import run_heading

if TYPE_CHECKING:
    from speedgate.runs.schemas import ResultFilter

FOLDERS = re.compile(r"(?<=['\"`])/[^'\"`\n]*/|(?:file://|(?<![\w.~/)\]]))/(?:[^\s/'\"]+/)+")
"""An absolute path up to its last part. Between quotes it may hold spaces."""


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


def for_sharing(document: Document, results: Sequence[Result]) -> Document:
    """A run's document for other people: its failures come first, and it names no folder here."""
    broken = [each for each in results if each.status.broken]
    rows = [
        (
            each.title,
            Cell(each.status, Tone.BAD),
            _without_folders((each.message or "").partition("\n")[0]),
        )
        for each in broken
    ]
    failures = replace(table_of(("case", "status", "why"), rows), title="Failures")
    tables = (
        replace(
            table, remarks=tuple(replace(r, text=_without_folders(r.text)) for r in table.remarks)
        )
        for table in document.tables
    )
    lead = tuple(map(_without_folders, document.lead))
    return replace(document, lead=lead, tables=(*[failures] * bool(broken), *tables))


def _without_folders(text: str) -> str:
    return FOLDERS.sub("", text)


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
