"""A run as speedup tables."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from speedgate.model import Baseline, Result, Run, RunStatus, Status
from speedgate.report.figures import TimeUnit, count, digits, duration, percent, times
from speedgate.report.tables import Cell, Column, Document, Remark, Table, Tone

TONES = {
    Status.OK: Tone.WARN,
    Status.INCORRECT: Tone.BAD,
    Status.FAILED: Tone.BAD,
    Status.SKIPPED: Tone.MUTED,
}

BYTES = "bytes"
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
    return f"{run.branch}{commit}{changes}{base}; {run.preset} preset; {run.testbed}"


def tally(results: Sequence[Result]) -> str:
    if not results:
        return ""
    statuses = Counter(each.status for each in results)
    parts = [f"{statuses[status]} {status}" for status in Status if statuses[status]]
    return f"{count(len(results), 'case')}: {', '.join(parts)}"


def progress_line(result: Result) -> str:
    if result.value is None:
        return f"{result.case_id}: {result.status}"
    best = result.headline
    against = f", {times(best.speedup)} over {best.name}" if best else ""
    pairs = result.base.log_ratios if result.base else ()
    if pairs:
        against += f" ({len(pairs)} pairs)"
    return f"{result.case_id}: {duration(result.value)}{against}"


def speedup_tables(results: Sequence[Result]) -> tuple[Table, ...]:
    """One table for each suite."""
    suites: dict[str, list[Result]] = {}
    for result in results:
        suites.setdefault(result.suite, []).append(result)
    return tuple(_suite_table(name, members) for name, members in suites.items())


def speedup_tone(baseline: Baseline) -> Tone:
    """Plain where the interval holds 1: a tie."""
    if baseline.low > 1:
        return Tone.GOOD
    return Tone.BAD if baseline.high < 1 else Tone.PLAIN


def gigabytes_per_second(variant: Result | Baseline | None) -> float | None:
    if variant is None or not variant.value or BYTES not in variant.counters:
        return None
    return variant.counters[BYTES] / variant.value / 1e9


@dataclass(frozen=True)
class _Layout:
    """What the rows of one suite's table share."""

    unit: TimeUnit
    counters: Sequence[str]
    with_rates: bool

    def timing(self, variant: Result | Baseline, tone: Tone = Tone.PLAIN) -> list[Cell]:
        texts = [self.unit.show(variant.value), percent(variant.rsd)]
        if self.with_rates:
            texts.append(digits(gigabytes_per_second(variant)))
        return [Cell(text, tone) for text in texts]


def _suite_table(suite: str, results: Sequence[Result]) -> Table:
    baselines = [baseline for each in results for baseline in each.baselines]
    unit = TimeUnit.fitting([*(each.value for each in results), *(b.value for b in baselines)])
    counted = dict.fromkeys(name for each in results for name in each.counters)
    layout = _Layout(unit, [name for name in counted if name != BYTES], BYTES in counted)
    titles = (f"time ({unit.name})", "RSD", *["GB/s"] * layout.with_rates)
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
