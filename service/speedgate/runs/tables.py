"""A run as speedup tables."""

import statistics
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from speedgate.model import (
    OTHER_OUTPUT,
    TIME,
    Baseline,
    Direction,
    Result,
    Run,
    RunStatus,
    Standing,
    Status,
    Suite,
    abbreviated,
)
from speedgate.model.names import differences
from speedgate.render.figures import Scale, amount, count, digits, percent, span, times
from speedgate.render.tables import (
    Cell,
    Column,
    Document,
    Remark,
    Table,
    Tone,
    fields_of,
    flat_table,
    list_document,
)

if TYPE_CHECKING:
    from speedgate.runs.schemas import ResultFilter

R = TypeVar("R", bound=Result)

TONES = {
    Status.OK: Tone.WARN,
    Status.INCORRECT: Tone.BAD,
    Status.FAILED: Tone.BAD,
    Status.SKIPPED: Tone.MUTED,
}
STANDING_TONES = {Standing.FASTER: Tone.GOOD, Standing.TIE: Tone.PLAIN, Standing.SLOWER: Tone.BAD}

BY_SPEEDUP = "-speedup"

TRAFFIC = "bytes"
"""The counter that is shown as GB/s."""


def run_document(run: Run, shown: "ResultFilter | None" = None) -> Document:
    """A filter narrows the tables. The tally always covers the whole run."""
    results = shown.of(run.results) if shown else run.results
    broken = run.status is RunStatus.FAILED or any(each.status.broken for each in run.results)
    lead = [run.message, tally(run.results), _extent(run), where(run)]
    if shown and (shown.q or shown.filters):
        named = {"search": shown.q} | shown.filters
        terms = ", ".join(f"{name} = {value}" for name, value in named.items() if value)
        lead.append(f"The filter ({terms}) shows {len(results):,} of them.")
    return Document(
        title=f"Run {run.id}: {run.status}",
        tone=Tone.BAD if broken else Tone.PLAIN,
        lead=tuple(line for line in lead if line),
        tables=speedup_tables(results),
    )


def _extent(run: Run) -> str:
    """What the run has not measured."""
    parts = []
    if run.total and run.done < run.total:
        parts.append(f"{run.total - run.done:,} of its {count(run.total, 'case')} have no result.")
    if run.filter:
        parts.append(f'It measured only the cases whose id contains "{run.filter}".')
    if run.cases:
        parts.append("It measured only the suspects of an earlier run.")
    return " ".join(parts)


def where(run: Run) -> str:
    """The code and the machine that a run measured."""
    if run.testbed is None:
        return ""
    commit = f" at {abbreviated(run.commit)}" if run.commit else ""
    changes = " with uncommitted changes" if run.dirty else ""
    base = f", paired with {abbreviated(run.base)}" if run.paired and run.base else ""
    how = f"from {run.tool}" if run.tool else f"{run.preset} preset"
    return f"{run.branch}{commit}{changes}{base}; {how}; {run.testbed}"


def tally(results: Sequence[Result]) -> str:
    if not results:
        return ""
    statuses = Counter(each.status for each in results)
    parts = [f"{statuses[status]} {status}" for status in Status if statuses[status]]
    noun = "case" if len({each.metric for each in results}) == 1 else "result"
    doubts = f" ({text})" if (text := output_doubts(results)) else ""
    return f"{count(len(results), noun)}: {', '.join(parts)}{doubts}"


def output_doubts(results: Sequence[Result]) -> str:
    """How many of the results are `ok` although nothing shows that their output is right."""
    counts = {
        "with another output than the base": sum(each.output_differs for each in results),
        "not checked": sum(each.checked is False and not each.output_differs for each in results),
    }
    return ", ".join(f"{number:,} {what}" for what, number in counts.items() if number)


def progress_line(result: Result) -> str:
    if result.value is None:
        return f"{result.title}: {result.status}"
    best = result.headline
    against = f", {times(best.speedup)} over {best.name}" if best else ""
    if best and result.speedup is None:
        against = f", against {amount(best.value, result.unit)} for {best.name}"
    pairs = result.base.log_ratios if result.base else ()
    if pairs:
        against += f" ({len(pairs)} pairs)"
    return f"{result.title}: {amount(result.value, result.unit)}{against}"


