"""One run: its progress, failures, the gate's report, tables, charts and environment."""

import re
from dataclasses import replace
from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response
from starlette.datastructures import QueryParams

from speedgate.db import Database
from speedgate.decisions.service import decisions_on_run
from speedgate.diff.sides import neighbours
from speedgate.gate.acceptances import acceptances_of
from speedgate.gate.commands import as_served
from speedgate.gate.headline import IF_INTENDED
from speedgate.gate.paired_tables import PairedTables
from speedgate.gate.service import stored_reports
from speedgate.gate.tables import gate_document
from speedgate.model import Conflict, Policy, Report, Run, Standing, Status, Verdict, threshold_text
from speedgate.profiles.service import profiled_cases
from speedgate.profiles.tables import with_breakdowns
from speedgate.render.figures import count
from speedgate.render.tables import Document, Remark, Table, Tone
from speedgate.runs.arrangement import Arrangement
from speedgate.runs.outline import Outline, first_failures
from speedgate.runs.results import read_page
from speedgate.runs.schemas import PAGE_SIZE, PageNumber, ResultFilter
from speedgate.runs.service import read_summary
from speedgate.runs.speedups import STANDING_TONES, TONES
from speedgate.runs.tables import conditions
from speedgate.workers.service import repeated
from speedgate_web.charts.results import result_charts
from speedgate_web.charts.scaling import curves, scaling_chart
from speedgate_web.forms import new_key
from speedgate_web.links import address, link
from speedgate_web.rendering import render, render_live
from speedgate_web.result_tables import page_tables
from speedgate_web.routing import DatabaseIn, PathId, page_router
from speedgate_web.views import PageQuery

router = page_router()

MAX_GATE_ROWS = 20
MAX_CURVES = 6
CONFIRM_COMMAND = re.compile(r": `speedgate gate [^`]* --confirm`\.$")


class RunView(ResultFilter, PageQuery):
    page: PageNumber = 1


@router.get("/runs/{id}")
def run_page(
    id: PathId, view: Annotated[RunView, Query()], request: Request, database: DatabaseIn
) -> Response:
    run = read_summary(database, id)  # A poll costs the same however many results there are.
    context = partial(run_context, request, database, id, view, request.query_params)
    if not run.status.over:
        return render_live(request, "run.html", run, context)
    return render("run.html", **context())


def run_context(
    request: Request, database: Database, run_id: int, view: RunView, form: QueryParams
) -> dict[str, object]:
    page = read_page(database, run_id, view, view.page, PAGE_SIZE)
    run, whole = page.run, page.whole
    report = next(iter(stored_reports(database, run_id, limit=1)), None)
    paired = PairedTables(run, report) if run.paired else None
    failures = [
        Remark(each.title, f"{each.status}. {each.message or ''}", TONES[each.status])
        for each in first_failures(run.results)
    ]
    told = {each.subject for each in failures}
    arrangement = Arrangement(view.across, told=told, averages=page.chosen.suites)
    scaling = curves(page.for_layout)
    doubted = {Standing.FASTER: Tone.WARN} if whole.average.unchecked else {}
    return {
        "run": run,
        "view": view,
        "url": lambda **changes: f"{view.url(f'/runs/{run_id}', **changes)}#results",
        "conditions": conditions(run),
        "whole": whole,
        "standing_tones": STANDING_TONES | doubted,
        "neighbours": neighbours(database, run),
        "profiled": bool(profiled_cases(database, run_id)),
        "obstacle": _obstacle(database, run) if run.status.over else None,
        "key": new_key(),
        "failures": failures,
        "report": report,
        "gate": report and _gate(as_served(report, address(request, link(""))), run),
        "policy": report.policy if report else Policy(),
        "threshold": threshold_text((report.policy if report else Policy()).threshold),
        "to_accept": [row for row in report.rows if row.blocks and row.verdict is Verdict.REGRESSED]
        if report
        else [],
        "accepted": acceptances_of(database, run_id),
        "decisions": decisions_on_run(database, run_id),
        "form": form,
        "error": None,
        "menus": _menus(run, whole),
        "total": page.chosen.total,
        "page_size": PAGE_SIZE,
        "tables": page_tables(run, page.for_layout, page.shown, arrangement, paired),
        "note": paired and paired.note,
        "charts": result_charts(page.notable, page.chosen),
        "curves": len(scaling) if len(page.for_layout) == page.chosen.total else None,
        "scaling": list(map(scaling_chart, scaling[:MAX_CURVES])),
    }


def _menus(run: Run, whole: Outline) -> dict[str, list[str]]:
    """The choices of each filter. A live page only ever appends to them."""
    compared = not run.status.over or whole.standings
    return {
        "suite": list(dict.fromkeys([*run.suites, *whole.suites])),
        "metric": whole.metrics,
        "status": list(Status),
        "standing": list(Standing) if compared else [],
    }


def _obstacle(database: Database, run: Run) -> str | None:
    """Why the run cannot be run again."""
    try:
        repeated(database, run)
    except Conflict as error:
        return str(error).partition(": ")[2]
    return None


def _gate(report: Report, run: Run) -> Document:
    """The report, shortened so that the results stay in view.

    A paired run's own table has the verdicts too, so there the report's rows are folded.
    """
    # The page has forms for what these commands do.
    advice = report.next_step.partition(IF_INTENDED)[0]
    advice = CONFIRM_COMMAND.sub(".", advice) if run.pool else advice
    document = gate_document(replace(report, breakdowns=(), next_step=advice), MAX_GATE_ROWS)
    if report.outdated:
        document = replace(document, title=f"Out of date. {document.title}", tone=Tone.WARN)
    if run.paired:
        document = replace(document, tables=tuple(map(_folded, document.tables)))
    return with_breakdowns(document, report.breakdowns)


def _folded(table: Table) -> Table:
    if table.folded:
        return table
    title = f"{count(len(table.rows), 'case')} to look at, in detail"
    return replace(table, title=": ".join(filter(None, (title, table.title))), folded=True)
