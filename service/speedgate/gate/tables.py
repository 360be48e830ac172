"""The gate's report as a document: the verdict and the next step, then the rows."""

from collections.abc import Hashable, Sequence

from speedgate.model import (
    TIME,
    Acceptance,
    Cause,
    Contrast,
    Direction,
    Outcome,
    Report,
    Row,
    Unsettled,
    Verdict,
)
from speedgate.model.names import differences
from speedgate.profiles.tables import with_breakdowns
from speedgate.render.cases import (
    CaseColumns,
    benchmark_names,
    by_parameters,
    metric_name,
    metric_order,
    with_direction,
)
from speedgate.render.figures import Scale, amount, count, percent, reach, times
from speedgate.render.tables import Cell, Column, Document, Remark, Table, Tone, list_document
from speedgate.render.terms import NOISY, RANGE, REACH

OUTCOME_TONES = {
    Outcome.PASS: Tone.GOOD,
    Outcome.REGRESSION: Tone.BAD,
    Outcome.BROKEN: Tone.BAD,
    Outcome.INCONCLUSIVE: Tone.WARN,
}


VERDICT_TONES = {
    Verdict.INCORRECT: Tone.BAD,
    Verdict.FAILED: Tone.BAD,
    Verdict.REGRESSED: Tone.BAD,
    Verdict.NOISY: Tone.WARN,
    Verdict.MISSING: Tone.WARN,
    Verdict.IMPROVED: Tone.GOOD,
    None: Tone.MUTED,
}


_Line = list[Row]
"""What one line of a table shows: a row, or one case's rows for several metrics, worst first."""


def gate_document(report: Report, most: int | None = None) -> Document:
    """With `most`, only so many lines of each kind are shown, and a note counts the rest."""
    testbeds = differences(row.testbed for row in report.rows)
    lines = _lines(report.rows)
    tables, left_out = [], 0
    for folded in (False, True):
        for kind in _by_kind([line for line in lines if all(map(_quiet, line)) is folded]):
            tables += _tables(kind, most, testbeds, folded=folded)
            left_out += sum(map(len, kind[most:])) if most else 0
    rates = any(row.direction is Direction.HIGHER for row in report.rows)
    overall = f" Average change {percent(report.change, '+')}{', where + is worse' * rates}."
    if report.change is None:
        overall = ""
    word, tone = heading(report.outcome, report.unsettled)
    again = ", ".join(map(str, report.reruns))
    together = f", together with run{'s' * (len(report.reruns) > 1)} {again}," if again else ""
    document = Document(
        title=f"{word}: {report.summary}",
        tone=tone,
        lead=(
            report.next_step,
            f"Run {report.run}{together} against {report.compared_with}.{overall}",
        ),
        tables=tuple(tables),
        url=report.url,
        notes=(
            *report.notes,
            *[f"The full report has {count(left_out, 'more row')}."] * bool(left_out),
        ),
    )
    return with_breakdowns(document, report.breakdowns)


def heading(outcome: Outcome, unsettled: Unsettled | None) -> tuple[str, Tone]:
    """The word that heads a report. A pass is green only if it leaves nothing open."""
    if outcome is Outcome.PASS and unsettled:
        return "Undecided" if unsettled is Unsettled.EVERYTHING else "Pass", Tone.WARN
    return outcome.capitalize(), OUTCOME_TONES[outcome]


def interval(low: float | None, high: float | None, *, fine: bool = False) -> str:
    return "" if low is None else " to ".join(percent(end, "+", fine=fine) for end in (low, high))


def verdict_text(row: Row | Contrast) -> str:
    asides = {
        "accepted": row.accepted,
        "suspect": row.suspect,
        "warning": row.warning,
        "output not checked": row.checked is False and row.verdict is Verdict.IMPROVED,
    }
    aside = ", ".join(name for name, applies in asides.items() if applies)
    return verdict_word(row.verdict) + (f" ({aside})" if aside else "")


def verdict_word(verdict: Verdict | None) -> str:
    return NOISY if verdict is Verdict.NOISY else verdict or "not judged"


def verdict_tone(row: Row | Contrast) -> Tone:
    """An accepted regression needs no action, so it is plain."""
    if row.accepted:
        return Tone.PLAIN
    return Tone.WARN if row.warning else VERDICT_TONES.get(row.verdict, Tone.PLAIN)


def explanation(row: Row) -> str | None:
    """The row's message, preceded by its acceptance if it has one."""
    if row.accepted is None:
        return row.message
    return "; ".join(filter(None, [excuse(row.accepted), row.message]))


def _lines(rows: Sequence[Row]) -> list[_Line]:
    lines: dict[Hashable, _Line] = {}
    for number, row in enumerate(rows):
        key = number if metric_order(row) is None else (row.key, row.testbed)
        line = lines.setdefault(key, [])
        if any(each.metric == row.metric for each in line):  # From another run, or in another unit.
            line = lines[number] = []
        line.append(row)
    return list(lines.values())


def _in_columns(line: _Line) -> _Line:
    return sorted(line, key=lambda row: metric_order(row) or 0)


def _by_kind(lines: Sequence[_Line]) -> list[list[_Line]]:
    """The lines that can share their columns."""
    kinds: dict[Hashable, list[_Line]] = {}
    for line in lines:
        named = len(line) > 1
        key = tuple((named and row.metric, row.unit, row.direction) for row in _in_columns(line))
        kinds.setdefault(key, []).append(line)
    return list(kinds.values())


