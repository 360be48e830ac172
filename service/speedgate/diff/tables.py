"""A comparison as a document: the verdict, the pull-request table, and then the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlencode

from speedgate.gate.tables import heading, verdict_text, verdict_tone
from speedgate.model import (
    DEFAULT_BRANCH,
    TIME,
    Comparison,
    Contrast,
    Direction,
    Reading,
    Side,
    Verdict,
    abbreviated,
    threshold_text,
)
from speedgate.render.cases import (
    CaseColumns,
    benchmark_names,
    by_parameters,
    flat_cases,
    metric_name,
    with_direction,
)
from speedgate.render.figures import (
    Scale,
    amount,
    change,
    count,
    digits,
    listed,
    percent,
    reach,
    times,
)
from speedgate.render.tables import (
    Cell,
    Column,
    Document,
    Remark,
    Table,
    Tone,
    fields_of,
    merged_remarks,
    table_of,
)
from speedgate.render.terms import REACH

ALL = slice(None)
BROKEN = (Verdict.INCORRECT, Verdict.FAILED)
SPEEDUP_COLUMNS = (
    *(Column(title, numeric=True) for title in ("speedup_old", "RSD", "speedup_new", "RSD")),
    Column("increased_performance", numeric=True, sort="-increased_performance", answer=True),
)


def comparison_document(
    comparison: Comparison, *, fold: bool = True, page: slice = ALL
) -> Document:
    """With `fold`, unchanged rows get their own tables, which are folded if there are others.

    The tables hold only the rows of `page`, and their titles count those of every page.
    """
    shown = len(comparison.rows)
    lead = [
        f"Base: {_describe(comparison.base)}.",
        f"Head: {_describe(comparison.head)}.",
        *overall(comparison),
        f"{shown:,} of {count(comparison.total, 'row')} shown." if shown < comparison.total else "",
    ]
    bar = f"proven and at least {threshold_text(comparison.threshold)}"
    method = [f"A row is regressed or improved if its change is {bar}."] * bool(comparison.testbeds)
    method += ["The sides were timed side by side."] * comparison.paired
    word, tone = heading(comparison.outcome, comparison.unsettled)
    return Document(
        title=f"{word}: {comparison.summary}",
        tone=tone,
        lead=tuple(filter(None, lead)),
        tables=_tables(comparison, fold, page),
        notes=(*method, *comparison.notes),
    )


def _describe(side: Side) -> str:
    code = " at ".join(filter(None, (side.branch, abbreviated(side.commit))))
    runs = listed([str(each) for each in side.runs])
    where = f"run{'s' * (len(side.runs) > 1)} {runs}"
    parts = (
        code + " with uncommitted changes" * side.dirty,
        where if side.branch else f"the base of {where}",
        side.testbed,
    )
    return "; ".join(filter(None, parts))


def overall(comparison: Comparison) -> list[str]:
    """The geomean over the most cases, as a sentence."""
    mean = max(
        comparison.geomeans, key=lambda each: (each.metric == TIME, each.cases), default=None
    )
    if mean is None:
        return []
    metric = with_direction(mean.metric, mean.direction)
    text = (
        f"On average over {count(mean.cases, 'shared case')}: {metric} {percent(mean.change, '+')}"
    )
    if mean.with_baseline:
        some = f" in the {mean.with_baseline:,} with a baseline" * (mean.with_baseline < mean.cases)
        text += f"; speedup {times(mean.speedup_old)} → {times(mean.speedup_new)}{some}"
    return [f"{text}."]


def _tables(comparison: Comparison, fold: bool, page: slice) -> tuple[Table, ...]:
    rows = comparison.rows
    names = _Names(
        suites=len({row.suite for row in rows}) > 1,
        branches=_branches(comparison),
        page=set(map(id, rows[page])),
    )
    apart = (*BROKEN, Verdict.NEW, Verdict.MISSING)
    shared = [row for row in rows if row.verdict not in apart]
    quiet = [row for row in shared if row.quiet] if fold else []
    notable = [row for row in shared if not row.quiet] if fold else shared
    broken, new, missing = (
        [row for row in rows if row.verdict in kinds] for kinds in (BROKEN, apart[2:3], apart[3:])
    )
    parts = [
        *_broken(broken, names),
        *_shared(notable, names),
        *_shared(quiet, names, unchanged=True, folded=bool(notable or broken)),
        _geomeans(comparison),
        *_alone("New in head", new, names),
        *_alone("Missing from head", missing, names),
        _environment(comparison),
    ]
    return tuple(each for each in parts if each.rows)


def _branches(comparison: Comparison) -> str:
    """The query with which a case's chart shows both sides' branches."""
    sides = (comparison.base.branch, None if comparison.paired else comparison.head.branch)
    first, *others = list(dict.fromkeys(filter(None, sides))) or [DEFAULT_BRANCH]
    query = [("branch", first)] * (first != DEFAULT_BRANCH) + [("with_branch", b) for b in others]
    return f"?{urlencode(query)}" if query else ""


@dataclass(frozen=True)
class _Names:
    """Which rows a comparison shows, and how it names them."""

    suites: bool
    """There are several suites, so a name includes its own."""
    branches: str
    page: set[int]

    def shown(self, rows: Sequence[Contrast]) -> list[Contrast]:
        return [row for row in rows if id(row) in self.page]

    def here(self, rows: Sequence[Contrast]) -> str:
        """What follows a count of these rows."""
        shown = len(self.shown(rows))
        return f", {shown:,} of them on this page" if shown < len(rows) else ""

    def remarks(self, rows: Sequence[Contrast], noisy: str = "") -> tuple[Remark, ...]:
        return merged_remarks(
            Remark(self._short(row, row.title), text, verdict_tone(row))
            for row in rows
            if (text := row.message or (noisy if row.verdict is Verdict.NOISY else ""))
        )

    def benchmark(self, row: Contrast, *tags: Cell) -> Cell:
        return _case(row, self._short(row, f"{row.suite}/{row.name}"), self.branches, *tags)

    def _short(self, row: Contrast, name: str) -> str:
        return name if self.suites else name.removeprefix(f"{row.suite}/")


def _table(
    rows: Sequence[Contrast],
    columns: Sequence[Column],
    cells: Sequence[Sequence[Cell]],
    remarks: tuple[Remark, ...],
) -> Table:
    """Put the parameters after the first column, which names the benchmark."""
    cases = CaseColumns(rows)
    lines = tuple(
        (name, *cases.cells(row), *rest) for row, (name, *rest) in zip(rows, cells, strict=True)
    )
    return Table("", cases.columns(columns[0], columns[1:]), lines, remarks, caption=cases.caption)


def _case(row: Contrast, text: str, query: str, *tags: Cell) -> Cell:
    old, new = row.base, row.head
    if old and new and old.profiled and new.profiled and row.change is not None:
        asked = {"case": row.case_id} | ({"against": old.run} if old.run != new.run else {})
        tags = (*tags, Cell("why", Tone.MUTED, f"/runs/{new.run}/why?{urlencode(asked)}"))
    side = new or old
    return Cell(text, link=f"/series/{side.series}{query}" if side else None, tags=tags)


def _sides(row: Contrast) -> tuple[Reading, Reading]:
    assert row.base is not None
    assert row.head is not None
    return row.base, row.head


def _shared(
    rows: Sequence[Contrast], names: _Names, *, unchanged: bool = False, folded: bool = False
) -> Iterator[Table]:
    groups: dict[tuple[bool, bool, str, str, Direction], list[Contrast]] = {}
    for row in rows:
        key = (row.baseline is None, row.metric != TIME, row.metric, row.unit, row.direction)
        groups.setdefault(key, []).append(row)
    for _, group in sorted(groups.items()):
        parts = by_parameters(group)
        for part in filter(names.shown, parts):
            table = (_values if part[0].baseline is None else _speedups)(names.shown(part), names)
            title = table.title + f" ({benchmark_names(part)})" * (len(parts) > 1)
            title += f": {len(part):,} unchanged{names.here(part)}" * unchanged
            yield replace(table, title=title, folded=folded)


def _speedups(rows: Sequence[Contrast], names: _Names) -> Table:
    """The table that the authors of PyTorch's pull requests build by hand."""
    several = len({row.baseline for row in rows}) > 1
    cells = []
    for row in rows:
        old, new = _sides(row)
        figures = digits(old.speedup), percent(old.rsd), digits(new.speedup), percent(new.rsd)
        gain = Cell(percent(row.increased_performance), verdict_tone(row))
        tags = (Cell(verdict_text(row), verdict_tone(row)),) * (not row.quiet)
        if row.checked is False and row.verdict is not Verdict.IMPROVED:
            tags += (Cell("output not checked", Tone.WARN),)
        baseline = [Cell(row.baseline or "")] * several
        cells.append((names.benchmark(row, *tags), *baseline, *map(Cell, figures), gain))
    columns = (Column("op", sort="case"), *[Column("baseline")] * several, *SPEEDUP_COLUMNS)
    remarks = names.remarks(rows, noisy="too noisy to prove the change")
    title = f"Speedup over {'the same baseline on both sides' if several else rows[0].baseline}"
    return replace(_table(rows, columns, cells, remarks), title=title)


