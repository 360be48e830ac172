"""How often the stored gate blocks unchanged code, and how often it catches a slowdown.

    python benchmarks/stored_gate.py                   # simulated noise
    python benchmarks/stored_gate.py histories.json    # [{"values": [...]}, ...]

A history's own level changes are removed with a running median, which leaves its spikes and its
flapping. Each row of a run is a stretch of some history, drawn independently of the other rows.
"""

import argparse
import json
import math
import random
from pathlib import Path

import numpy as np

from speedgate.analysis.verdicts import judging
from speedgate.analysis.verdicts.evidence import Evidence
from speedgate.analysis.verdicts.history import (
    WINDOW,
    PastResults,
    PastValues,
    from_history,
    tempered,
)
from speedgate.model import Policy, Result, Status

ROWS = (1, 20, 200)
EARLIER_RUNS = (1, 3, 8, WINDOW)
SLOWDOWNS = (0.1, 0.3)
SMOOTHING = 31
LENGTH = 2_000

Histories = list[list[float]]


def simulated() -> dict[str, Histories]:
    rng, shape = np.random.default_rng(0), (50, LENGTH)
    logs = {
        "normal, 2%": rng.normal(0, 0.02, shape),
        "Student's t with 3 degrees, 2%": 0.02 * rng.standard_t(3, shape),
    }
    return {name: np.exp(each).tolist() for name, each in logs.items()}


def recorded(path: Path, quieter_than: float) -> Histories:
    histories = []
    for series in json.loads(path.read_text()):
        logs = np.log(series["values"])
        padded = np.pad(logs, SMOOTHING // 2, mode="reflect")
        windows = np.lib.stride_tricks.sliding_window_view(padded, SMOOTHING)
        noise = logs - np.median(windows, axis=1)
        if noise.std() < quieter_than:
            histories.append(np.exp(noise).tolist())
    return histories


def row(histories: Histories, earlier: int, slowdown: float, rng: random.Random) -> Evidence:
    values = rng.choice(histories)
    start = rng.randrange(len(values) - earlier)
    *past, head = values[start : start + earlier + 1]
    name = "planted" if slowdown else "same"
    result = Result(suite="suite", name=name, status=Status.OK, value=head * (1 + slowdown))
    return from_history(result, PastResults(PastValues(past, [None] * earlier)))


def rates(histories: Histories, rows: int, earlier: int, trials: int) -> list[float]:
    """The share of unchanged runs that block; then, for each slowdown, the share caught."""
    rng, blocked = random.Random(0), [0] * (1 + len(SLOWDOWNS))
    pool = [row(histories, earlier, 0, rng) for _ in range(min(rows * trials, 20_000))]
    for trial in range(trials):
        same = rng.sample(pool, rows) if rows * trials > len(pool) else pool[trial::trials]
        planted = [[row(histories, earlier, each, rng), *same[1:]] for each in SLOWDOWNS]
        for index, evidence in enumerate([same, *planted]):
            judged, _ = judging.judge(tempered(evidence), Policy())
            blamed = {each.name for each in judged if each.blocks}
            blocked[index] += evidence[0].result.name in blamed
    return [each / trials for each in blocked]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("histories", nargs="?", type=Path)
    parser.add_argument("--trials", type=int, default=100, help="at 200 rows; more at fewer rows")
    parser.add_argument("--quieter-than", type=float, default=math.inf, metavar="PERCENT")
    options = parser.parse_args()
    kinds = simulated()
    if options.histories:
        found = recorded(options.histories, options.quieter_than / 100)
        kinds = {f"{len(found)} recorded histories": found}
    print("Each cell: unchanged runs blocked / 10% caught / 30% caught, in percent.\n")
    print(f"| Noise | Rows | {' | '.join(f'{each} earlier' for each in EARLIER_RUNS)} |")
    print(f"|---|--:|{'--:|' * len(EARLIER_RUNS)}")
    for name, histories in kinds.items():
        for rows in ROWS:
            trials = round(options.trials * math.sqrt(max(ROWS) / rows))
            cells = [rates(histories, rows, earlier, trials) for earlier in EARLIER_RUNS]
            shown = (
                f"{100 * no:.1f} / {100 * low:.0f} / {100 * high:.0f}" for no, low, high in cells
            )
            print(f"| {name} | {rows} | {' | '.join(shown)} |", flush=True)


if __name__ == "__main__":
    main()
