"""A training step of a 2-layer GraphSAGE: our PyG layers against PyG's own."""

import importlib.util
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from speedgate import FullOnly, Skip, Variants, benchmark
from speedgate.suites._graphs import load_graph, offsets_of
from speedgate.suites._problems import graph_for
from speedgate.suites._stock import Bags
from speedgate_kernels import AggregationPlan

_CLASSES = 40

_Step = Callable[[], list[Tensor]]


@benchmark(graph=[FullOnly("small"), FullOnly("large")], width=[128], edges=["unsorted", "planned"])
def graphsage(graph: str, width: int, edges: str) -> Variants:
    """With `edges=planned`, our plan and PyG's CSR adjacency are built before the clock starts."""
    if edges not in ("unsorted", "planned"):
        raise Skip(f"GraphSAGE has no edges={edges}: use unsorted or planned")
    if importlib.util.find_spec("torch_geometric") is None:
        raise Skip("needs PyG: pip install torch-geometric")
    # Importing PyG takes seconds, which no other case should wait for.
    from torch_geometric.nn import SAGEConv as StockConv

    from speedgate_kernels.pyg import SAGEConv

    loaded = graph_for(graph, max(width, load_graph(graph).features)).distinct
    # As in PyG's mini-batches, the targets are the first of the nodes.
    edge_index, nodes = loaded.edge_index, max(loaded.sources, loaded.targets)
    generator = torch.Generator().manual_seed(0)
    x = torch.rand(nodes, loaded.features, generator=generator).sub_(0.5)
    labels = torch.randint(_CLASSES, (nodes,), generator=generator)

    def trainer(conv: Callable[..., torch.nn.Module], structure: Callable[[], object]) -> _Step:
        torch.manual_seed(0)
        layers = torch.nn.ModuleList([conv(loaded.features, width), conv(width, _CLASSES)])
        # A rate of zero does all the work of an update, and leaves every step the same.
        optimizer = torch.optim.Adam(layers.parameters(), lr=0)

        def step() -> list[Tensor]:
            optimizer.zero_grad()
            given = structure()
            logits = layers[1](layers[0](x, given).relu(), given)
            loss = torch.nn.functional.cross_entropy(logits, labels)
            loss.backward()
            optimizer.step()
            gradients = [each.grad for each in layers.parameters() if each.grad is not None]
            return [loss.detach(), logits.detach(), *gradients]

        return step

    def to_csr() -> Tensor:
        return Bags.sort(edge_index[1], nodes, edge_index[0]).csr(nodes)

    if edges == "planned":
        plan = AggregationPlan(edge_index, nodes)
        csr = Bags(offsets_of(edge_index[1], nodes), loaded.by_target.edge_index[0]).csr(nodes)
        ours = trainer(SAGEConv, lambda: plan)
        stock = {"PyG with CSR": trainer(StockConv, lambda: csr)}
    else:
        ours = trainer(SAGEConv, lambda: edge_index)
        stock = {
            "PyG with edge_index": trainer(StockConv, lambda: edge_index),
            "sort + PyG with CSR": trainer(StockConv, to_csr),
        }
    return Variants(candidate=ours, baselines=stock, check=_assert_same_step)


def _assert_same_step(actual: Sequence[Tensor], expected: Sequence[Tensor]) -> None:
    torch.testing.assert_close(actual[:2], expected[:2], rtol=1e-4, atol=1e-5)
    # Where rounding moves a ReLU's input across zero, one node's share of a gradient comes or goes.
    for ours, theirs in zip(actual[2:], expected[2:], strict=True):
        error = float((ours - theirs).norm())
        if not error <= 0.01 * float(theirs.norm()):
            raise AssertionError(f"a gradient of norm {theirs.norm():.3g} is off by {error:.3g}")
