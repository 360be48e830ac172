"""The matrix products inside the PyG layers."""

import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from speedgate_kernels import AggregationPlan, _native
from speedgate_kernels._linear import linear
from tests.kernels.common import assert_same_bits
from tests.kernels.pyg_layers import geometric, pyg


def with_gradients(function, *inputs):
    inputs = [each.clone().requires_grad_() for each in inputs]
    out = function(*inputs)
    upstream = (torch.arange(out.numel()) % 3 - 1).view_as(out).to(out.dtype)
    return out, *torch.autograd.grad(out, inputs, upstream)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_every_shape_counts_each_product_once(isa, dtype):
    for rows, depth, width in [(0, 2, 2), (1, 1, 1), (13, 7, 3), (301, 20, 47), (9, 65, 130)]:
        inputs = [torch.randint(-3, 4, each) for each in ((rows, depth), (width, depth), (width,))]
        expected = with_gradients(torch.nn.functional.linear, *(each.double() for each in inputs))
        actual = with_gradients(linear, *(each.to(dtype) for each in inputs))
        assert_same_bits([each.double() for each in actual], expected)


def test_the_bits_are_the_same_on_any_thread_count(set_threads):
    inputs = torch.randn(5000, 20), torch.randn(17, 20)
    set_threads(1)
    expected = with_gradients(lambda x, weight: linear(x, weight, None), *inputs)
    set_threads(3)
    assert_same_bits(with_gradients(lambda x, weight: linear(x, weight, None), *inputs), expected)


def test_derivatives_match_finite_differences():
    inputs = [torch.randn(each).double().requires_grad_() for each in ((4, 3), (2, 3), (2,))]
    assert gradcheck(linear, inputs)
    assert gradgradcheck(linear, inputs)


@pytest.mark.parametrize("name", ["GCN", "GraphSAGE", "GIN", "GAT"])
def test_models_on_many_nodes_use_it_and_still_run_their_hooks(name):
    model, seen = getattr(geometric.nn, name)(16, 16, num_layers=1), []
    for module in model.modules():
        if isinstance(module, geometric.nn.Linear):
            module.register_forward_hook(lambda _, __, out: seen.append(out))
    x, edge_index = torch.randn(1024, 16), torch.randint(1024, (2, 3000))
    expected = with_gradients(lambda x: model(x, edge_index), x)
    pyg.accelerate(model)
    assert_close(with_gradients(lambda x: model(x, edge_index), x), expected, rtol=1e-4, atol=1e-5)
    before, after = seen[: len(seen) // 2], seen[len(seen) // 2 :]
    assert_close(after, before, rtol=1e-4, atol=1e-5)
    is_native = _native.active_isa() is not _native.Isa.baseline
    assert {each.grad_fn.name() == "LinearBackward" for each in after} == {is_native}


class Checkpointed(torch.nn.Sequential):
    def forward(self, x, *rest):
        return checkpoint(self[0], x, *rest, use_reentrant=False)


@pytest.mark.parametrize("name", ["SAGEConv", "GraphConv", "GINConv"])
def test_a_lazy_layer_can_take_its_first_step_in_a_checkpoint(name):
    arguments = [geometric.nn.MLP([-1, 16, 16], norm=None)] if name == "GINConv" else [-1, 16]
    layer = getattr(pyg, name)(*arguments)
    x, plan = torch.randn(1024, 16), AggregationPlan(torch.randint(1024, (2, 3000)), 1024)
    first = with_gradients(lambda x: Checkpointed(layer)(x, plan), x)
    assert_close(first, with_gradients(lambda x: layer(x, plan), x), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("place", ["inside the layer", "around it"])
def test_a_checkpoint_gives_the_same_gradients(place):
    mlp = geometric.nn.MLP([16, 16, 16], norm=None, act="tanh")
    model = Checkpointed(geometric.nn.GINConv(mlp))
    if place == "inside the layer":
        model = geometric.nn.GINConv(Checkpointed(mlp))
    x, edge_index = torch.randn(1024, 16), torch.randint(1024, (2, 3000))
    expected = with_gradients(lambda x: model(x, edge_index), x)
    pyg.accelerate(model)
    assert_close(with_gradients(lambda x: model(x, edge_index), x), expected, rtol=1e-4, atol=1e-5)
