"""Time whole chains of 2,000 terms, which take `_optimized_add` too long for `speedgate run`.

The baseline is called once, with calls of `add` before and after it, so there is no interval.
docs/sums.md has the results.

    python benchmarks/long_chains.py constant coefficients
"""

import argparse
import gc
import statistics
import time
from collections.abc import Callable
from typing import Any

from speedgate import Variants
from speedgate.suites.symbolic import running_sum


def timed(variants: Variants, call: Callable[[Any], Any]) -> tuple[float, Any]:
    terms = variants.setup()
    start = time.perf_counter()
    result = call(terms)
    return time.perf_counter() - start, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="+", choices=["symbols", "constant", "coefficients"])
    parser.add_argument("--terms", type=int, default=2000)
    options = parser.parse_args()
    gc.disable()
    print("| Kind | Terms | `add` (ms) | `_optimized_add` (ms) | Speedup |\n|---|--:|--:|--:|--:|")
    for kind in options.kinds:
        variants = running_sum(kind, options.terms)
        calls = [timed(variants, variants.candidate) for _ in range(5)]
        theirs, expected = timed(variants, variants.baselines["_optimized_add"])
        calls += [timed(variants, variants.candidate) for _ in range(5)]
        if not all(variants.check(actual, expected) for _, actual in calls):
            raise SystemExit(f"{kind}: add differs from _optimized_add")
        ours = statistics.median(seconds for seconds, _ in calls)
        times = f"{ours * 1e3:,.1f} | {theirs * 1e3:,.0f}"
        print(f"| {kind} | {options.terms:,} | {times} | {theirs / ours:,.1f}× |", flush=True)


if __name__ == "__main__":
    main()
