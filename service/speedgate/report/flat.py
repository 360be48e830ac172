"""Every figure unrounded, in one table: for spreadsheets."""

from collections.abc import Iterable

from speedgate.model import Comparison, Point, Run, SeriesHistory, Status
from speedgate.report.runs import gigabytes_per_second
from speedgate.report.series import version_changes
from speedgate.report.tables import Cell, Column, Table

SPEEDUP = {"speedup": "speedup", "low": "speedup_low", "high": "speedup_high"}


def flat_run(run: Run) -> Table:
    """One row for each case and baseline."""
    own = ("metric", "unit", "status", "value", "low", "high", "rsd")
    theirs = {"name": "baseline", "value": "baseline_value", "rsd": "baseline_rsd"} | SPEEDUP
    titles = ("suite", "case", *own, *theirs.values(), "message", "gb_per_s", "baseline_gb_per_s")
    rows = (
        (
            result.suite,
            result.label,
            *_fields(result, own),
            *_fields(baseline, theirs),
            result.message,
            gigabytes_per_second(result),
            gigabytes_per_second(baseline),
        )
        for result in run.results
        for baseline in result.baselines or [None]
    )
    return _table(titles, rows)


def flat_comparison(comparison: Comparison) -> Table:
    titles = "suite case metric unit direction verdict warning base base_rsd head head_rsd change "
    titles += "baseline speedup_old speedup_new increased_performance detectable message"
    rows = (
        (
            *(row.suite, row.label, row.metric, row.unit, row.direction, row.verdict, row.warning),
            *_fields(row.base, ("value", "rsd")),
            *_fields(row.head, ("value", "rsd")),
            *(row.change, row.baseline),
            *(side and side.speedup for side in (row.base, row.head)),
            *(row.increased_performance, row.detectable, row.message),
        )
        for row in comparison.rows
    )
    return _table(titles.split(), rows)


def flat_history(history: SeriesHistory) -> Table:
    """One row for each run and baseline."""
    own = ("value", "low", "high", "source")
    theirs = {"name": "baseline", "value": "baseline_value"} | SPEEDUP
    place = ("run", "commit", "dirty", "date", "status", "unit")
    steps = {step.run: step.after - step.before for step in history.steps}
    versions = version_changes(history)
    rows = (
        (
            entry.run,
            entry.commit,
            str(entry.dirty).lower(),
            entry.date.isoformat(),
            getattr(entry, "status", Status.OK),
            history.unit,
            *_fields(entry, own),
            *_fields(baseline, theirs),
            steps.get(entry.run),
            versions.get(entry.run),
            getattr(entry, "message", None),
        )
        for entry in history.entries
        for baseline in (isinstance(entry, Point) and entry.baselines) or [None]
    )
    return _table((*place, *own, *theirs.values(), "step", "versions", "message"), rows)


def _fields(owner: object, names: Iterable[str]) -> list[object]:
    return [getattr(owner, name, None) for name in names]


def _table(titles: Iterable[str], rows: Iterable[Iterable[object]]) -> Table:
    cells = tuple(tuple(Cell("" if value is None else str(value)) for value in row) for row in rows)
    return Table("", tuple(map(Column, titles)), cells)
