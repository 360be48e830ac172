"""SAGEConv and GraphConv as one operator, which they are for a plan of many nodes."""

import copy

import pytest
import torch
from torch.testing import assert_close

from speedgate_kernels import AggregationPlan, _native
from tests.kernels.common import assert_same_bits
from tests.kernels.pyg_layers import geometric, pyg

NODES = 1100


def graph():
    """It has a hub, and the last nodes have no edges."""
    edge_index = torch.randint(NODES - 300, (2, 4000))
    edge_index[1, ::2] = 7
    return edge_index


def outcome(layer, x, *edges, create_graph=False):
    x = x.clone().requires_grad_()
    out, inputs = layer(x, *edges), [x, *layer.parameters()]
    found = torch.autograd.grad(out.sin().mean(0).sum(), inputs, create_graph=create_graph)
    if create_graph:
        found = torch.autograd.grad(found[1].square().sum(), inputs)
    return out, *found


def compare(layer, *rest, **options):
    """Check against PyG in float64. Return whether the layer ran as one operator."""
    x, edge_index, stock = torch.randn(NODES, layer.in_channels), graph(), copy.deepcopy(layer)
    pyg.accelerate(layer)
    actual = outcome(layer, x, AggregationPlan(edge_index), *rest, **options)
    expected = outcome(stock.double(), x.double(), edge_index, *rest, **options)
    assert_close(actual, expected, check_dtype=False, rtol=1e-3, atol=1e-4)
    return actual[0].grad_fn.name() == "ConvolveBackward"


@pytest.mark.parametrize("name", ["SAGEConv", "GraphConv"])
@pytest.mark.parametrize("options", [{"aggr": "mean"}, {"aggr": "sum", "bias": False}], ids=str)
def test_it_gives_pygs_results(isa, name, options):
    is_one = compare(getattr(geometric.nn, name)(47, 20, **options))
    assert is_one == (_native.active_isa() is not _native.Isa.baseline)


def test_it_has_second_derivatives():
    compare(geometric.nn.SAGEConv(16, 16), create_graph=True)


@pytest.mark.parametrize(
    "options", [{"aggr": "min"}, {"flow": "target_to_source"}, {"root_weight": False}], ids=str
)
def test_other_layers_keep_their_steps(options):
    assert not compare(geometric.nn.SAGEConv(16, 16, **options))


def test_edge_weights_and_hooks_are_obeyed():
    assert not compare(geometric.nn.GraphConv(16, 16, "mean"), torch.rand(4000))
    layer = geometric.nn.SAGEConv(16, 16)
    layer.lin_r.register_forward_hook(lambda _, __, out: 2 * out)
    assert not compare(layer)


def test_the_bits_are_the_same_on_any_thread_count(set_threads):
    inputs = pyg.SAGEConv(20, 17), torch.randn(NODES, 20), AggregationPlan(graph())
    set_threads(1)
    expected = outcome(*inputs)
    set_threads(3)
    assert_same_bits(outcome(*inputs), expected)


def test_a_plan_for_more_nodes_is_refused():
    plan = AggregationPlan(torch.tensor([[0], [NODES]]))
    with torch.no_grad(), pytest.raises(IndexError, match=f"is {NODES}"):
        pyg.SAGEConv(16, 16)(torch.randn(NODES, 16), plan)
