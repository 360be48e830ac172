"""The operators on a tensor with a row for each edge: scatter, gather, segment_reduce, softmax."""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

import speedgate_kernels
from speedgate import FullOnly, Variants, benchmark
from speedgate.suites import _stock
from speedgate.suites._operands import assert_close_in_norm, rows
from speedgate.suites._problems import Call, Problem, graph_for


@benchmark(
    graph=[FullOnly("small"), "medium", FullOnly("large")],
    width=[16, 128],
    reduce=["sum", FullOnly("mean"), FullOnly("max")],
)
def scatter(graph: str, width: int, reduce: str) -> Variants:
    """Every variant starts from the same unsorted index, and pays for its own sorting."""
    return _scatter(graph, width, reduce, backward=False).forward()


@benchmark(graph=[FullOnly("small"), FullOnly("large")], reduce=["sum", "max"])
def scatter_vector(graph: str, reduce: str) -> Variants:
    """One number for each edge, as for degrees and the softmax of attention."""
    return _scatter(graph, 1, reduce, backward=False).forward()


@benchmark(
    graph=[FullOnly("small"), FullOnly("medium"), FullOnly("large")],
    width=[32],
    reduce=["sum", "mean", "max"],
)
def scatter_and_backward(graph: str, width: int, reduce: str) -> Variants:
    return _scatter(graph, width, reduce, backward=True).with_backward()


@benchmark(graph=["small", FullOnly("large")], width=[FullOnly(16), 128])
def gather(graph: str, width: int) -> Variants:
    """Each edge copies its source's row."""
    return _gather(graph, width).forward()


@benchmark(graph=[FullOnly("small"), FullOnly("large")], width=[32])
def gather_and_backward(graph: str, width: int) -> Variants:
    return _gather(graph, width).with_backward()


@benchmark(graph=["small", FullOnly("large")], width=[FullOnly(16), 128], reduce=["sum"])
def segment_reduce(graph: str, width: int, reduce: str) -> Variants:
    """The rows are sorted by target. Each variant is given the index or offsets that it takes."""
    return _segment_reduce(graph, width, reduce, backward=False).forward()


@benchmark(graph=[FullOnly("small"), FullOnly("large")], width=[32], reduce=["sum"])
def segment_reduce_and_backward(graph: str, width: int, reduce: str) -> Variants:
    return _segment_reduce(graph, width, reduce, backward=True).with_backward()


@benchmark(graph=[FullOnly("small"), FullOnly("large")], heads=[4])
def softmax(graph: str, heads: int) -> Variants:
    """Every variant starts from the same unsorted index."""
    return _softmax(graph, heads).forward()


@benchmark(graph=[FullOnly("small"), FullOnly("large")], heads=[4])
def softmax_and_backward(graph: str, heads: int) -> Variants:
    # The gradient is a difference of nearly equal numbers, so its elements are not exact.
    return replace(_softmax(graph, heads).with_backward(), check=assert_close_in_norm)


def _scatter(name: str, width: int, reduce: str, backward: bool) -> Problem:
    graph = graph_for(name, width)
    index, size = graph.edge_index[1], graph.targets
    # torch's scatter is several times faster on a vector than on a matrix of one column.
    src = rows(graph.edges, width, reduce).squeeze(1)
    stock: dict[str, Call] = {
        _stock.scatter_name(reduce): lambda src: _stock.scatter(src, index, size, reduce)
    }
    if reduce in _stock.LINEAR:
        stock["index_add_"] = lambda src: _stock.index_add(src, index, size, reduce)
    if reduce in _stock.LINEAR and not backward:
        sort = partial(_stock.Bags.sort, index, size)
        stock["sort + embedding_bag"] = lambda src: sort().embedding_bag(src, reduce)
    return Problem(
        graph=graph,
        inputs=(src,),
        ours=lambda src: speedgate_kernels.scatter(src, index, dim_size=size, reduce=reduce),
        stock=stock,
        shape=(size, *src.shape[1:]),
        read=src.nbytes + index.nbytes,
    )


def _gather(name: str, width: int) -> Problem:
    graph = graph_for(name, width)
    x, index = rows(graph.sources, width), graph.edge_index[0]
    expanded = _stock.along_rows(index, x)
    return Problem(
        graph=graph,
        inputs=(x,),
        ours=lambda x: speedgate_kernels.gather(x, 0, expanded),
        stock={
            "gather": lambda x: x.gather(0, expanded),
            "index_select": lambda x: x.index_select(0, index),
        },
        shape=(graph.edges, width),
        read=graph.edges * x[0].nbytes + index.nbytes,
    )


def _segment_reduce(name: str, width: int, reduce: str, backward: bool) -> Problem:
    graph = graph_for(name, width)
    data, offsets = rows(graph.edges, width, reduce), graph.offsets()
    # torch gives an empty segment an infinite maximum and a NaN mean, and its other operators 0.
    offsets = offsets.unique_consecutive()
    index, size = torch.repeat_interleave(offsets.diff()), len(offsets) - 1
    stock: dict[str, Call] = {
        "segment_reduce": lambda data: torch.segment_reduce(data, reduce, offsets=offsets)
    }
    if reduce not in _stock.LINEAR:
        stock["scatter_reduce_"] = lambda data: _stock.scatter(data, index, size, reduce)
    elif backward:
        stock["index_add_"] = lambda data: _stock.index_add(data, index, size, reduce)
    else:
        bags = _stock.Bags(offsets, torch.arange(graph.edges))
        stock["embedding_bag"] = lambda data: bags.embedding_bag(data, reduce)
    return Problem(
        graph=graph,
        inputs=(data,),
        ours=lambda data: speedgate_kernels.segment_reduce(data, reduce, offsets=offsets),
        stock=stock,
        shape=(size, width),
        read=data.nbytes + offsets.nbytes,
    )


def _softmax(name: str, heads: int) -> Problem:
    graph = graph_for(name, heads)
    scores, index, size = rows(graph.edges, heads), graph.edge_index[1], graph.targets

    def in_steps(scores: Tensor) -> Tensor:
        largest = _stock.scatter(scores.detach(), index, size, "max")
        powers = (scores - largest.index_select(0, index)).exp_()
        return powers / _stock.scatter(powers, index, size, "sum").index_select(0, index)

    return Problem(
        graph=graph,
        inputs=(scores,),
        ours=lambda scores: speedgate_kernels.softmax(scores, index, dim_size=size),
        stock={"scatter + index_select": in_steps},
        shape=(graph.edges, heads),
        read=scores.nbytes + index.nbytes,
    )
