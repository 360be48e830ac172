"""A run's results as tables: each case's value, and its speedups over its baselines."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from speedgate.model import OTHER_OUTPUT, TIME, Baseline, Result, Standing, Status
from speedgate.model.metrics import COSTS, CPU_TIME
from speedgate.model.results import waiting_text
from speedgate.render.cases import metric_name, with_direction
from speedgate.render.figures import Scale, digits, percent, span, times
from speedgate.render.tables import Cell, Column, Remark, Tone
from speedgate.render.terms import SURE
from speedgate.runs.arrangement import Arrangement, Block, ResultTable, result_tables
from speedgate.runs.outline import Average

R = TypeVar("R", bound=Result)

TONES = {
    Status.OK: Tone.WARN,
    Status.INCORRECT: Tone.BAD,
    Status.FAILED: Tone.BAD,
    Status.SKIPPED: Tone.MUTED,
}
STANDING_TONES = {Standing.FASTER: Tone.GOOD, Standing.TIE: Tone.PLAIN, Standing.SLOWER: Tone.BAD}

VISIBLE = 0.02
QUOTIENT = (
    "A speedup compares timings that were taken next to each other, which cancels changes in the "
    "machine's speed. So it can differ from the quotient of the two times."
)

TRAFFIC = "bytes"
"""The counter that is shown as GB/s."""


def speedup_tables(
    results: Sequence[Result], view: Arrangement, *, paired: bool = False
) -> list[ResultTable]:
    """In a `paired` run these follow the table of old against new, which has the remarks."""
    tables: list[ResultTable] = []
    abreast = {} if paired or view.across else _with_several_costs(results)
    for suite, group in abreast.items():
        tables += result_tables(suite, group, _block, _remarks, view)
    for (suite, metric, _), group in groups(results).items():
        follows = paired or (suite in abreast and metric in COSTS)
        if shown := _detailed(group) if follows else group:
            remarks = (lambda _: ()) if follows else _remarks
            tables += result_tables(_title(shown, paired, view), shown, _block, remarks, view)
    return list(map(_with_quotient_note, tables))


def _with_quotient_note(table: ResultTable) -> ResultTable:
    results = (each for row in table.results for each in row if each.value and each.metric == TIME)
    errors = (
        b.speedup * (each.value or 0) / b.value - 1 for each in results for b in each.baselines
    )
    if all(abs(each) < VISIBLE for each in errors):
        return table
    return replace(table, caption=f"{table.caption} {QUOTIENT}".lstrip())


def _detailed(results: Iterable[Result]) -> list[Result]:
    """The results that have more figures than a table of several blocks has room for."""
    return [each for each in results if each.baselines or each.counters]


def _with_several_costs(results: Iterable[Result]) -> dict[str, list[Result]]:
    """By suite, the results to show side by side: times, CPU times and instructions."""
    found: dict[str, list[Result]] = {}
    for result in results:
        if result.metric in COSTS:
            found.setdefault(result.suite, []).append(result)
    return {suite: own for suite, own in found.items() if len({each.metric for each in own}) > 1}


def groups(results: Iterable[R]) -> dict[tuple[str, str, str], list[R]]:
    """The results that share a title: one suite, metric and unit."""
    found: dict[tuple[str, str, str], list[R]] = {}
    for result in results:
        found.setdefault((result.suite, result.metric, result.unit), []).append(result)
    return found


def speedup_tone(result: Result, baseline: Baseline) -> Tone:
    return Tone.WARN if result.checked is False else STANDING_TONES[baseline.standing]


def gigabytes_per_second(variant: Result | Baseline | None) -> float | None:
    if variant is None or not variant.value or TRAFFIC not in variant.counters:
        return None
    return variant.counters[TRAFFIC] / variant.value / 1e9


def group_title(first: Result) -> str:
    """The suite, and the metric unless that is time."""
    named = first.suite if first.metric == TIME else f"{first.suite}, {metric_name(first)}"
    return with_direction(named, first.direction)


def _title(group: Sequence[Result], paired: bool, view: Arrangement) -> str:
    title = group_title(group[0]) + ", the new code" * paired
    average = view.averages[group[0].suite] if view.averages else Average.of(group)
    if average.cases >= 2 and group[0].metric == TIME:
        return f"{title}: on average {average.text} over the fastest baseline"
    return title + " against its baselines" * (paired and any(each.baselines for each in group))


def _remarks(results: Iterable[Result]) -> tuple[Remark, ...]:
    remarks = []
    for each in results:
        message = OTHER_OUTPUT if each.output_differs else each.message
        for text in filter(None, [message, waiting_text(each.waiting) if each.waiting else None]):
            remarks.append(Remark(each.label, text, TONES[each.status]))
    return tuple(remarks)


def _block(results: Sequence[Result], abreast: int) -> Block:
    return _Brief(results) if abreast else _Whole(results)


class _Brief:
    """One of several blocks side by side: the value, and the speedup over the fastest baseline."""

    def __init__(self, results: Sequence[Result]) -> None:
        self._unit = Scale.for_column((each.value for each in results), results[0].unit)
        value, speedup = _headings(results[0], self._unit)
        against = {each.headline.name for each in results if each.headline}
        self._name_baselines = len(against) > 1
        if len(against) == 1:
            speedup += f" over {min(against)}"
        self.columns: Sequence[Column] = (
            Column(value, numeric=True),
            Column("RSD", numeric=True),
            *[Column(speedup, numeric=True)] * bool(against),
            *[Column("against")] * self._name_baselines,
        )

    def rows(self, result: Result) -> list[list[Cell]]:
        if result.value is None:
            return [[Cell(result.status, TONES[result.status])]]
        value = self._unit.show(result.value, exact=result.exact)
        cells = [Cell(value), Cell(percent(result.rsd, fine=self._unit.fine))]
        if best := result.headline:
            cells.append(_speedup_cell(result, best, self._unit))
            cells += [Cell(best.name)] * self._name_baselines
        return [cells]


class _Whole:
    """All the figures of a result, with a row for each of its baselines."""

    def __init__(self, group: Sequence[Result]) -> None:
        first = group[0]
        baselines = [baseline for each in group for baseline in each.baselines]
        values = [*(each.value for each in group), *(each.value for each in baselines)]
        counted = dict.fromkeys(name for each in group for name in each.counters)
        self._unit = Scale.for_column(values, first.unit)
        self._counters = [name for name in counted if name != TRAFFIC]
        self._with_rates = TRAFFIC in counted
        self._with_baselines = bool(baselines)
        self.columns: Sequence[Column] = self._columns(first)

    def _columns(self, first: Result) -> tuple[Column, ...]:
        value, speedup = _headings(first, self._unit)
        rates = [Column("GB/s", numeric=True)] * self._with_rates
        theirs = [
            Column("baseline"),
            Column(f"its {value}", numeric=True),
            Column("RSD", numeric=True),
            *[Column("its GB/s", numeric=True)] * self._with_rates,
            Column(speedup, numeric=True, sort="-speedup", answer=True),
        ]
        return (
            Column(value, numeric=True, sort="-value"),
            Column("RSD", numeric=True, sort="-rsd"),
            *rates,
            *(theirs if self._with_baselines else ()),
            Column(SURE, numeric=True, answer=self._with_baselines),
            *(Column(name, numeric=True) for name in self._counters),
        )

    def _timing(
        self, variant: Result | Baseline, tone: Tone = Tone.PLAIN, *, exact: bool
    ) -> list[Cell]:
        unit = self._unit
        texts = [unit.show(variant.value, exact=exact), percent(variant.rsd, fine=unit.fine)]
        if self._with_rates:
            texts.append(digits(gigabytes_per_second(variant)))
        return [Cell(text, tone) for text in texts]

    def rows(self, result: Result) -> list[list[Cell]]:
        """The first row has the fastest baseline; the others are muted."""
        if result.value is None:
            return [[Cell(result.status, TONES[result.status])]]
        own = self._timing(result, exact=result.exact)
        if result.baselines:
            return [self._against(result, baseline, own) for baseline in result.baselines]
        interval = _interval(result, self._unit.show)
        rest = [Cell()] * (len(own) + 3) if self._with_baselines else [Cell(interval)]
        return [own + rest + [Cell(_figure(result.counters.get(name))) for name in self._counters]]

    def _against(self, result: Result, baseline: Baseline, own: list[Cell]) -> list[Cell]:
        first, fine = baseline is result.headline, self._unit.fine
        tone = Tone.PLAIN if first else Tone.MUTED
        muted = Cell(times(baseline.speedup, fine=fine), tone)
        pairs = [(result.counters.get(n), baseline.counters.get(n)) for n in self._counters]
        return [
            *(own if first else [Cell()] * len(own)),
            Cell(baseline.name, tone),
            *self._timing(baseline, tone, exact=result.exact),
            _speedup_cell(result, baseline, self._unit) if first else muted,
            Cell(_interval(baseline, partial(digits, fine=fine)), tone),
            *(Cell(" vs ".join(filter(None, map(_figure, pair))), tone) for pair in pairs),
        ]


def _headings(first: Result, unit: Scale) -> tuple[str, str]:
    """The titles of the value and of its ratio to a baseline's. Only a time has a speedup."""
    if first.metric in (TIME, CPU_TIME):
        return unit.heading(COSTS[first.metric]), "speedup"
    return unit.short_heading("value"), "ratio"


def _speedup_cell(result: Result, baseline: Baseline, unit: Scale) -> Cell:
    tags = (Cell("not checked", Tone.WARN),) if result.checked is False else ()
    return Cell(times(baseline.speedup, fine=unit.fine), speedup_tone(result, baseline), tags=tags)


def _interval(of: Result | Baseline, show: Callable[[float | None], str]) -> str:
    """The interval, or nothing if it has no width: another tool gave only a single value."""
    return "" if of.low == of.high else span(show(of.low), show(of.high))


def _figure(value: float | None) -> str:
    return f"{value:,.0f}" if value is not None and value == round(value) else digits(value)
