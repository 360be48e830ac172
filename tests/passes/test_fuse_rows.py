"""Groups that hold reductions, views and concatenations, against eager."""

import math

import pytest
import torch
from torch import nn
from torch.fx import symbolic_trace
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional

from speedgate_passes import fuse
from speedgate_passes._fusion import toolchain
from tests.passes.fusion import (  # noqa: F401
    TOLERANCE,
    assert_identical,
    assert_same,
    empty_cache,
    group_calls,
    normal,
    plans_made,
    run_fused,
)
from tests.passes.row_programs import random_rows

aten = torch.ops.aten


def fused(function, *inputs):
    return fuse(make_fx(function)(*inputs), inputs)


@pytest.mark.parametrize("seed", range(7))
def test_random_graphs_give_eagers_values_and_strides(seed):
    dtype = torch.float64 if seed == 1 else torch.float32
    function, inputs = random_rows(seed, dtype)
    actual = run_fused(fused(function, *inputs), *inputs)
    assert_same(actual, function(*inputs), **TOLERANCE[dtype])


ONE_PASS = {
    "rms norm": lambda x, y, w: functional.rms_norm(x + y, w.shape, 1 + w),
    "layer norm": lambda x, y, w: aten.native_layer_norm(x + y, w.shape, w, w, 1e-5),
    "softmax": lambda x, y, w: (x / 8).masked_fill(y > 1, -math.inf).softmax(-1),
    "softmax's gradient": lambda x, y, w: aten._softmax_backward_data(x, y, -1, x.dtype) / 8,
    "layer norm's gradient": lambda x, y, w: aten.native_layer_norm_backward(
        x + 1, y, w.shape, y[..., :1].contiguous(), x[..., :1].contiguous(), w, w, [True] * 3
    ),
    "gate": lambda x, y, w: torch.cat((x * w, y), -1).flatten(0, 1).relu().sum(0),
}


@pytest.mark.parametrize("name", ONE_PASS)
def test_a_norm_and_its_neighbours_allocate_nothing_large_but_their_result(name):
    inputs = normal(3, 100, 72), normal(3, 100, 72, seed=1), normal(72)
    # A trace of torch's rms_norm adds in place, and a write would end the group.
    module = fused(torch.func.functionalize(make_fx(ONE_PASS[name])(*inputs)), *inputs)
    with plans_made() as plans:
        assert_same(run_fused(module, *inputs), ONE_PASS[name](*inputs), rtol=1e-4, atol=1e-3)
    large = [layout for plan in plans for layout in plan.fresh if layout.elements > 300]
    assert len(large) == (name != "gate")


def test_layers_without_parameters_join_one_group():
    first, second = (norm(20, elementwise_affine=False) for norm in (nn.LayerNorm, nn.RMSNorm))
    layers = nn.Sequential(first, nn.ReLU(), second, nn.Softmax(-1))
    module = fuse(symbolic_trace(layers), [x := normal(7, 20)])
    with torch.no_grad(), group_calls() as calls:
        assert_same(module(x), layers(x))
    assert calls == [True]


@pytest.mark.parametrize("vector_bytes", [16, 32, 64])
def test_special_values_reduce_as_in_eager_with_any_vectors(vector_bytes, monkeypatch):
    if vector_bytes > toolchain.vector_bytes():
        pytest.skip("this CPU's vectors are shorter")
    monkeypatch.setattr(toolchain, "vector_bytes", lambda: vector_bytes)

    def function(x):
        x = x.clone()
        return x.amax(1), x.sum(1), x.amax(0), x.sum(0), aten._safe_softmax(x, 1), x > x.sin()

    for width in (3, 37):
        x = normal(6, width)
        x[0, 0], x[1, -1], x[2, 1], x[3], x[4] = math.nan, math.nan, math.inf, -math.inf, 1e30
        assert_same(run_fused(fused(function, x), x), function(x))


@pytest.mark.parametrize(("shape", "dim"), [((2, 3_000_000), 1), ((300_000, 20), 0), ((10**6,), 0)])
def test_a_long_sum_stays_accurate(shape, dim):
    def function(x):
        return x.abs().mean(dim)

    x = torch.full(shape, 0.1)
    assert_same(run_fused(fused(function, x), x), function(x.double()).float(), rtol=1e-6, atol=0)


def test_a_variance_is_accurate_far_from_zero_and_nan_for_too_few_elements():
    def function(x):
        return (x + 1000).var(-1), (x * 2).var(-1, correction=50).isfinite()

    x = normal(5, 40)
    with pytest.warns(UserWarning, match="degrees of freedom"):
        assert_same(run_fused(fused(function, x), x), function(x), rtol=1e-5, atol=0)


def test_a_row_of_equal_values_has_no_variance():
    def function(x):
        return x.abs().std(-1), functional.layer_norm(x.abs(), [300])

    x = normal(50, 1).mul(1e4).repeat(1, 300)
    assert not any(each.any() for each in run_fused(fused(function, x), x))


def test_a_view_that_is_also_returned_shares_its_bases_memory():
    def function(x):
        base = x * 2 + 1
        view = base.T[1:]
        return base, view, view * view - 1

    x = normal(9, 20)
    base, view, _ = actual = run_fused(fused(function, x), x)
    assert_identical(actual, function(x))
    assert view._base is base


def test_a_group_with_views_adapts_to_other_sizes():
    def function(x):
        return torch.cat((x * 2, x + 1), 1).view(-1, 4).abs()

    gm = make_fx(function, tracing_mode="fake")(normal(6, 8))
    module = fuse(gm, [node.meta["val"] for node in gm.graph.find_nodes(op="placeholder")])
    for x in (normal(6, 8), normal(5, 10), normal(8, 6), normal(6, 8)):
        assert_identical(run_fused(module, x), function(x))


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda x: x + 1, (300, 300)),
        (lambda x: x.sum(-1), (300, 300)),
        (lambda x: torch.cat((x, x)), (300, 300)),
        (lambda x: x.neg().T[1:], (300, 300)),
        (lambda x: x.softmax(-1), (4, 30)),
        (lambda x: aten._softmax_backward_data(x, x, -1, x.dtype), (300, 300)),
    ],
)
def test_a_group_that_cannot_gain_is_left_to_eager(function, shape):
    gm = make_fx(function)(x := normal(*shape))
    assert fuse(gm, [x]).code == gm.code


@pytest.mark.parametrize(
    "reduce",
    [
        lambda x: x.sum(1),
        lambda x: x.mT.sum(-1),
        lambda x: x.sum(-1, dtype=torch.float64),
        lambda x: (x > 0).sum(-1),
        lambda x: x.max(-1).indices,
        lambda x: x.norm(3, -1),
    ],
)
def test_other_reductions_run_between_two_groups(reduce):
    def function(x):
        return reduce(x * 3 + 1).float() * 3 + 1

    x = normal(3, 4, 20)
    assert_identical(run_fused(fuse(symbolic_trace(function), [x]), x), function(x))
