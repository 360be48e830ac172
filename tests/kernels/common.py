"""What the tests of all the kernels share."""

import torch
from hypothesis import HealthCheck, settings
from torch.testing import assert_close

FLOATS = [torch.float32, torch.float64, torch.bfloat16]


def examples(count):
    return settings(
        max_examples=count,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def assert_same_bits(actual, expected):
    assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)
