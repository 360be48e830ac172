"""A comparison as a document: the verdict, the pull-request table, and then the rest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from urllib.parse import urlencode

from speedgate.gate.tables import heading, verdict_text, verdict_tone
from speedgate.model import (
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
from speedgate.render.figures import Scale, amount, change, count, digits, percent, times
from speedgate.render.tables import (
    Cell,
    Column,
    Document,
    Remark,
    Table,
    Tone,
    fields_of,
    flat_table,
    table_of,
)

BROKEN = (Verdict.INCORRECT, Verdict.FAILED)
NAMED = 3
"""When many rows share a remark, it names this many of them."""
SPEEDUP_COLUMNS = (
    Column("op", sort="case"),
    *(Column(title, numeric=True) for title in ("speedup_old", "RSD", "speedup_new", "RSD")),
    Column("increased_performance", numeric=True, sort="-increased_performance"),
)


def comparison_document(comparison: Comparison, *, fold: bool = True) -> Document:
    """With `fold`, unchanged rows get their own tables, which are folded if there are others."""
    shown = len(comparison.rows)
    lead = [
        f"Base: {_describe(comparison.base)}.",
        f"Head: {_describe(comparison.head)}.",
        *overall(comparison),
        f"{shown:,} of {count(comparison.total, 'row')} shown." if shown < comparison.total else "",
    ]
    bar = f"significant and at least {threshold_text(comparison.threshold)}"
    method = [f"A row is regressed or improved if its change is {bar}."] * bool(comparison.testbeds)
    method += ["The sides were measured interleaved."] * comparison.paired
    word, tone = heading(comparison.outcome, comparison.unsettled)
    return Document(
        title=f"{word}: {comparison.summary}",
        tone=tone,
        lead=tuple(filter(None, lead)),
        tables=_tables(comparison, fold),
        notes=(*method, *comparison.notes),
    )


def _describe(side: Side) -> str:
    code = " at ".join(filter(None, (side.branch, abbreviated(side.commit))))
    runs = ", ".join(map(str, side.runs[:NAMED])) + _more(len(side.runs))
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
    metric = _metric(mean.metric, mean.direction)
    text = f"Geomean over {count(mean.cases, 'shared case')}: {metric} {percent(mean.change, '+')}"
    if mean.with_baseline:
        some = f" in the {mean.with_baseline:,} with a baseline" * (mean.with_baseline < mean.cases)
        text += f"; speedup {times(mean.speedup_old)} → {times(mean.speedup_new)}{some}"
    return [f"{text}."]


def _tables(comparison: Comparison, fold: bool) -> tuple[Table, ...]:
    rows = comparison.rows
    name = _namer(rows)
    apart = (*BROKEN, Verdict.NEW, Verdict.MISSING)
    shared = [row for row in rows if row.verdict not in apart]
    quiet = [row for row in shared if row.quiet] if fold else []
    notable = [row for row in shared if not row.quiet] if fold else shared
    broken, new, missing = (
        [row for row in rows if row.verdict in kinds] for kinds in (BROKEN, apart[2:3], apart[3:])
    )
    parts = [
        _broken(broken, name),
        *_shared(notable, name),
        *(_unchanged(each, folded=bool(notable or broken)) for each in _shared(quiet, name)),
        _geomeans(comparison),
        _alone(f"New in head: {count(len(new), 'case')}", new, name),
        _alone(f"Missing from head: {count(len(missing), 'case')}", missing, name),
        _environment(comparison),
    ]
    return tuple(each for each in parts if each.rows)


_Namer = Callable[[Contrast], str]


def _namer(rows: Sequence[Contrast]) -> _Namer:
    several = len({row.suite for row in rows}) > 1
    return lambda row: row.case_id if several else row.label


def _titled(row: Contrast, name: _Namer) -> str:
    return name(row) if row.metric == TIME else f"{name(row)} ({row.metric})"


def _case(row: Contrast, text: str, *tags: Cell) -> Cell:
    old, new = row.base, row.head
    if old and new and old.profiled and new.profiled and row.change is not None:
        query = {"case": row.case_id} | ({"against": old.run} if old.run != new.run else {})
        tags = (*tags, Cell("why", Tone.MUTED, f"/runs/{new.run}/why?{urlencode(query)}"))
    side = new or old
    return Cell(text, link=f"/series/{side.series}" if side else None, tags=tags)


def _metric(metric: str, direction: Direction) -> str:
    return metric + " (higher is better)" * (direction is Direction.HIGHER)


def _more(number: int) -> str:
    return f" and {number - NAMED:,} more" if number > NAMED else ""


def _sides(row: Contrast) -> tuple[Reading, Reading]:
    assert row.base is not None
    assert row.head is not None
    return row.base, row.head


def _shared(rows: Sequence[Contrast], name: _Namer) -> Iterator[Table]:
    if with_baselines := [row for row in rows if row.baseline is not None]:
        yield _speedups(with_baselines, name)
    groups: dict[tuple[str, str, Direction], list[Contrast]] = {}
    for row in rows:
        if row.baseline is None:
            groups.setdefault((row.metric, row.unit, row.direction), []).append(row)
    for key in sorted(groups, key=lambda key: (key[0] != TIME, key)):
        yield _values(groups[key], name)


def _speedups(rows: Sequence[Contrast], name: _Namer) -> Table:
    """The table that the authors of PyTorch's pull requests build by hand."""
    one = len({row.baseline for row in rows}) == 1
    cells = []
    for row in rows:
        old, new = _sides(row)
        op = _titled(row, name) + ("" if one else f" vs {row.baseline}")
        figures = digits(old.speedup), percent(old.rsd), digits(new.speedup), percent(new.rsd)
        gain = Cell(percent(row.increased_performance), verdict_tone(row))
        tags = (Cell(verdict_text(row), verdict_tone(row)),) * (not row.quiet)
        if row.checked is False and row.verdict is not Verdict.IMPROVED:
            tags += (Cell("output not checked", Tone.WARN),)
        cells.append((_case(row, op, *tags), *map(Cell, figures), gain))
    title = f"Speedup over {rows[0].baseline if one else 'the same baseline on both sides'}"
    remarks = _remarks(rows, name, noisy="noisy, so the change is not proven")
    return Table(title, SPEEDUP_COLUMNS, tuple(cells), remarks)


