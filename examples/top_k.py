"""The ten largest of many numbers: a heap against a full sort."""

import heapq
import random

from speedgate import Variants, benchmark


@benchmark(n=[1_000, 100_000])
def top_k(n):
    data = random.Random(0).sample(range(10 * n), n)  # Set-up is not timed.
    return Variants(
        candidate=lambda: heapq.nlargest(10, data),
        baselines={"sorted": lambda: sorted(data, reverse=True)[:10]},
    )
