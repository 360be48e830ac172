import random

import pytest

PORT = random.randrange(40_000, 50_000)


@pytest.mark.parametrize("n", [10])
def test_sum(benchmark, n):
    benchmark(sum, range(n))


@pytest.mark.parametrize("port", [pytest.param(PORT, id="local")])
def test_get(benchmark, port):
    benchmark(str, port)