def _values(rows: Sequence[Contrast], names: _Names) -> Table:
    first = rows[0]
    unit = Scale.for_column((side.value for row in rows for side in _sides(row)), first.unit)
    spread = any(side.rsd is not None for row in rows for side in _sides(row))
    columns = [Column("case", sort="case"), Column("verdict", answer=True)]
    for side in ("base", "head"):
        columns += [
            Column(unit.short_heading(side), numeric=True),
            *[Column("RSD", numeric=True)] * spread,
        ]
    columns += [
        Column(REACH, numeric=True),
        Column("change", numeric=True, sort="-change", answer=True),
    ]
    cells = []
    for row in rows:
        line = [names.benchmark(row), Cell(verdict_text(row), verdict_tone(row))]
        for reading in _sides(row):
            value = unit.show(reading.value, exact=row.exact)
            line += [Cell(value), *[Cell(percent(reading.rsd, fine=unit.fine))] * spread]
        line.append(Cell(reach(row.detectable, fine=unit.fine)))
        cells.append((*line, Cell(change(row.change, fine=unit.fine), verdict_tone(row))))
    title = "Time" if first.metric == TIME else with_direction(metric_name(first), first.direction)
    return replace(_table(rows, columns, cells, names.remarks(rows)), title=title)


def _broken(rows: Sequence[Contrast], names: _Names) -> Iterator[Table]:
    title = f"Broken in head: {count(len(rows), 'case')}{names.here(rows)}"
    for number, part in enumerate(by_parameters(names.shown(rows))):
        verdicts = [Cell(verdict_text(row), Tone.BAD) for row in part]
        yield replace(
            _list(part, names, Column("verdict"), verdicts), title="" if number else title
        )


