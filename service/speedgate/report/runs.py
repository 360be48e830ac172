"""A run as speedup tables."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from speedgate.model import TIME, Baseline, Direction, Result, Run, RunStatus, Status
from speedgate.report.figures import Scale, amount, count, digits, percent, times
from speedgate.report.tables import Cell, Column, Document, Remark, Table, Tone

TONES = {
    Status.OK: Tone.WARN,
    Status.INCORRECT: Tone.BAD,
    Status.FAILED: Tone.BAD,
    Status.SKIPPED: Tone.MUTED,
}

TRAFFIC = "bytes"
"""The counter that is shown as GB/s."""


def run_document(run: Run) -> Document:
    broken = run.status is RunStatus.FAILED or any(each.status.broken for each in run.results)
    lead = [run.message, tally(run.results), where(run)]
    return Document(
        title=f"Run {run.id}: {run.status}",
        tone=Tone.BAD if broken else Tone.PLAIN,
        lead=tuple(line for line in lead if line),
        tables=speedup_tables(run.results),
    )


def where(run: Run) -> str:
    """The code and the machine that a run measured."""
    if run.testbed is None:
        return ""
    commit = f" at {run.commit[:10]}" if run.commit else ""
    changes = " with uncommitted changes" if run.dirty else ""
    base = f", paired with {run.base[:10]}" if run.paired and run.base else ""
    how = f"from {run.tool}" if run.tool else f"{run.preset} preset"
    return f"{run.branch}{commit}{changes}{base}; {how}; {run.testbed}"


def tally(results: Sequence[Result]) -> str:
    if not results:
        return ""
    statuses = Counter(each.status for each in results)
    parts = [f"{statuses[status]} {status}" for status in Status if statuses[status]]
    noun = "case" if len({each.metric for each in results}) == 1 else "result"
    return f"{count(len(results), noun)}: {', '.join(parts)}"


def progress_line(result: Result) -> str:
    if result.value is None:
        return f"{result.title}: {result.status}"
    best = result.headline
    against = f", {times(best.speedup)} over {best.name}" if best else ""
    pairs = result.base.log_ratios if result.base else ()
    if pairs:
        against += f" ({len(pairs)} pairs)"
    return f"{result.title}: {amount(result.value, result.unit)}{against}"


def speedup_tables(results: Sequence[Result]) -> tuple[Table, ...]:
    """One table for each suite, metric and unit."""
    groups: dict[tuple[str, str, str], list[Result]] = {}
    for result in results:
        groups.setdefault((result.suite, result.metric, result.unit), []).append(result)
    return tuple(map(_suite_table, groups.values()))


def speedup_tone(baseline: Baseline) -> Tone:
    """Plain where the interval holds 1: a tie."""
    if baseline.low > 1:
        return Tone.GOOD
    return Tone.BAD if baseline.high < 1 else Tone.PLAIN


def gigabytes_per_second(variant: Result | Baseline | None) -> float | None:
    if variant is None or not variant.value or TRAFFIC not in variant.counters:
        return None
    return variant.counters[TRAFFIC] / variant.value / 1e9


@dataclass(frozen=True)
class _Layout:
    """What the rows of one suite's table share."""

    unit: Scale
    counters: Sequence[str]
    with_rates: bool

    def timing(self, variant: Result | Baseline, tone: Tone = Tone.PLAIN) -> list[Cell]:
        exact = isinstance(variant, Result) and variant.exact
        texts = [self.unit.show(variant.value, exact=exact), percent(variant.rsd)]
        if self.with_rates:
            texts.append(digits(gigabytes_per_second(variant)))
        return [Cell(text, tone) for text in texts]