def _tables(
    lines: Sequence[_Line], most: int | None, testbeds: dict[str, str], *, folded: bool
) -> list[Table]:
    line_of = {id(line[0]): line for line in lines}
    shown = {id(line) for line in lines[:most]}
    parts = by_parameters(line[0] for line in lines)
    tables = []
    for firsts in parts:
        part = [line_of[id(first)] for first in firsts]
        title = _title(part, folded)
        if folded and len(parts) > 1:
            title += f" ({benchmark_names(firsts)})"
        if kept := [line for line in part if id(line) in shown]:
            tables.append(_table(title, kept, testbeds, folded=folded))
    return tables


def _title(lines: Sequence[_Line], folded: bool) -> str:
    metrics = list(dict.fromkeys(metric_name(line[0]) for line in lines))
    named = "" if metrics == [TIME] else ", ".join(metrics[:3]) + ", …" * (len(metrics) > 3)
    named = with_direction(named, lines[0][0].direction) if len(lines[0]) == 1 else ""
    return ": ".join(filter(None, [_folded_title(lines) if folded else "", named]))


def _folded_title(lines: Sequence[_Line]) -> str:
    noisy = sum(any(row.verdict is Verdict.NOISY for row in line) for line in lines)
    if not noisy:
        return count(len(lines), "unchanged case")
    return (
        f"{count(len(lines), 'case')} with no sign of a change ({noisy} too noisy to rule one out)"
    )


def _quiet(row: Row) -> bool:
    explained = row.verdict is Verdict.NOISY and row.cause in (Cause.WITHIN_NOISE, Cause.WHOLE_RUN)
    plain = row.verdict is Verdict.UNCHANGED or explained
    return plain and not (row.warning or row.accepted or row.suspect)


def _table(title: str, lines: Sequence[_Line], testbeds: dict[str, str], *, folded: bool) -> Table:
    abreast = len(lines[0]) > 1
    blocks = list(zip(*map(_in_columns, lines), strict=True))
    units = [
        Scale.for_column((value for row in rows for value in (row.base, row.head)), rows[0].unit)
        for rows in blocks
    ]
    mixed = len({row.metric for row in blocks[0]}) > 1
    columns = [*[Column("metric")] * mixed, *[Column("machine")] * bool(testbeds)]
    for (first, *_), unit in zip(blocks, units, strict=True):
        group = with_direction(metric_name(first), first.direction) if abreast else ""
        figures = (*map(unit.short_heading, ("base", "head")), "change", RANGE)
        columns += [
            Column("verdict", group=group, answer=True),
            *(Column(name, numeric=True, group=group, answer=name == "change") for name in figures),
        ]
    # Side by side there is no room for these. A remark names the rule of a row that needs action.
    columns += [] if abreast else [Column(REACH, numeric=True), Column("rule")]
    cases = CaseColumns([line[0] for line in lines])
    rows = []
    for line in lines:
        first = line[0]
        cells = [Cell(f"{first.suite}/{first.name}"), *cases.cells(first)]
        cells += [Cell(first.metric)] * mixed
        cells += [Cell(testbeds.get(first.testbed or "", ""))] * bool(testbeds)
        for row, unit in zip(_in_columns(line), units, strict=True):
            cells += _figures(row, unit)
        if not abreast:
            detectable = reach(first.detectable, fine=units[0].fine)
            cells += [Cell(detectable), Cell(first.rule, Tone.MUTED)]
        rows.append(tuple(cells))
    remarks = () if folded else tuple(each for line in lines for each in _remarks(line))
    return Table(
        title, cases.columns(Column("case"), columns), tuple(rows), remarks, folded, cases.caption
    )


def _figures(row: Row, unit: Scale) -> list[Cell]:
    return [
        Cell(verdict_text(row), verdict_tone(row)),
        Cell(unit.show(row.base, exact=row.exact)),
        Cell(unit.show(row.head, exact=row.exact)),
        Cell(percent(row.change, "+", fine=unit.fine)),
        Cell(interval(row.low, row.high, fine=unit.fine)),
    ]


def _remarks(line: _Line) -> list[Remark]:
    remarks = []
    for row in line:
        rule = f" ({row.rule})" if row.compared and len(line) > 1 else ""
        if row is not line[0] and not row.compared and row.message == line[0].message:
            continue  # It failed alike for each metric.
        if not _quiet(row) and (explanation(row) or rule or (row.compared and row.reproduce)):
            text = f"{explanation(row) or row.verdict}{rule}"
            remarks.append(Remark(row.title, text, verdict_tone(row), row.reproduce))
    return remarks


def acceptances_document(found: Sequence[Acceptance], done: str = "") -> Document:
    titles = ("run", "branch", "case", "size", "accepted (UTC)", "reason")
    texts = [
        (str(a.run), a.branch, a.title, size(a), f"{a.created:%Y-%m-%d %H:%M}", a.reason)
        for a in found
    ]
    return list_document(done + count(len(found), "acceptance"), titles, texts)


def excuse(accepted: Acceptance) -> str:
    """What was accepted, and why."""
    reason = " ".join(accepted.reason.split())
    return f"{size(accepted)} was accepted for run {accepted.run}: {reason}"


def size(accepted: Acceptance) -> str:
    if accepted.speedup is not None:
        return f"a speedup of {times(accepted.speedup)}"
    if accepted.change is None:
        return amount(accepted.head, accepted.unit)
    return percent(accepted.change, "+")
