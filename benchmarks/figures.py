"""Measure chosen cases of a built-in suite's full preset, and print rows for the docs' tables.

    python benchmarks/figures.py partition whole_model 'chain=gelu'

It measures as `speedgate run --preset full` does, but takes several regular expressions, stores
nothing, and by default samples for half as long in half as many processes.
"""

import argparse
import re
from dataclasses import replace

from speedgate.measure.kinds.discovery import find_suites
from speedgate.measure.kinds.single import SuiteMeasurement
from speedgate.measure.processes.lock import machine_lock
from speedgate.measure.processes.turns import BUDGETS
from speedgate.model import BUILTIN_NAMES, Preset, Request, Result, Status
from speedgate.render.figures import amount, digits, times
from speedgate.runs.speedups import gigabytes_per_second
from speedgate.settings import load_settings


def row(result: Result) -> str:
    if result.status is not Status.OK or result.value is None:
        return f"| {result.label} | {result.status}: {result.message} |"
    speedups = (
        f"{each.name} {times(each.speedup)} ({digits(each.low)}–{digits(each.high)})"
        for each in result.baselines
    )
    variants = (result, *result.baselines)
    counters = (
        f"{name} {' / '.join(format(each.counters[name], ',g') for each in variants)}"
        for name in result.counters
        if name != "bytes"
    )
    cells = (result.label, amount(result.value), digits(gigabytes_per_second(result)))
    return f"| {' | '.join(cells)} | {'; '.join(speedups)} | {'; '.join(counters)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("suite", choices=BUILTIN_NAMES)
    parser.add_argument("patterns", nargs="*", default=[""], help="to search each case's label for")
    parser.add_argument("--processes", type=int, default=4)
    options = parser.parse_intermixed_args()

    (suite,) = find_suites([options.suite])
    request = Request(suites=(suite.name,), preset=Preset.FULL)
    effort = replace(BUDGETS[Preset.FULL], processes=options.processes, seconds=0.5)
    bench = SuiteMeasurement(suite, request, None, lambda: None, effort)
    with machine_lock(load_settings().lock, "benchmarks/figures.py", print, lambda: None):
        try:
            for case in bench.cases():
                if case.status is not Status.OK:
                    print(row(case))
                elif any(re.search(pattern, case.label) for pattern in options.patterns):
                    print(row(bench.measure(case)), flush=True)
        finally:
            bench.close()


if __name__ == "__main__":
    main()
