"""Native scatter against torch's.

Each edge carries a row of `width` floats to its target, as in a GNN layer. Every variant starts
from the same unsorted index, and pays for its own sorting and allocation.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

import speedgate_kernels
from speedgate import FullOnly, Variants, benchmark
from speedgate.suites._graphs import load_graph
from speedgate.suites._traffic import traffic

_Scatter = Callable[[Tensor, Tensor, int, str], Tensor]


@benchmark(
    graph=["small", "medium", FullOnly("large")],
    width=[16, 128],
    reduce=["sum", FullOnly("mean"), "max"],
)
def scatter(graph: str, width: int, reduce: str) -> Variants:
    """The forward pass alone, as in inference."""
    baselines = _stock_scatters(reduce)
    if reduce in ("sum", "mean", "max"):
        baselines["sort + embedding_bag"] = _sorted_bags
    inputs = (*_messages(graph, width), reduce)
    return Variants(
        candidate=partial(_ours, *inputs),
        baselines={name: partial(call, *inputs) for name, call in baselines.items()},
        counters=traffic(*inputs[:2]),
    )


@benchmark(graph=["medium", FullOnly("large")], width=[32], reduce=["sum", FullOnly("mean"), "max"])
def scatter_and_backward(graph: str, width: int, reduce: str) -> Variants:
    """The forward pass and its gradient, as in training."""
    src, index, nodes = _messages(graph, width)
    src.requires_grad_()
    upstream = torch.randn(nodes, *src.shape[1:], generator=torch.Generator().manual_seed(1))

    def step(call: _Scatter) -> tuple[Tensor, Tensor]:
        out = call(src, index, nodes, reduce)
        return out.detach(), torch.autograd.grad(out, src, upstream)[0]

    return Variants(
        candidate=partial(step, _ours),
        baselines={name: partial(step, call) for name, call in _stock_scatters(reduce).items()},
    )


def _messages(name: str, width: int) -> tuple[Tensor, Tensor, int]:
    graph = load_graph(name)
    targets = graph.edge_index[1]
    # Uniform values are quicker to draw than normal ones; centring keeps both signs.
    src = torch.rand(len(targets), width, generator=torch.Generator().manual_seed(0)).sub_(0.5)
    # torch's scatter is several times faster on a vector than on a matrix of one column.
    return src.squeeze(1), targets, graph.targets


def _ours(src: Tensor, index: Tensor, nodes: int, reduce: str) -> Tensor:
    return speedgate_kernels.scatter(src, index, dim_size=nodes, reduce=reduce)


def _stock_scatters(reduce: str) -> dict[str, _Scatter]:
    stock: dict[str, dict[str, _Scatter]] = {
        "sum": {"scatter_add_": _scatter_add, "index_add_": _index_add},
        "mean": {"scatter_reduce_": _scatter_reduce, "index_add_": _index_add},
    }
    return stock.get(reduce, {"scatter_reduce_": _scatter_reduce})


def _as_column(values: Tensor, like: Tensor) -> Tensor:
    return values if like.dim() == 1 else values.unsqueeze(1)


def _scatter_add(src: Tensor, index: Tensor, nodes: int, reduce: str) -> Tensor:
    # An expanded index, unlike a repeated one, takes torch's own sorted and threaded path.
    rows = _as_column(index, src).expand_as(src)
    return src.new_zeros(nodes, *src.shape[1:]).scatter_add_(0, rows, src)


def _scatter_reduce(src: Tensor, index: Tensor, nodes: int, reduce: str) -> Tensor:
    rows = _as_column(index, src).expand_as(src)
    out = src.new_full((nodes, *src.shape[1:]), 1 if reduce == "prod" else 0)
    name = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    return out.scatter_reduce_(0, rows, src, name, include_self=False)


def _index_add(src: Tensor, index: Tensor, nodes: int, reduce: str) -> Tensor:
    out = src.new_zeros(nodes, *src.shape[1:]).index_add_(0, index, src)
    if reduce == "mean":
        out /= _as_column(index.bincount(minlength=nodes).clamp_(min=1), out)
    return out


def _sorted_bags(src: Tensor, index: Tensor, nodes: int, reduce: str) -> Tensor:
    sizes = index.bincount(minlength=nodes)
    order = index.argsort(stable=True)
    out = embedding_bag(order, src.view(len(src), -1), sizes.cumsum(0) - sizes, mode=reduce)
    return out.view(nodes, *src.shape[1:])
