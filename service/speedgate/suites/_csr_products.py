"""Products with a CSR matrix that has a row for each target: spmm and sampled_addmm."""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

import speedgate_kernels
from speedgate import FullOnly, Variants, benchmark
from speedgate.suites import _stock
from speedgate.suites._graphs import Graph
from speedgate.suites._operands import require_memory, rows, weights
from speedgate.suites._problems import Call, Problem, graph_for


@benchmark(
    graph=["small", FullOnly("large")],
    width=[FullOnly(16), 128],
    reduce=[FullOnly("sum"), FullOnly("mean"), "max"],
)
def spmm(graph: str, width: int, reduce: str) -> Variants:
    return _spmm(graph, width, reduce, backward=False).forward()


@benchmark(graph=[FullOnly("small"), FullOnly("large")], width=[32], reduce=["sum", "max"])
def spmm_and_backward(graph: str, width: int, reduce: str) -> Variants:
    """With the gradient of the dense matrix. No variant is given the transpose."""
    return _spmm(graph, width, reduce, backward=True).with_backward()


@benchmark(graph=["small", FullOnly("large")], width=[FullOnly(16), 128])
def sampled_addmm(graph: str, width: int) -> Variants:
    """For each edge, its weight plus the dot product of its two nodes' rows."""
    return _sampled_addmm(graph_for(graph, width).distinct.by_target, width).forward()


@benchmark(graph=[FullOnly("small"), FullOnly("large")], width=[32])
def sampled_addmm_and_backward(graph: str, width: int) -> Variants:
    """With the gradients of both dense matrices."""
    return _sampled_addmm(graph_for(graph, width).distinct.by_target, width).with_backward()


@benchmark(graph=[FullOnly("large")], width=[128], first_rows=[1000])
def sampled_addmm_against_dense(graph: str, width: int, first_rows: int) -> Variants:
    """So few rows that the dense product, which torch's sparse kernel replaced, fits in memory."""
    whole = graph_for(graph, width).distinct.by_target
    # The rows count from the first that has an entry, so that there is something to compute.
    edges = whole.edge_index - torch.tensor([[0], [int(whole.edge_index[1, 0])]])
    part = Graph(edges[:, edges[1] < first_rows], whole.sources, min(first_rows, whole.targets))
    # It is the one tensor of that size, and not an output.
    require_memory(part.targets * part.sources // 5)
    problem = _sampled_addmm(part, width)
    (sources, targets), values = part.edge_index, weights(part.edges)

    def looked_up(left: Tensor, right: Tensor) -> Tensor:
        pairs = left.index_select(0, targets), right.index_select(0, sources)
        return values + (pairs[0] * pairs[1]).sum(1)

    others: dict[str, Call] = {
        "index_select + dot": looked_up,
        "dense product (replaced)": lambda left, right: values + (left @ right.T)[targets, sources],
    }
    return replace(problem, stock={**problem.stock, **others}).forward()


def _weighted_bags(graph: Graph) -> _stock.Bags:
    return _stock.Bags(graph.offsets(), graph.edge_index[0], weights(graph.edges))


def _read(graph: Graph, width: int) -> int:
    """The matrix, and a row for each of its entries."""
    return 8 * (graph.targets + 1) + graph.edges * (8 + 4 + 4 * width)


def _spmm(name: str, width: int, reduce: str, backward: bool) -> Problem:
    _stock.require_sparse_mm(reduce)
    graph = graph_for(name, width).distinct.by_target
    bags = _weighted_bags(graph)
    matrix = bags.csr(graph.sources)
    stock: dict[str, Call] = {
        "sparse.mm": lambda x: torch.sparse.mm(matrix, x, _stock.torch_name(reduce))
    }
    if reduce == "sum":
        stock["A @ x"] = lambda x: matrix @ x
    if reduce == "sum" and backward:
        sources, targets = graph.edge_index
        transpose = partial(_stock.Bags.sort, sources, graph.sources, targets, bags.weights)
        stock["embedding_bag both ways"] = lambda x: _stock.sum_both_ways(x, bags, transpose)
    elif reduce in _stock.LINEAR:
        stock["embedding_bag"] = lambda x: bags.embedding_bag(x, reduce)
    return Problem(
        graph=graph,
        inputs=(rows(graph.sources, width),),
        ours=lambda x: speedgate_kernels.spmm(matrix, x, reduce),
        stock=stock,
        shape=(graph.targets, width),
        read=_read(graph, width),
    )


def _sampled_addmm(graph: Graph, width: int) -> Problem:
    matrix = _weighted_bags(graph).csr(graph.sources)
    left, right = rows(graph.targets, width), rows(graph.sources, width, seed=3)

    def values_of(call: Call) -> Call:
        return lambda left, right: call(matrix, left, right.T).values()

    return Problem(
        graph=graph,
        inputs=(left, right),
        ours=values_of(speedgate_kernels.sampled_addmm),
        stock={"sampled_addmm": values_of(torch.sparse.sampled_addmm)},
        shape=(graph.edges,),
        read=_read(graph, width) + left.nbytes,
        backward_passes=2,
    )
