"""What `show` prints of a run. A paired run's table has verdicts, so this is part of the gate."""

from dataclasses import replace
from typing import TYPE_CHECKING

from speedgate.gate.paired_tables import PairedTables
from speedgate.model import Report, Run
from speedgate.render.tables import Document
from speedgate.runs.arrangement import Arrangement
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
