"""Time `torch.export` of a jagged batch with and without `patch_torch`, and compare the programs.

Each export is the first of its size in a fresh process, so no cache of torch's or sympy's helps it.
The two sides alternate. docs/sums.md has the results.

    python benchmarks/export_time.py 200 --pairs 5
"""

import argparse
import contextlib
import multiprocessing
import statistics
import time
from itertools import accumulate

import torch

from speedgate_passes import patch_torch


class Regroup(torch.nn.Module):
    """Reverses the order of a jagged batch's features, whose lengths are known only at run time."""

    def forward(self, values: torch.Tensor, lengths: torch.Tensor) -> tuple[torch.Tensor, ...]:
        sizes = lengths.tolist()
        for size in sizes:
            torch._check(size >= 0)
        ends = list(accumulate(sizes))
        torch._check(ends[-1] == len(values))
        return torch.cat(values.split(sizes)[::-1]), values.new_zeros(ends[len(ends) // 3])


def export(features: int, patched: bool) -> tuple[float, str]:
    """The seconds that it takes, and the program as text, with its asserts and ranges."""
    with patch_torch() if patched else contextlib.nullcontext():
        # The first export of a process also imports much of torch.
        for count in (2, features):
            inputs = torch.zeros(3 * count), torch.full([count], 3)
            start = time.perf_counter()
            program = torch.export.export(Regroup(), inputs)
            seconds = time.perf_counter() - start
    return seconds, f"{program.graph}\n{sorted(map(str, program.range_constraints.items()))}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("features", type=int)
    parser.add_argument("--pairs", type=int, default=3)
    options = parser.parse_args()
    pairs = []
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for _ in range(options.pairs):
            theirs, expected = pool.apply(export, (options.features, False))
            ours, actual = pool.apply(export, (options.features, True))
            if actual != expected:
                raise SystemExit("the patched export differs from the unpatched one")
            pairs.append((theirs, ours, theirs / ours))
    theirs, ours, speedup = map(statistics.median, zip(*pairs, strict=True))
    ratios = [ratio for _, _, ratio in pairs]
    print("| Features | Unpatched (s) | Patched (s) | Speedup |\n|--:|--:|--:|--:|")
    spread = f"{min(ratios):.2f}–{max(ratios):.2f}"
    print(f"| {options.features:,} | {theirs:.3g} | {ours:.3g} | {speedup:.2f}× ({spread}) |")


if __name__ == "__main__":
    main()
