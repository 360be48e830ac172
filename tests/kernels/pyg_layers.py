"""What the tests of the PyG layers share. Importing it skips them where PyG is missing."""

import importlib

import pytest
import torch

geometric = pytest.importorskip("torch_geometric")
pyg = importlib.import_module("speedgate_kernels.pyg")

NODES, TARGETS, EDGES, WIDTH = 12, 7, 40, 5


def layers(name, **options):
    """Ours and PyG's, with the same parameters."""

    def build(module):
        arguments = [torch.nn.Linear(WIDTH, 3)] if name == "GINConv" else [WIDTH, 3]
        return getattr(module, name)(*arguments, **options).double()

    ours, theirs = build(pyg), build(geometric.nn)
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def features(*shape):
    return torch.randn(*shape, WIDTH, dtype=torch.float64, requires_grad=True)


def edges(sources=NODES, targets=NODES):
    """With a loop, a repeated edge and a last target that has no edge."""
    drawn = torch.stack([torch.randint(size, (EDGES - 2,)) for size in (sources, targets - 1)])
    return torch.cat([drawn, drawn[:, :1], torch.tensor([[1], [1]])], dim=1)


def edge_weights():
    return torch.rand(EDGES, dtype=torch.float64).add(0.1).requires_grad_()


def assert_same(pair, x, edge_index, *rest, given=None, **options):
    """Compare the outputs, and the gradients of the inputs and the parameters."""
    inputs = [*(x if isinstance(x, tuple) else [x]), *rest]
    inputs = [each for each in inputs if each is not None and each.requires_grad]
    results = []
    for layer, graph in zip(
        pair, (edge_index if given is None else given, edge_index), strict=True
    ):
        torch.manual_seed(1)  # For dropout.
        out, returned = layer(x, graph, *rest, **options), ()
        if isinstance(out, tuple):
            out, returned = out
        loss = out.sin().sum() + sum(each.sin().sum() for each in returned[1:])
        wanted = [*inputs, *layer.parameters()]
        results.append([out, returned, *torch.autograd.grad(loss, wanted, allow_unused=True)])
    torch.testing.assert_close(*results)
