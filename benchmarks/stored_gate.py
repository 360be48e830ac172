"""How often the stored gate blocks unchanged code, and how often it catches a slowdown.

    python benchmarks/stored_gate.py                 # simulated noise
    python benchmarks/stored_gate.py runs.csv.gz     # a header, then a line of times for each run

A history's own level changes are removed with a running median, which leaves its spikes, its
flapping and its slow runners. Each trial gates one run on those before it. While there are
suspects, later runs stand in for up to two reruns. See docs/error-rates.md.
"""

import argparse
import random
from pathlib import Path

import numpy as np

from speedgate.analysis.verdicts import judging
from speedgate.analysis.verdicts.history import WINDOW, from_history
from speedgate.analysis.verdicts.levels import Floats
from speedgate.analysis.verdicts.past import PastResults
from speedgate.model import Policy, Result, Row, Status

EARLIER_RUNS = (3, 8, 20, WINDOW)
FACTORS = (1.0, 1.1, 1.3)
SMOOTHING = 31
RERUN_GAP = 17


def simulated() -> dict[str, Floats]:
    rng = np.random.default_rng(0)
    return {
        "normal, 1%": np.exp(rng.normal(0, 0.01, (500, 20))),
        "normal, 2%": np.exp(rng.normal(0, 0.02, (500, 20))),
        "normal, 2%, alone": np.exp(rng.normal(0, 0.02, (500, 1))),
        "Student's t with 3 degrees, 2%": np.exp(0.02 * rng.standard_t(3, (500, 20))),
    }


def recorded(path: Path) -> Floats:
    logs = np.log(np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2, comments=None))
    padded = np.pad(logs, ((SMOOTHING // 2,) * 2, (0, 0)), mode="reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, SMOOTHING, axis=0)
    return np.asarray(np.exp(logs - np.median(windows, axis=2)))


def gate(past: Floats, commit: list[Floats]) -> list[Row]:
    rows = [
        [Result(suite="", name=str(n), status=Status.OK, value=each[n]) for each in commit]
        for n in range(past.shape[1])
    ]
    found = from_history(rows, PastResults.of_values(past.T), Policy(), [True] * len(commit))
    return judging.judge(found.evidence, Policy())


def trial(runs: Floats, at: int, earlier: int, planted: int, factor: float) -> list[bool]:
    """Whether it blocked at the first run, whether it did in the end, and whether it was rerun."""
    commit = []
    while True:
        commit.append(runs[(at + RERUN_GAP * len(commit)) % len(runs)].copy())
        commit[-1][planted] *= factor
        rows = gate(runs[max(0, at - earlier) : at], commit)
        blamed = [row.name for row in rows if row.blocks]
        if blamed or len(commit) == 3 or not any(row.suspect for row in rows):
            hit = bool(blamed) if factor == 1 else str(planted) in blamed
            return [hit and len(commit) == 1, hit, len(commit) > 1]


def cell(runs: Floats, earlier: int, trials: int) -> str:
    rng, places = random.Random(0), range(min(WINDOW, len(runs) // 2), len(runs))
    outcomes = [
        [trial(runs, at, earlier, rng.randrange(runs.shape[1]), factor) for factor in FACTORS]
        for at in rng.sample(places, min(trials, len(places)))
    ]
    first, last, rerun = 100 * np.mean(outcomes, axis=0).T
    shown = (f"{same:.1f} / {small:.0f} / {large:.0f}" for same, small, large in (first, last))
    return f"{len(outcomes)} | {' | '.join(shown)} | {rerun[0]:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("histories", nargs="*", type=Path)
    parser.add_argument("--trials", type=int, default=400)
    options = parser.parse_args()
    histories = {path.name: recorded(path) for path in options.histories} or simulated()
    print("In percent: unchanged runs blocked / 10% caught / 30% caught.\n")
    print("| History | Rows | Earlier runs | Trials | One run | With reruns | Rerun |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, runs in histories.items():
        for earlier in EARLIER_RUNS:
            figures = cell(runs, earlier, options.trials)
            print(f"| {name} | {runs.shape[1]} | {earlier} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
