"""The gate's report as a document: the verdict and the next step, then the rows."""

from collections.abc import Sequence

from speedgate.model import Outcome, Report, Row, Verdict
from speedgate.report.figures import Scale, count, percent
from speedgate.report.tables import Cell, Column, Document, Remark, Table, Tone

OUTCOME_TONES = {
    Outcome.PASS: Tone.GOOD,
    Outcome.REGRESSION: Tone.BAD,
    Outcome.BROKEN: Tone.BAD,
    Outcome.INCONCLUSIVE: Tone.WARN,
}
VERDICT_TONES = {Verdict.IMPROVED: Tone.GOOD, Verdict.NOISY: Tone.WARN, Verdict.MISSING: Tone.WARN}


def gate_document(report: Report) -> Document:
    quiet = [row for row in report.rows if _quiet(row)]
    notable = [row for row in report.rows if not _quiet(row)]
    tables = [
        _table("", notable, folded=False),
        _table(count(len(quiet), "unchanged case"), quiet, folded=True),
    ]
    overall = "" if report.change is None else f" Geomean change {percent(report.change, '+')}."
    return Document(
        title=f"{report.outcome.capitalize()}: {report.summary}",
        tone=OUTCOME_TONES[report.outcome],
        lead=(report.next_step, f"Run {report.run} against {report.compared_with}.{overall}"),
        tables=tuple(table for table in tables if table.rows),
        notes=report.notes,
    )


def interval(low: float | None, high: float | None) -> str:
    return "" if low is None else f"{percent(low, '+')} to {percent(high, '+')}"


def _quiet(row: Row) -> bool:
    return row.verdict is Verdict.UNCHANGED and not row.warning


def _tone(row: Row) -> Tone:
    if row.blocks:
        return Tone.BAD
    return Tone.WARN if row.warning else VERDICT_TONES.get(row.verdict, Tone.PLAIN)


def _table(title: str, rows: Sequence[Row], *, folded: bool) -> Table:
    unit = Scale.fitting(value for row in rows for value in (row.base, row.head))
    figures = (f"base ({unit.name})", f"head ({unit.name})", "change", "interval", "detectable")
    return Table(
        title=title,
        columns=(
            Column("case"),
            Column("verdict"),
            *(Column(name, numeric=True) for name in figures),
            Column("rule"),
        ),
        rows=tuple(
            (
                Cell(row.case_id),
                Cell(f"{row.verdict} (warning)" if row.warning else row.verdict, _tone(row)),
                Cell(unit.show(row.base)),
                Cell(unit.show(row.head)),
                Cell(percent(row.change, "+")),
                Cell(interval(row.low, row.high)),
                Cell(percent(row.detectable)),
                Cell(row.rule, Tone.MUTED),
            )
            for row in rows
        ),
        remarks=tuple(
            Remark(row.case_id, row.message or row.verdict, _tone(row), row.reproduce)
            for row in rows
            if not folded and (row.message or row.change is not None)
        ),
        folded=folded,
    )