def _alone(title: str, rows: Sequence[Contrast], names: _Names) -> Iterator[Table]:
    """The cases that only one side has."""
    parts = by_parameters(rows)
    for part in filter(names.shown, parts):
        shown = names.shown(part)
        table = _list(shown, names, Column("value", numeric=True), list(map(_only_value, shown)))
        which = f" ({benchmark_names(part)})" * (len(parts) > 1)
        named = f"{title}{which}: {count(len(part), 'case')}{names.here(part)}"
        yield replace(table, title=named, folded=len(rows) > 10)


def _only_value(row: Contrast) -> Cell:
    values = (side.value for side in (row.head, row.base) if side and side.value is not None)
    return Cell(next((amount(each, row.unit) for each in values), ""))


def _list(rows: Sequence[Contrast], names: _Names, last: Column, cells: Sequence[Cell]) -> Table:
    """Rows of any metric, with one cell each."""
    named = any(row.metric != TIME for row in rows)
    lines = [
        (names.benchmark(row), *[Cell(row.metric)] * named, cell)
        for row, cell in zip(rows, cells, strict=True)
    ]
    columns = (Column("case"), *[Column("metric")] * named, last)
    return _table(rows, columns, lines, names.remarks(rows))


def _geomeans(comparison: Comparison) -> Table:
    means = comparison.geomeans
    titles = ["shared cases", "change"]
    if any(each.with_baseline for each in means):
        titles += ["with a baseline", "speedup_old", "speedup_new", "increased_performance"]
    rows = []
    for each in means:
        figures = [f"{each.cases:,}", percent(each.change, "+"), f"{each.with_baseline:,}"]
        figures += [digits(each.speedup_old), digits(each.speedup_new)]
        figures += [percent(each.increased_performance)]
        names = (
            "all suites" if each.suite is None else each.suite,
            with_direction(each.metric, each.direction),
        )
        rows.append(tuple(map(Cell, (*names, *figures[: len(titles)]))))
    columns = Column("suite"), Column("metric"), *(Column(each, numeric=True) for each in titles)
    return Table("Averages (geometric means)", columns, tuple(rows), folded=len(rows) > 10)


def _environment(comparison: Comparison) -> Table:
    rows = [(each.name, each.base or "–", each.head or "–") for each in comparison.environment]
    table = table_of(("fact", "base", "head"), rows)
    return replace(table, title="The environments differ", folded=len(rows) > 10)


def flat_comparison(comparison: Comparison) -> Table:
    titles = "suite case metric unit direction verdict warning base base_rsd head head_rsd change "
    titles += (
        "baseline speedup_old speedup_new increased_performance detectable message suspect checked"
    )
    rows = (
        (
            *(row.suite, row.label, row.metric, row.unit, row.direction, row.verdict, row.warning),
            *fields_of(row.base, ("value", "rsd")),
            *fields_of(row.head, ("value", "rsd")),
            *(row.change, row.baseline),
            *(side and side.speedup for side in (row.base, row.head)),
            *(row.increased_performance, row.detectable, row.message, row.suspect, row.checked),
        )
        for row in comparison.rows
    )
    return flat_cases(titles.split(), list(zip(comparison.rows, rows, strict=True)))