def _values(rows: Sequence[Contrast], name: _Namer) -> Table:
    first = rows[0]
    unit = Scale.fitting((side.value for row in rows for side in _sides(row)), first.unit)
    spread = any(side.rsd is not None for row in rows for side in _sides(row))
    columns = [Column("case", sort="case"), Column("verdict")]
    for side in ("base", "head"):
        columns += [
            Column(unit.heading(side), numeric=True),
            *[Column("RSD", numeric=True)] * spread,
        ]
    columns += [Column("detectable", numeric=True), Column("change", numeric=True, sort="-change")]
    cells = []
    for row in rows:
        line = [_case(row, name(row)), Cell(verdict_text(row), verdict_tone(row))]
        for reading in _sides(row):
            value = unit.show(reading.value, exact=row.exact)
            line += [Cell(value), *[Cell(percent(reading.rsd))] * spread]
        cells.append(
            (*line, Cell(percent(row.detectable)), Cell(change(row.change), verdict_tone(row)))
        )
    title = "Time" if first.metric == TIME else _metric(first.metric, first.direction)
    return Table(title, tuple(columns), tuple(cells), _remarks(rows, name))


def _unchanged(table: Table, *, folded: bool) -> Table:
    return replace(table, title=f"{table.title}: {len(table.rows):,} unchanged", folded=folded)


def _broken(rows: Sequence[Contrast], name: _Namer) -> Table:
    cells = tuple(
        (_case(row, _titled(row, name)), Cell(verdict_text(row), Tone.BAD)) for row in rows
    )
    columns = Column("case"), Column("verdict")
    title = f"Broken in head: {count(len(rows), 'case')}"
    return Table(title, columns, cells, _remarks(rows, name))


def _alone(title: str, rows: Sequence[Contrast], name: _Namer) -> Table:
    cells = []
    for row in rows:
        values = (side.value for side in (row.head, row.base) if side and side.value is not None)
        value = next((amount(each, row.unit) for each in values), "")
        cells.append((_case(row, _titled(row, name)), Cell(value)))
    columns = Column("case"), Column("value", numeric=True)
    return Table(title, columns, tuple(cells), _remarks(rows, name), len(rows) > 10)


def _remarks(rows: Sequence[Contrast], name: _Namer, noisy: str = "") -> tuple[Remark, ...]:
    """One remark for each distinct message, however many rows have it."""
    groups: dict[str, list[Contrast]] = {}
    for row in rows:
        if text := row.message or (noisy if row.verdict is Verdict.NOISY else ""):
            groups.setdefault(text, []).append(row)
    return tuple(
        Remark(
            ", ".join(_titled(row, name) for row in group[:NAMED]) + _more(len(group)),
            text,
            verdict_tone(group[0]),
        )
        for text, group in groups.items()
    )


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
            _metric(each.metric, each.direction),
        )
        rows.append(tuple(map(Cell, (*names, *figures[: len(titles)]))))
    columns = Column("suite"), Column("metric"), *(Column(each, numeric=True) for each in titles)
    return Table("Geomeans", columns, tuple(rows), folded=len(rows) > 10)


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
    return flat_table(titles.split(), rows)
