"""The gate's report as a document: the verdict and the next step, then the rows."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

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
from speedgate.render.figures import Scale, amount, count, percent, times
from speedgate.render.tables import Cell, Column, Document, Remark, Table, Tone, list_document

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


def gate_document(report: Report, most: int | None = None) -> Document:
    """With `most`, no table has more rows or remarks than that."""
    quiet = [row for row in report.rows if _quiet(row)]
    notable = [row for row in report.rows if not _quiet(row)]
    testbeds = differences(row.testbed for row in report.rows)
    tables = [_table(rows, testbeds, most, folded=False) for rows in _by_unit(notable)]
    tables += [_table(rows, testbeds, most, folded=True) for rows in _by_unit(quiet)]
    rates = any(row.direction is Direction.HIGHER for row in report.rows)
    overall = f" Geomean change {percent(report.change, '+')}{', where + is worse' * rates}."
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
        notes=report.notes,
    )
    return with_breakdowns(document, report.breakdowns)


def heading(outcome: Outcome, unsettled: Unsettled | None) -> tuple[str, Tone]:
    """The word that heads a report. A pass is green only if it leaves nothing open."""
    if outcome is Outcome.PASS and unsettled:
        return "Undecided" if unsettled is Unsettled.EVERYTHING else "Pass", Tone.WARN
    return outcome.capitalize(), OUTCOME_TONES[outcome]


def interval(low: float | None, high: float | None) -> str:
    return "" if low is None else f"{percent(low, '+')} to {percent(high, '+')}"


def verdict_text(row: Row | Contrast) -> str:
    asides = {
        "accepted": row.accepted,
        "suspect": row.suspect,
        "warning": row.warning,
        "output not checked": row.checked is False and row.verdict is Verdict.IMPROVED,
    }
    aside = ", ".join(name for name, applies in asides.items() if applies)
    return f"{row.verdict or 'not judged'}{f' ({aside})' if aside else ''}"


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


def _by_unit(rows: Sequence[Row]) -> list[list[Row]]:
    groups: dict[tuple[str, Direction], list[Row]] = defaultdict(list)
    for row in rows:
        groups[row.unit, row.direction].append(row)
    return list(groups.values())


def _title(rows: Sequence[Row], folded: bool) -> str:
    metrics = list(dict.fromkeys(row.metric for row in rows))
    named = "" if metrics == [TIME] else ", ".join(metrics[:3]) + ", …" * (len(metrics) > 3)
    if rows[0].direction is Direction.HIGHER:
        named = f"{named} (higher is better)".lstrip()
    return ": ".join(filter(None, [_folded_title(rows) if folded else "", named]))


def _folded_title(rows: Sequence[Row]) -> str:
    noisy = sum(row.verdict is Verdict.NOISY for row in rows)
    if not noisy:
        return count(len(rows), "unchanged case")
    return (
        f"{count(len(rows), 'case')} with no sign of a change ({noisy} too noisy to rule one out)"
    )


def _quiet(row: Row) -> bool:
    explained = row.verdict is Verdict.NOISY and row.cause in (Cause.WITHIN_NOISE, Cause.WHOLE_RUN)
    plain = row.verdict is Verdict.UNCHANGED or explained
    return plain and not (row.warning or row.accepted or row.suspect)


def _table(
    rows: Sequence[Row], testbeds: dict[str, str], most: int | None, *, folded: bool
) -> Table:
    unit = Scale.fitting((value for row in rows for value in (row.base, row.head)), rows[0].unit)
    figures = (unit.heading("base"), unit.heading("head"), "change", "interval", "detectable")
    return Table(
        title=_title(rows, folded),
        columns=(
            Column("case"),
            *[Column("testbed")] * bool(testbeds),
            Column("verdict"),
            *(Column(name, numeric=True) for name in figures),
            Column("rule"),
        ),
        rows=tuple(
            (
                Cell(replace(row, testbed=None).title if testbeds else row.title),
                *([Cell(testbeds[row.testbed])] if row.testbed else []),
                Cell(verdict_text(row), verdict_tone(row)),
                Cell(unit.show(row.base, exact=row.exact)),
                Cell(unit.show(row.head, exact=row.exact)),
                Cell(percent(row.change, "+")),
                Cell(interval(row.low, row.high)),
                Cell(percent(row.detectable)),
                Cell(row.rule, Tone.MUTED),
            )
            for row in rows[:most]
        ),
        remarks=tuple(
            Remark(row.title, explanation(row) or row.verdict, verdict_tone(row), row.reproduce)
            for row in rows
            if not folded and (explanation(row) or (row.compared and row.reproduce))
        )[:most],
        folded=folded,
    )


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
