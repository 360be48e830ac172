"""What the tests of fusion share: a count of the kernels that ran, and a strict comparison."""

import contextlib
from unittest import mock

import pytest
import torch
from torch.utils._pytree import tree_leaves

from speedgate_passes._fusion import launch
from speedgate_passes._fusion.group import Selector

TOLERANCE = {
    torch.float32: {"rtol": 1e-4, "atol": 1e-4},
    torch.float64: {"rtol": 1e-10, "atol": 1e-10},
}
"""For graphs with reductions, whose order of additions is not eager's."""


@pytest.fixture(scope="module", autouse=True)
def empty_cache(tmp_path_factory):
    """Keeps the user's own cache out of the tests. One process's modules share a folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPEEDGATE_CACHE", str(tmp_path_factory.getbasetemp() / "kernels"))
        yield


@contextlib.contextmanager
def group_calls():
    """Gives a list with an entry for each call of a group: whether it ran compiled."""
    calls, select = [], Selector.select

    def spy(*args):
        launcher = select(*args)
        calls.append(launcher is not None)
        return launcher

    with mock.patch.object(Selector, "select", spy):
        yield calls


@contextlib.contextmanager
def plans_made():
    """Gives a list of the plans that are made, one for each group and layout of its inputs."""
    plans, make_plan = [], launch.make_plan

    def spy(*args):
        plans.append(make_plan(*args))
        return plans[-1]

    with mock.patch.object(launch, "make_plan", spy):
        yield plans


def run_fused(module, *inputs):
    with group_calls() as calls:
        result = module(*inputs)
    assert set(calls) == {True}
    return result


def run_unfused(module, *inputs):
    with group_calls() as calls:
        result = module(*inputs)
    assert set(calls) == {False}
    return result


def assert_same(actual, expected, **tolerance):
    """Equal dtypes, shapes and strides, and values that are close."""
    torch.testing.assert_close(actual, expected, equal_nan=True, check_stride=True, **tolerance)


def assert_identical(actual, expected):
    assert_same(actual, expected, rtol=0, atol=0)
    for ours, theirs in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
        assert torch.equal(ours.signbit() & (ours == 0), theirs.signbit() & (theirs == 0))


def normal(*shape, dtype=torch.float32, seed=0):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))