def speedup_tables(results: Sequence[Result]) -> tuple[Table, ...]:
    return tuple(Layout(group).table(group) for group in groups(results).values())


def groups(results: Iterable[R]) -> dict[tuple[str, str, str], list[R]]:
    """The results of each table: one suite, metric and unit."""
    found: dict[tuple[str, str, str], list[R]] = {}
    for result in results:
        found.setdefault((result.suite, result.metric, result.unit), []).append(result)
    return found


def geomean_speedup(results: Iterable[Result]) -> float | None:
    speedups = [speedup for each in results if (speedup := each.speedup)]
    return statistics.geometric_mean(speedups) if speedups else None


def has_unchecked_speedups(results: Iterable[Result]) -> bool:
    return any(each.speedup and each.checked is False for each in results)


def geomean_text(results: Sequence[Result]) -> str:
    doubt = " (not all checked)" if has_unchecked_speedups(results) else ""
    return times(geomean_speedup(results)) + doubt


def speedup_tone(result: Result, baseline: Baseline) -> Tone:
    return Tone.WARN if result.checked is False else STANDING_TONES[baseline.standing]


def gigabytes_per_second(variant: Result | Baseline | None) -> float | None:
    if variant is None or not variant.value or TRAFFIC not in variant.counters:
        return None
    return variant.counters[TRAFFIC] / variant.value / 1e9


class Layout:
    """The title, unit and columns that suit one group of results, whichever of them are shown."""

    def __init__(self, group: Sequence[Result]) -> None:
        first = group[0]
        baselines = [baseline for each in group for baseline in each.baselines]
        values = [*(each.value for each in group), *(each.value for each in baselines)]
        counted = dict.fromkeys(name for each in group for name in each.counters)
        self._unit = Scale.fitting(values, first.unit)
        self._counters = [name for name in counted if name != TRAFFIC]
        self._with_rates = TRAFFIC in counted
        self._with_baselines = bool(baselines)
        self.title = _title(group)
        self.columns = self._columns(timed=first.metric == TIME)

    def table(self, shown: Sequence[Result]) -> Table:
        rows = tuple(row for each in shown for row in self.rows(each))
        return Table(self.title, self.columns, rows, remarks(shown))

    def rows(self, result: Result) -> list[tuple[Cell, ...]]:
        """The first row has the fastest baseline; the others are muted."""
        return [(*row, *[Cell()] * (len(self.columns) - len(row))) for row in self._rows(result)]

    def _columns(self, *, timed: bool) -> tuple[Column, ...]:
        heading = self._unit.heading(TIME if timed else "value")
        rates = [Column("GB/s", numeric=True)] * self._with_rates
        theirs = [
            Column("baseline"),
            Column(heading, numeric=True),
            Column("RSD", numeric=True),
            *rates,
            Column("speedup" if timed else "ratio", numeric=True, sort=BY_SPEEDUP),
        ]
        return (
            Column("case", sort="case"),
            Column(heading, numeric=True, sort="-value"),
            Column("RSD", numeric=True, sort="-rsd"),
            *rates,
            *(theirs if self._with_baselines else ()),
            *(Column(name, numeric=True) for name in ("95% interval", *self._counters)),
        )

    def _timing(
        self, variant: Result | Baseline, tone: Tone = Tone.PLAIN, *, exact: bool
    ) -> list[Cell]:
        texts = [self._unit.show(variant.value, exact=exact), percent(variant.rsd)]
        if self._with_rates:
            texts.append(digits(gigabytes_per_second(variant)))
        return [Cell(text, tone) for text in texts]

    def _rows(self, result: Result) -> Iterator[list[Cell]]:
        if result.value is None:
            yield [Cell(result.label), Cell(result.status, TONES[result.status])]
            return
        show, counters = self._unit.show, self._counters
        own = [Cell(result.label), *self._timing(result, exact=result.exact)]
        if not result.baselines:
            interval = _interval(result, show)
            rest = [Cell()] * (len(own) + 2) if self._with_baselines else [Cell(interval)]
            yield own + rest + [Cell(_figure(result.counters.get(name))) for name in counters]
        for baseline in result.baselines:
            first = baseline is result.headline
            tone = Tone.PLAIN if first else Tone.MUTED
            pairs = [(result.counters.get(name), baseline.counters.get(name)) for name in counters]
            yield [
                *(own if first else [Cell()] * len(own)),
                Cell(baseline.name, tone),
                *self._timing(baseline, tone, exact=result.exact),
                _speedup_cell(result, baseline) if first else Cell(times(baseline.speedup), tone),
                Cell(_interval(baseline, digits), tone),
                *(Cell(" vs ".join(filter(None, map(_figure, pair))), tone) for pair in pairs),
            ]


