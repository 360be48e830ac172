"""The two-layer network of a GINConv as one operator."""

import copy

import pytest
import torch
from torch.nn import Linear, ReLU, Sequential, Tanh
from torch.testing import assert_close

from speedgate_kernels import _native
from speedgate_kernels._perceptron import perceptron
from tests.kernels.common import assert_same_bits
from tests.kernels.pyg_layers import geometric, pyg


def sequential(act=ReLU, bias=True):
    return Sequential(Linear(20, 47), act(), Linear(47, 17, bias=bias))


def mlp(**options):
    return geometric.nn.MLP([20, 47, 17], **{"norm": None} | options)


def outcome(layer, x, edge_index, create_graph=False):
    x = x.clone().requires_grad_()
    out, inputs = (
        layer(x, edge_index),
        [x, *[each for each in layer.parameters() if each.requires_grad]],
    )
    found = torch.autograd.grad(out.sin().mean(0).sum(), inputs, create_graph=create_graph)
    if create_graph:
        found = torch.autograd.grad(found[1].square().sum(), inputs)
    return out, *found


def compare(network, **options):
    """Check against PyG in float64. Return whether the network ran as one operator."""
    layer, x = geometric.nn.GINConv(network), torch.randn(1024, 20)
    edge_index, stock = torch.randint(1024, (2, 2500)), copy.deepcopy(layer)
    pyg.accelerate(layer)
    actual = outcome(layer, x, edge_index, **options)
    expected = outcome(stock.double(), x.double(), edge_index, **options)
    assert_close(actual, expected, check_dtype=False, rtol=1e-3, atol=1e-4)
    return actual[0].grad_fn.name() == "PerceptronBackward"


@pytest.mark.parametrize("network", [sequential, mlp])
def test_it_gives_pygs_results(isa, network):
    assert compare(network()) == (_native.active_isa() is not _native.Isa.baseline)


def test_it_has_second_derivatives():
    compare(sequential(), create_graph=True)


OTHER_NETWORKS = {
    "another activation": lambda: sequential(Tanh),
    "no bias": lambda: sequential(bias=False),
    "a last activation": lambda: mlp(plain_last=False),
    "a function as activation": lambda: mlp(act=torch.tanh),
    "no activation": lambda: mlp(act=None),
    "frozen weights": lambda: mlp().requires_grad_(False),
    "a norm": lambda: mlp(norm="layer_norm"),
    "dropout": lambda: mlp(dropout=[1.0, 0.0]),
}


@pytest.mark.parametrize("name", OTHER_NETWORKS)
def test_other_networks_keep_their_steps(name):
    assert not compare(OTHER_NETWORKS[name]())


@pytest.mark.parametrize("part", ["", "lins.0", "norms.0", "act"])
def test_hooks_are_obeyed(part):
    network = mlp()
    network.get_submodule(part).register_forward_hook(lambda _, __, out: 2 * out)
    assert not compare(network)


def test_a_network_of_another_width_gets_torchs_error():
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        pyg.GINConv(sequential())(torch.randn(1024, 21), torch.tensor([[0], [1]]))


@pytest.mark.parametrize("rows", [0, 1, 97, 2100])
@pytest.mark.parametrize("for_x", [False, True])
def test_every_row_counts_once(isa, rows, for_x):
    shapes = (rows, 7), (20, 7), (20,), (3, 20), (3,)
    x, *maps = (torch.randint(-2, 3, each).float().requires_grad_() for each in shapes)
    inputs = [x, *maps] if x.requires_grad_(for_x).requires_grad else maps
    linear, upstream = torch.nn.functional.linear, torch.randint(-1, 2, (rows, 3)).float()
    actual, expected = (
        (out, *torch.autograd.grad(out, inputs, upstream))
        for out in (perceptron(x, *maps)[0], linear(linear(x, *maps[:2]).relu(), *maps[2:]))
    )
    assert_same_bits(actual, expected)


def test_the_bits_are_the_same_on_any_thread_count(set_threads):
    inputs = pyg.GINConv(sequential()), torch.randn(5000, 20), torch.randint(5000, (2, 9000))
    set_threads(1)
    expected = outcome(*inputs)
    set_threads(3)
    assert_same_bits(outcome(*inputs), expected)