def _suite_table(results: Sequence[Result]) -> Table:
    first = results[0]
    suite = first.suite if first.metric == TIME else f"{first.suite}, {first.metric}"
    if first.direction is Direction.HIGHER:
        suite += " (higher is better)"
    baselines = [baseline for each in results for baseline in each.baselines]
    values = [*(each.value for each in results), *(each.value for each in baselines)]
    unit = Scale.fitting(values, first.unit)
    counted = dict.fromkeys(name for each in results for name in each.counters)
    layout = _Layout(unit, [name for name in counted if name != TRAFFIC], TRAFFIC in counted)
    titles = (
        unit.heading(TIME if first.metric == TIME else "value"),
        "RSD",
        *["GB/s"] * layout.with_rates,
    )
    timing = [Column(title, numeric=True) for title in titles]
    interval = Column("95% interval", numeric=True)
    if baselines:
        rest = [Column("baseline"), *timing, Column("speedup", numeric=True), interval]
    else:
        rest = [interval]
    counters = [Column(name, numeric=True) for name in layout.counters]
    columns = (Column("case"), *timing, *rest, *counters)
    rows = [row for each in results for row in _rows(each, layout, bool(baselines))]

    headlines = [each.headline.speedup for each in results if each.headline]
    mean = statistics.geometric_mean(headlines) if len(headlines) > 1 else None
    return Table(
        title=f"{suite}: geomean {times(mean)} over the fastest baseline" if mean else suite,
        columns=columns,
        rows=tuple((*row, *[Cell()] * (len(columns) - len(row))) for row in rows),
        remarks=tuple(
            Remark(each.label, each.message, TONES[each.status]) for each in results if each.message
        ),
    )


def _rows(result: Result, layout: _Layout, with_baselines: bool) -> Iterator[list[Cell]]:
    """The first row has the fastest baseline; the others are muted."""
    if result.value is None:
        yield [Cell(result.label), Cell(result.status, TONES[result.status])]
        return
    unit, counters = layout.unit, layout.counters
    own = [Cell(result.label), *layout.timing(result)]
    if not result.baselines:
        interval = f"{unit.show(result.low)}–{unit.show(result.high)}" if result.low else ""
        rest = [Cell()] * (len(own) + 2) if with_baselines else [Cell(interval)]
        yield own + rest + [Cell(_figure(result.counters.get(name))) for name in counters]
    for baseline in result.baselines:
        tone = Tone.PLAIN if baseline is result.headline else Tone.MUTED
        figures = [(result.counters.get(name), baseline.counters.get(name)) for name in counters]
        yield [
            *(own if baseline is result.headline else [Cell()] * len(own)),
            Cell(baseline.name, tone),
            *layout.timing(baseline, tone),
            Cell(times(baseline.speedup), speedup_tone(baseline) if tone is Tone.PLAIN else tone),
            Cell(f"{digits(baseline.low)}–{digits(baseline.high)}", tone),
            *(Cell(" vs ".join(filter(None, map(_figure, pair))), tone) for pair in figures),
        ]


def _figure(value: float | None) -> str:
    return f"{value:,.0f}" if value is not None and value == round(value) else digits(value)


def flat_table(run: Run) -> Table:
    """Every figure unrounded, one row for each case and baseline: for spreadsheets."""
    own = ("metric", "unit", "status", "value", "low", "high", "rsd")
    theirs = {"name": "baseline", "value": "baseline_value", "rsd": "baseline_rsd"}
    theirs |= {"speedup": "speedup", "low": "speedup_low", "high": "speedup_high"}
    titles = ("suite", "case", *own, *theirs.values(), "message", "gb_per_s", "baseline_gb_per_s")
    rows = [
        (
            result.suite,
            result.label,
            *(getattr(result, name) for name in own),
            *(getattr(baseline, name, None) for name in theirs),
            result.message,
            gigabytes_per_second(result),
            gigabytes_per_second(baseline),
        )
        for result in run.results
        for baseline in result.baselines or [None]
    ]
    cells = tuple(tuple(Cell("" if value is None else str(value)) for value in row) for row in rows)
    return Table(f"Run {run.id}", tuple(map(Column, titles)), cells)
