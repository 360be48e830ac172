"""Score `change_points` on steps planted in simulated noise, or in that of your own histories."""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.ndimage import median_filter
from scipy.signal import lfilter

from speedgate.analysis import change_points
from speedgate.analysis.changes.steps import Values

LENGTH = 120
NEAR = 3
Noise = Callable[[np.random.Generator], Values]


def dedicated(rng: np.random.Generator) -> Values:
    """Up to 2% of heavy-tailed noise, which wanders, with spikes and a rare slow fortnight."""
    size = rng.uniform(0.002, 0.02)
    logs = 0.7 * size * rng.standard_t(3, LENGTH)
    logs += lfilter([1], [1, -0.85], rng.normal(0, 0.3 * size, LENGTH))
    logs += (rng.random(LENGTH) < 0.02) * rng.uniform(0.03, 0.4, LENGTH)
    if rng.random() < 0.5:
        start = rng.integers(LENGTH)
        logs[start : start + rng.integers(2, 15)] += rng.lognormal(np.log(0.03), 0.8)
    return logs


def shared(rng: np.random.Generator) -> Values:
    """Each run lands on one of two kinds of runner, with 2% to 6% of noise on either."""
    slow = (rng.random(LENGTH) < rng.uniform(0.1, 0.5)) * rng.uniform(0.05, 0.2)
    return slow + rng.uniform(0.02, 0.06) * rng.standard_t(5, LENGTH)


def recorded(path: Path) -> Noise:
    """Stretches of real series, less their running median, which holds their own steps."""
    series = [np.log(each["values"]) for each in json.loads(path.read_text())]
    noises = [each - median_filter(each, 31, mode="mirror") for each in series]
    stretches = [each[at : at + LENGTH] for each in noises for at in range(len(each) - LENGTH + 1)]
    return lambda rng: stretches[rng.integers(len(stretches))].copy()


def measure(noise: Noise, trials: int) -> str:
    rng = np.random.default_rng(1)
    planted = reported = right = 0
    seconds = 0.0
    for trial in range(trials):
        logs = noise(rng)
        steps = rng.choice(range(15, LENGTH - 10), trial % 3, replace=False)
        for step in steps:
            logs[step:] += np.log(rng.uniform(1.05, 1.3)) * rng.choice([1, -1])
        values, start = np.exp(logs).tolist(), time.perf_counter()
        found = change_points(values)
        seconds += time.perf_counter() - start
        planted, reported = planted + len(steps), reported + len(found)
        right += min(len(found), sum(any(abs(at - step) <= NEAR for at in found) for step in steps))
    figures = (right / reported, right / planted, 2 * right / (planted + reported))
    return " | ".join([*(f"{each:.2f}" for each in figures), f"{seconds / trials * 1e3:.1f} ms"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=Path, help='JSON: [{"values": [...]}, ...]')
    parser.add_argument("--trials", type=int, default=900)
    options = parser.parse_args()
    noises: dict[str, Noise] = {"dedicated": dedicated, "shared": shared}
    if options.histories:
        noises["recorded"] = recorded(options.histories)
    print("| Noise | Precision | Recall | F1 | Time |\n|---|--:|--:|--:|--:|")
    for name, noise in noises.items():
        print(f"| {name} | {measure(noise, options.trials)} |")


if __name__ == "__main__":
    main()
