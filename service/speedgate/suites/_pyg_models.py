"""Training steps with our PyG layers, against the same steps with PyG's own."""

import copy
import importlib.util
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from speedgate import FullOnly, Skip, Variants, benchmark
from speedgate.suites._graphs import load_graph, offsets_of
from speedgate.suites._operands import assert_close_in_norm
from speedgate.suites._problems import graph_for
from speedgate.suites._stock import Bags
from speedgate_kernels import AggregationPlan

_CLASSES = 40
_ATTENTION_LAYERS = ("GATConv", "GATv2Conv", "TransformerConv")

_Step = Callable[[], list[Tensor]]


@benchmark(graph=[FullOnly("small"), FullOnly("large")], width=[128], edges=["unsorted", "planned"])
def graphsage(graph: str, width: int, edges: str) -> Variants:
    """With `edges=planned`, our plan and PyG's CSR adjacency are built before the clock starts."""
    if edges not in ("unsorted", "planned"):
        raise Skip(f"GraphSAGE has no edges={edges}: use unsorted or planned")
    pyg, geometric = _libraries()
    loaded = graph_for(graph, max(width, load_graph(graph).features)).distinct
    # As in PyG's mini-batches, the targets are the first of the nodes.
    edge_index, nodes = loaded.edge_index, max(loaded.sources, loaded.targets)
    generator = torch.Generator().manual_seed(0)
    x = torch.rand(nodes, loaded.features, generator=generator).sub_(0.5)
    labels = torch.randint(_CLASSES, (nodes,), generator=generator)

    def trainer(conv: Callable[..., torch.nn.Module], structure: Callable[[], object]) -> _Step:
        torch.manual_seed(0)
        layers = torch.nn.ModuleList([conv(loaded.features, width), conv(width, _CLASSES)])

        def predict() -> Any:
            given = structure()
            return layers[1](layers[0](x, given).relu(), given)

        return _training_step(layers, predict, labels)

    def to_csr() -> Tensor:
        return Bags.sort(edge_index[1], nodes, edge_index[0]).csr(nodes)

    if edges == "planned":
        plan = AggregationPlan(edge_index, nodes)
        csr = Bags(offsets_of(edge_index[1], nodes), loaded.by_target.edge_index[0]).csr(nodes)
        ours = trainer(pyg.SAGEConv, lambda: plan)
        stock = {"PyG with CSR": trainer(geometric.SAGEConv, lambda: csr)}
    else:
        ours = trainer(pyg.SAGEConv, lambda: edge_index)
        stock = {
            "PyG with edge_index": trainer(geometric.SAGEConv, lambda: edge_index),
            "sort + PyG with CSR": trainer(geometric.SAGEConv, to_csr),
        }
    return Variants(candidate=ours, baselines=stock, check=_assert_same_step)


@benchmark(graph=[FullOnly("small"), FullOnly("large")], layer=_ATTENTION_LAYERS, width=[32])
def attention(graph: str, layer: str, width: int) -> Variants:
    """One layer with 4 heads of `width`, forward and backward, from an unsorted `edge_index`."""
    if layer not in _ATTENTION_LAYERS:
        raise ValueError(f"layer is {layer!r}, but must be one of {', '.join(_ATTENTION_LAYERS)}")
    loaded = graph_for(graph, 4 * width)
    generator = torch.Generator().manual_seed(0)
    x = torch.randn(max(loaded.sources, loaded.targets), loaded.features, generator=generator)
    x.requires_grad_()

    def step(conv: torch.nn.Module) -> list[Tensor]:
        out = conv(x, loaded.edge_index)
        inputs = [x, *conv.parameters()]
        for_x, *others = torch.autograd.grad(out.square().mean(), inputs)
        # As one vector, because a gradient may be zero but for rounding, as that of a key's bias.
        return [out.detach(), for_x, torch.cat([each.flatten() for each in others])]

    pyg, geometric = _libraries()
    torch.manual_seed(0)
    ours, stock = (getattr(each, layer)(loaded.features, width, 4) for each in (pyg, geometric))
    ours.load_state_dict(stock.state_dict())
    return Variants(
        candidate=partial(step, ours),
        baselines={"PyG": partial(step, stock)},
        check=assert_close_in_norm,
    )


@benchmark(graphs=[FullOnly(32), FullOnly(128), FullOnly(512)], width=[64])
def gin(graphs: int, width: int) -> Variants:
    """PyG's ready-made GIN with pooling, with and without `accelerate`, on one batch."""
    pyg, geometric = _libraries()
    torch.manual_seed(0)
    edge_index, batch = _molecules(graphs)
    x, labels = torch.randn(len(batch), width), torch.randint(_CLASSES, (graphs,))
    stages = [
        (geometric.GIN(width, width, num_layers=3), "x, edge_index -> x"),
        (geometric.global_add_pool, "x, batch -> x"),
        torch.nn.Linear(width, _CLASSES),
    ]
    stock = geometric.Sequential("x, edge_index, batch", stages)
    ours = copy.deepcopy(stock)
    pyg.accelerate(ours)
    steps = [_training_step(m, partial(m, x, edge_index, batch), labels) for m in (ours, stock)]
    return Variants(candidate=steps[0], baselines={"PyG": steps[1]}, check=_assert_same_step)


def _molecules(graphs: int) -> tuple[Tensor, Tensor]:
    """The edges, and each node's graph. A graph is a ring of 10 to 40 nodes, with three chords."""
    sizes = torch.randint(10, 41, (graphs,))
    batch, starts = torch.repeat_interleave(sizes), sizes.cumsum(0) - sizes
    nodes = torch.arange(len(batch))
    following = starts[batch] + (nodes + 1 - starts[batch]) % sizes[batch]
    chords = starts + (torch.rand(2, 3, graphs) * sizes).long()
    bonds = torch.cat([torch.stack([nodes, following]), chords.flatten(1)], dim=1)
    edge_index = torch.cat([bonds, bonds.flip(0)], dim=1)
    return edge_index[:, edge_index[0].argsort(stable=True)], batch


def _libraries() -> tuple[Any, Any]:
    """Our layers and PyG's. Importing them takes seconds, which no other case should wait for."""
    if importlib.util.find_spec("torch_geometric") is None:
        raise Skip("needs PyG: pip install torch-geometric")
    from torch_geometric import nn

    from speedgate_kernels import pyg

    return pyg, nn


def _training_step(model: torch.nn.Module, predict: Callable[[], Tensor], labels: Tensor) -> _Step:
    # A rate of zero does all the work of an update, and leaves every step the same.
    optimizer = torch.optim.Adam(model.parameters(), lr=0)

    def step() -> list[Tensor]:
        optimizer.zero_grad()
        logits = predict()
        loss = torch.nn.functional.cross_entropy(logits, labels)
        loss.backward()
        optimizer.step()
        gradients = [each.grad for each in model.parameters() if each.grad is not None]
        return [loss.detach(), logits.detach(), *gradients]

    return step


def _assert_same_step(actual: Sequence[Tensor], expected: Sequence[Tensor]) -> None:
    torch.testing.assert_close(actual[:2], expected[:2], rtol=1e-4, atol=1e-5)
    assert_close_in_norm(actual[1:], expected[1:])
