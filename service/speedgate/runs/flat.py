"""A run's results unrounded, for spreadsheets."""

from collections.abc import Callable, Mapping

from speedgate.model import Result, Run
from speedgate.render.cases import flat_cases
from speedgate.render.tables import Table, fields_of
from speedgate.runs.speedups import gigabytes_per_second

SPEEDUP_COLUMNS = {"speedup": "speedup", "low": "speedup_low", "high": "speedup_high"}


def flat_run(run: Run, more: Mapping[str, Callable[[Result], object]] = {}) -> Table:
    """One row for each case and baseline. `more` has further columns, by their titles."""
    own = ("metric", "unit", "status", "value", "low", "high", "rsd")
    theirs = {"name": "baseline", "value": "baseline_value", "rsd": "baseline_rsd"}
    theirs |= SPEEDUP_COLUMNS
    rates = ("gb_per_s", "baseline_gb_per_s")
    titles = ("suite", "case", *own, *theirs.values(), "message", *rates, "checked", *more)
    rows = []
    for result in run.results:
        for baseline in result.baselines or [None]:
            fields = [result.suite, result.label, *fields_of(result, own)]
            fields += [*fields_of(baseline, theirs), result.message]
            fields += [gigabytes_per_second(result), gigabytes_per_second(baseline), result.checked]
            fields += [column(result) for column in more.values()]
            rows.append((result, fields))
    return flat_cases(titles, rows)
