"""Gather and scatter in one: each target reduces its sources' rows."""

from functools import partial

import torch
from torch import Tensor

import speedgate_kernels
from speedgate import FullOnly, Variants, benchmark
from speedgate.suites import _stock
from speedgate.suites._graphs import Graph, load_graph
from speedgate.suites._operands import rows, weights
from speedgate.suites._problems import Call, Problem, graph_for

_EDGES = ("unsorted", "weighted", "planned")


@benchmark(
    graph=["small", FullOnly("large")],
    width=[FullOnly(16), 128],
    edges=["unsorted", FullOnly("weighted"), FullOnly("planned")],
    reduce=["sum"],
)
def aggregate(graph: str, width: int, edges: str, reduce: str) -> Variants:
    """With `edges=planned` every variant sorts before the clock starts, and otherwise none."""
    return _aggregate(graph, width, edges, reduce, backward=False).forward()


@benchmark(graph=[FullOnly("small"), FullOnly("large")], width=[32], edges=_EDGES, reduce=["sum"])
def aggregate_and_backward(graph: str, width: int, edges: str, reduce: str) -> Variants:
    """With the gradient of the rows, and of the weights if there are any."""
    return _aggregate(graph, width, edges, reduce, backward=True).with_backward()


@benchmark(graph=[FullOnly("reddit"), FullOnly("products")], reduce=["mean"])
def aggregate_features(graph: str, reduce: str) -> Variants:
    """GraphSAGE's first layer: rows as wide as the data set's own features."""
    width = load_graph(graph).features
    return _aggregate(graph, width, "unsorted", reduce, backward=False).forward()


@benchmark(graph=[FullOnly("small"), FullOnly("large")], heads=[4], width=[32])
def aggregate_heads(graph: str, heads: int, width: int) -> Variants:
    """Each node has `heads` rows of `width`, and each edge a weight for each. Nothing is sorted."""
    return _aggregate_heads(graph, heads, width).forward()


@benchmark(graph=[FullOnly("small"), FullOnly("large")], heads=[4], width=[8])
def aggregate_heads_and_backward(graph: str, heads: int, width: int) -> Variants:
    """With the gradients of the rows and of the weights."""
    return _aggregate_heads(graph, heads, width).with_backward()


def _aggregate(name: str, width: int, edges: str, reduce: str, backward: bool) -> Problem:
    if edges not in _EDGES:
        raise ValueError(f"edges is {edges!r}, but must be one of: {', '.join(_EDGES)}")
    _stock.require_sparse_mm(reduce)
    graph = graph_for(name, width).distinct
    x, edge_index = rows(graph.sources, width), graph.edge_index
    inputs = (x, weights(graph.edges)) if edges == "weighted" else (x,)
    planned = edges == "planned"
    given = speedgate_kernels.AggregationPlan(edge_index, graph.targets) if planned else edge_index

    def ours(x: Tensor, weight: Tensor | None = None) -> Tensor:
        return speedgate_kernels.aggregate(x, given, graph.targets, reduce, edge_weight=weight)

    both_ways = backward and reduce == "sum" and edges != "weighted"
    stock = (_presorted if planned else _unsorted)(graph, reduce, both_ways)
    if backward and edges == "weighted":
        # Its weights' gradient is wrong where a row's columns are not in order.
        stock.pop("sort + sparse.mm", None)
    index_bytes = 8 * (graph.edges + graph.targets + 1) if planned else edge_index.nbytes
    return Problem(
        graph=graph,
        inputs=inputs,
        ours=ours,
        stock=stock,
        shape=(graph.targets, width),
        read=graph.edges * x[0].nbytes + index_bytes + sum(each.nbytes for each in inputs[1:]),
    )


def _unsorted(graph: Graph, reduce: str, both_ways: bool) -> dict[str, Call]:
    sources, targets = graph.edge_index
    sort = partial(_stock.Bags.sort, targets, graph.targets, sources)
    reverse = partial(_stock.Bags.sort, sources, graph.sources, targets)

    def in_two_steps(x: Tensor, weight: Tensor | None = None) -> Tensor:
        messages = x.index_select(0, sources)
        if weight is not None:
            messages *= weight.unsqueeze(1)
        return _stock.scatter(messages, targets, graph.targets, reduce)

    def in_bags(x: Tensor, weight: Tensor | None = None) -> Tensor:
        return sort(weight).embedding_bag(x, reduce)

    def as_matrix(x: Tensor, weight: Tensor | None = None) -> Tensor:
        matrix = sort(weight).csr(graph.sources)
        out: Tensor = torch.sparse.mm(matrix, x, _stock.torch_name(reduce))
        return out

    stock: dict[str, Call] = {f"index_select + {_stock.scatter_name(reduce)}": in_two_steps}
    if both_ways:
        stock["sort + embedding_bag both ways"] = lambda x: _stock.sum_both_ways(x, sort(), reverse)
    elif reduce in _stock.LINEAR:
        stock["sort + embedding_bag"] = in_bags
    else:
        stock["sort + sparse.mm"] = as_matrix
    return stock


def _presorted(graph: Graph, reduce: str, both_ways: bool) -> dict[str, Call]:
    sources, targets = graph.by_target.edge_index
    bags = _stock.Bags(graph.offsets(), sources)
    matrix = bags.csr(graph.sources)
    stock: dict[str, Call] = {
        "sparse.mm": lambda x: torch.sparse.mm(matrix, x, _stock.torch_name(reduce))
    }
    if both_ways:
        reverse = _stock.Bags.sort(sources, graph.sources, targets)
        stock["embedding_bag both ways"] = lambda x: _stock.sum_both_ways(x, bags, lambda: reverse)
    elif reduce in _stock.LINEAR:
        stock["embedding_bag"] = lambda x: bags.embedding_bag(x, reduce)
    return stock


def _aggregate_heads(name: str, heads: int, width: int) -> Problem:
    graph = graph_for(name, heads * width)
    (sources, targets), size = graph.edge_index, graph.targets
    x = rows(graph.sources, heads * width).view(-1, heads, width)
    factors = weights(graph.edges * heads).view(-1, heads)

    def in_two_steps(x: Tensor, factors: Tensor) -> Tensor:
        messages = x.index_select(0, sources) * factors.unsqueeze(2)
        return _stock.scatter(messages.flatten(1), targets, size, "sum").view(size, heads, width)

    def in_bags(x: Tensor, factors: Tensor) -> Tensor:
        bags = _stock.Bags.sort(targets, size, sources, factors)
        assert bags.weights is not None
        each_head = (
            _stock.Bags(bags.offsets, bags.members * heads + head, column.contiguous())
            for head, column in enumerate(bags.weights.unbind(1))
        )
        return torch.stack([each.embedding_bag(x.flatten(0, 1)) for each in each_head], dim=1)

    ours = partial(speedgate_kernels.aggregate, edge_index=graph.edge_index, dim_size=size)
    return Problem(
        graph=graph,
        inputs=(x, factors),
        ours=lambda x, factors: ours(x, edge_weight=factors),
        stock={"index_select + scatter_add_": in_two_steps, "sort + embedding_bag": in_bags},
        shape=(size, heads, width),
        read=graph.edges * x[0].nbytes + factors.nbytes + graph.edge_index.nbytes,
    )
