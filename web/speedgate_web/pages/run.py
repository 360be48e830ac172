"""One run: its progress, the gate's report, charts, tables and environment."""

from collections import Counter
from typing import Annotated

from fastapi import Path, Request, Response

from speedgate.report.gates import gate_document
from speedgate.report.runs import speedup_tables
from speedgate.store import Database
from speedgate.usecases.gate import stored_reports
from speedgate.usecases.runs import read_run, read_summary
from speedgate_web.charts.results import result_charts
from speedgate_web.rendering import render, render_live
from speedgate_web.routing import DatabaseIn, page_router

router = page_router()


@router.get("/runs/{id}")
def run_page(id: Annotated[int, Path(ge=0)], request: Request, database: DatabaseIn) -> Response:
    run = read_summary(database, id)  # A poll costs the same however many results there are.
    if not run.status.over:
        return render_live(request, "run.html", run, lambda: _context(database, id))
    return render("run.html", **_context(database, id))


def _context(database: Database, run_id: int) -> dict[str, object]:
    run = read_run(database, run_id)
    reports = stored_reports(database, run_id, limit=1)
    return {
        "run": run,
        "tally": Counter(result.status for result in run.results),
        "gate": gate_document(reports[0]) if reports else None,
        "charts": result_charts(run.results),
        "tables": speedup_tables(run.results),
    }
