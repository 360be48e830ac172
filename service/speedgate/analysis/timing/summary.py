"""Turn a case's samples into its result."""

import math
from collections.abc import Mapping
from dataclasses import replace

from speedgate._benchmark import CANDIDATE
from speedgate.analysis.timing import estimates
from speedgate.analysis.timing.spread import of_samples
from speedgate.model import Baseline, Result, Samples


def summarise(
    result: Result, samples: Mapping[str, Samples], counters: Mapping[str, dict[str, float]]
) -> Result:
    """Fill `result` with the figures that each variant's samples give."""
    candidate = samples[CANDIDATE]
    baselines = []
    for name in samples.keys() - {CANDIDATE}:
        ratio = estimates.speedup(samples[name], candidate)
        low, high = ratio.interval()
        baselines.append(
            Baseline(
                name=name,
                value=estimates.median(samples[name]),
                speedup=math.exp(ratio.mean),
                low=low,
                high=high,
                rsd=estimates.rsd(samples[name]),
                counters=counters[name],
            )
        )
    return replace(
        with_times(result, candidate),
        counters=counters[CANDIDATE],
        baselines=tuple(sorted(baselines, key=lambda baseline: baseline.value)),
        samples=dict(samples),
    )


def with_times(result: Result, candidate: Samples) -> Result:
    if min(map(min, candidate)) <= 0:  # A count, say, which has no logarithm.
        value, spread = of_samples(candidate)
        low, high = spread.around(value)
        return replace(result, value=value, low=low, high=high, rsd=spread.rsd)
    low, high = estimates.time_interval(candidate)
    value, rsd = estimates.median(candidate), estimates.rsd(candidate)
    return replace(result, value=value, low=low, high=high, rsd=rsd)
