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