def _speedup_cell(result: Result, baseline: Baseline) -> Cell:
    tags = (Cell("not checked", Tone.WARN),) if result.checked is False else ()
    return Cell(times(baseline.speedup), speedup_tone(result, baseline), tags=tags)


def remarks(results: Iterable[Result]) -> tuple[Remark, ...]:
    said = ((each, OTHER_OUTPUT if each.output_differs else each.message) for each in results)
    return tuple(Remark(each.label, text, TONES[each.status]) for each, text in said if text)


def _title(group: Sequence[Result]) -> str:
    first = group[0]
    suite = first.suite if first.metric == TIME else f"{first.suite}, {first.metric}"
    if first.direction is Direction.HIGHER:
        suite += " (higher is better)"
    if sum(each.speedup is not None for each in group) < 2:
        return suite
    return f"{suite}: geomean {geomean_text(group)} over the fastest baseline"


def _interval(of: Result | Baseline, show: Callable[[float | None], str]) -> str:
    """The interval, or nothing if it has no width: another tool gave only a single value."""
    return "" if of.low == of.high else span(show(of.low), show(of.high))


def _figure(value: float | None) -> str:
    return f"{value:,.0f}" if value is not None and value == round(value) else digits(value)


SPEEDUP_COLUMNS = {"speedup": "speedup", "low": "speedup_low", "high": "speedup_high"}


def flat_run(run: Run) -> Table:
    """One row for each case and baseline."""
    own = ("metric", "unit", "status", "value", "low", "high", "rsd")
    theirs = {"name": "baseline", "value": "baseline_value", "rsd": "baseline_rsd"}
    theirs |= SPEEDUP_COLUMNS
    titles = ("suite", "case", *own, *theirs.values(), "message", "gb_per_s", "baseline_gb_per_s")
    titles += ("checked",)
    rows = (
        (
            result.suite,
            result.label,
            *fields_of(result, own),
            *fields_of(baseline, theirs),
            result.message,
            gigabytes_per_second(result),
            gigabytes_per_second(baseline),
            result.checked,
        )
        for result in run.results
        for baseline in result.baselines or [None]
    )
    return flat_table(titles, rows)


def runs_document(runs: Sequence[Run]) -> Document:
    testbeds = differences(run.testbed for run in runs)
    several = len(testbeds) > 1
    place = ("branch", "commit", *["testbed"] * several)
    titles = ("run", "status", "suites", "cases", *place, "created (UTC)")
    rows = [
        (
            str(run.id or ""),
            run.status,
            ", ".join(run.suites),
            str(run.done),
            run.branch,
            abbreviated(run.commit) + " (dirty)" * run.dirty,
            *[testbeds.get(run.testbed or "", "")] * several,
            f"{run.created:%Y-%m-%d %H:%M}",
        )
        for run in runs
    ]
    return list_document(count(len(runs), "run"), titles, rows)


def suites_document(suites: Sequence[Suite]) -> Document:
    rows = [(each.name, ", ".join(each.pools) or "no worker", each.description) for each in suites]
    return list_document(count(len(suites), "suite"), ("suite", "pools", "description"), rows)
