"""Profiles before and after, as tables."""

import math
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from speedgate._benchmark import CANDIDATE
from speedgate.analysis.timing.profiles import REST
from speedgate.model import Breakdown, Contender, Explanation, Line, Profiler, Usage, View
from speedgate.render.figures import Scale, amount, digits, percent
from speedgate.render.tables import Cell, Column, Document, Remark, Table, Tone

NOUNS = {Profiler.OPERATORS: "operator", Profiler.PYTHON: "Python function"}
CAVEAT = "A profile shows where one call spends its time. Judge speed by the timed medians."
BRIEF_LINES = 8
LINES = 15
FINEST = 0.001


def why_document(explanation: Explanation, *, whole: bool = False) -> Document:
    found = [each if whole else shortened(each, LINES) for each in explanation.breakdowns]
    against = "" if explanation.against is None else f" against run {explanation.against}"
    title = f"Run {explanation.run}{against}: where the time goes"
    empty = Document(title, Tone.PLAIN, (), (), explanation.notes)
    return with_breakdowns(empty, found)


def with_explanation(document: Document, explanation: Explanation) -> Document:
    """A run's document, followed by its profiles in brief."""
    brief = [shortened(each, BRIEF_LINES, kinds=1) for each in explanation.breakdowns]
    noted = replace(document, notes=(*document.notes, *explanation.notes))
    return with_breakdowns(noted, brief) if brief else document


def with_breakdowns(document: Document, breakdowns: Sequence[Breakdown]) -> Document:
    tables = [table for each in breakdowns for table in _tables(each)]
    lost = [
        f"{each.case_id}: {note}" for each in breakdowns if not each.views for note in each.notes
    ]
    notes = (*lost, *[CAVEAT] * bool(tables), *document.notes)
    return replace(document, tables=(*document.tables, *tables), notes=notes)


def contest(breakdown: Breakdown) -> str:
    """The two sides, with their timed medians."""
    sides = [each for each in (breakdown.before, breakdown.after) if each]
    return " → ".join(map(_timed, sides))


def variant_name(name: str) -> str:
    return "your code" if name == CANDIDATE else name


def _timed(side: Contender) -> str:
    return f"{variant_name(side.name)} ({amount(side.seconds)})"


def _tables(breakdown: Breakdown) -> list[Table]:
    tables = [view_table(view) for view in breakdown.views]
    remarks = tuple(Remark(breakdown.label, note, Tone.WARN) for note in breakdown.notes)
    title = f"{breakdown.case_id}: {contest(breakdown)}"
    return [
        *(replace(first, title=title, remarks=remarks) for first in tables[:1]),
        *(replace(other, folded=True) for other in tables[1:]),
    ]


def view_table(view: View) -> Table:
    """Its last row holds the totals. A side without this profile has no columns."""
    usages = [each for line in view.lines for each in (line.before, line.after) if each]
    costliest = sorted(usages, key=lambda each: -each.seconds)[:LINES]
    tenth = max(view.before or 0, view.after or 0) / 10
    layout = _Layout(
        total=Scale.fitting([tenth]),
        average=Scale.fitting([tenth, statistics.median_low(map(_average, costliest))]),
        before=view.before is not None,
        after=view.after is not None,
    )
    columns = [NOUNS[view.profiler], *layout.titles()]
    return Table(
        title=f"By {NOUNS[view.profiler]}",
        columns=tuple(Column(title, numeric=index > 0) for index, title in enumerate(columns)),
        rows=(*map(layout.row, view.lines), layout.totals(view)),
    )


@dataclass(frozen=True)
class _Layout:
    total: Scale
    average: Scale
    before: bool
    after: bool

    def titles(self) -> list[str]:
        rest = [self.total.heading("self CPU"), self.average.heading("average"), "calls"]
        before, after = ([f"{side}: self CPU %", *rest] for side in ("before", "after"))
        if self.after and not self.before:
            return ["self CPU %", *rest]
        return self._arranged(before, after, self.total.heading("difference"))

    def row(self, line: Line) -> tuple[Cell, ...]:
        before, after = self._figures(line.before), self._figures(line.after)
        texts = self._arranged(before, after, self._signed(line.difference))
        return tuple(map(Cell, (line.name, *texts)))

    def totals(self, view: View) -> tuple[Cell, ...]:
        before, after = (["", self.total.show(each), "", ""] for each in (view.before, view.after))
        texts = self._arranged(before, after, self._signed((view.after or 0) - (view.before or 0)))
        return tuple(Cell(text, Tone.MUTED) for text in ("total", *texts))

    def _arranged(self, before: list[str], after: list[str], difference: str) -> list[str]:
        both = self.before and self.after
        return [*before * self.before, *after * self.after, *[difference] * both]

    def _figures(self, usage: Usage | None) -> list[str]:
        if usage is None:
            return [""] * 4
        whole = usage.calls == round(usage.calls) or usage.calls >= 100
        return [
            percent(usage.share),
            _coarse(usage.seconds, self.total),
            _coarse(_average(usage), self.average),
            f"{usage.calls:,.0f}" if whole else digits(usage.calls),
        ]

    def _signed(self, seconds: float) -> str:
        if abs(seconds) < FINEST * self.total.size:
            return "0"
        return "+" * (seconds > 0) + self.total.show(seconds)


def _average(usage: Usage) -> float:
    return usage.seconds / usage.calls if usage.calls else usage.seconds


def _coarse(seconds: float, scale: Scale) -> str:
    return f"<{FINEST}" if seconds < FINEST * scale.size else scale.show(seconds)


def shortened(breakdown: Breakdown, lines: int, *, kinds: int = len(Profiler)) -> Breakdown:
    """Keep the first `kinds` views. In each, sum all lines after the first `lines` into one."""
    views = tuple(_cut(view, lines) for view in breakdown.views[:kinds])
    return replace(breakdown, views=views, frames=())


def is_remainder(line: Line) -> bool:
    """Whether the line sums up several small ones."""
    return line.name == REST or bool(re.fullmatch(r"\(\d+ others\)", line.name))


def _cut(view: View, kept: int) -> View:
    rest = view.lines[kept:]
    if len(rest) < 2:
        return view
    others = Line(
        name=f"({len(rest)} others)",
        before=_total([line.before for line in rest if line.before]),
        after=_total([line.after for line in rest if line.after]),
        difference=math.fsum(line.difference for line in rest),
    )
    return replace(view, lines=(*view.lines[:kept], others))


def _total(usages: Sequence[Usage]) -> Usage | None:
    if not usages:
        return None
    return Usage(
        share=math.fsum(each.share for each in usages),
        seconds=math.fsum(each.seconds for each in usages),
        calls=math.fsum(each.calls for each in usages),
    )
