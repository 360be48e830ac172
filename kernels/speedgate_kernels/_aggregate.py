"""`aggregate`: gather and scatter in one pass, and the plan that sorts a graph for it."""

import copy
from typing import Self

import torch
from torch import Tensor
from torch.compiler import is_compiling

from speedgate_kernels import _bridge, _native, _propagation, _reduction
from speedgate_kernels._edges import (
    Edges,
    Problem,
    Wording,
    as_size,
    check_index,
    check_list,
    check_range,
    check_size,
    check_weights,
)
from speedgate_kernels._native import propagate_shortcut
from speedgate_kernels._reduction import REDUCERS

_WORDING = Wording("edge_index[0]", "the number of rows of x", "edge_index[1]", "dim_size")
_PLAN_WORDING = Wording("the plan's sources", "the number of rows of x", "the plan's offsets")

_Sorted = tuple[Tensor, Tensor, Tensor]
"""Edges in CSR: their sources, their targets' offsets, and each one's place in `edge_index`."""


class AggregationPlan:
    """A graph's edges, sorted once in both directions, for `aggregate` to use in their place.

    It holds a copy, so a later change to `edge_index` does not reach it. `dim_size` is the default
    for the calls that use the plan.
    """

    # A plan that is first made for an evaluation may be used for training later.
    @torch.inference_mode(False)
    def __init__(self, edge_index: Tensor, dim_size: int | None = None) -> None:
        _check_edge_index(edge_index, edge_index)
        if dim_size is not None:
            dim_size = as_size(dim_size)
        self._edge_index = edge_index.as_subclass(Tensor).clone(
            memory_format=torch.contiguous_format
        )
        self._dim_size = dim_size
        sources, targets = self._edge_index
        self._source_rows = _rows_needed(0, sources, "the limit", _bridge.MAX_ROWS)
        bound = ("the limit", _bridge.MAX_ROWS) if dim_size is None else ("dim_size", dim_size)
        self._target_rows = _rows_needed(1, targets, *bound)
        self._sorted: tuple[Tensor, ...] = (
            *_sort(sources, targets, self._target_rows),
            *_sort(targets, sources, self._source_rows),
        )

    @property
    def edge_index(self) -> Tensor:
        """The edges as they were given. Do not write to it."""
        return self._edge_index

    @property
    def dim_size(self) -> int | None:
        return self._dim_size

    def to(self, device: torch.device | str) -> Self:
        """The plan on that device."""
        moved = copy.copy(self)
        moved._edge_index = self._edge_index.to(torch.device(device))
        moved._sorted = tuple(each.to(device) for each in self._sorted)
        return moved

    def _rows_for(self, x: Tensor, dim_size: int | None) -> int:
        """The number of rows of a result. Raises IndexError if an edge does not fit."""
        nodes = x.shape[0]
        if dim_size is None:
            dim_size = nodes if self._dim_size is None else self._dim_size
        if self._source_rows > nodes or self._target_rows > dim_size:
            check_range(_WORDING.sources, self._edge_index[0], _WORDING.source_rows, nodes)
            check_range(_WORDING.targets, self._edge_index[1], _WORDING.target_rows, dim_size)
        return dim_size

    def __repr__(self) -> str:
        return f"AggregationPlan(edges={self._edge_index.shape[1]}, dim_size={self._dim_size})"


def aggregate(
    x: Tensor,
    edge_index: Tensor | AggregationPlan,
    dim_size: int | None = None,
    reduce: str = "sum",
    *,
    edge_weight: Tensor | None = None,
) -> Tensor:
    """Reduce the rows `x[edge_index[0]]` into the rows `edge_index[1]` of a new tensor.

    The result is that of `scatter`, but no row is stored for each edge. It has `dim_size` rows, by
    default as many as `x`. `edge_weight` has one factor for each edge, and applies before the
    reduction. An `AggregationPlan` in place of `edge_index` saves sorting the edges.

    Raises IndexError for an edge whose source or target does not exist.
    """
    reduce = _reduction.canonical(reduce)
    if not x.dim():
        raise ValueError("x has no dimension to aggregate along")
    if dim_size is not None:
        dim_size = as_size(dim_size)
    if isinstance(edge_index, AggregationPlan):
        rows = edge_index._rows_for(x, dim_size)
        edges = edge_index._sorted
        operator, compressed, order = _aggregate_sorted, True, edges[2]
    else:
        _check_edge_index(edge_index, x)
        rows = x.shape[0] if dim_size is None else dim_size
        edges = edge_index.unbind()
        operator, compressed, order = _aggregate, False, None
    if not is_compiling():
        out = propagate_shortcut(
            x, edge_weight, edges[0], edges[1], compressed, order, rows, *REDUCERS[reduce]
        )
        if out is not None:
            return out
    return operator(*_propagation.in_one_dtype(x, edge_weight, reduce), *edges, rows, reduce)


def _check_edge_index(edge_index: Tensor, x: Tensor) -> None:
    if isinstance(edge_index, Tensor) and edge_index.layout is not torch.strided:
        raise TypeError(f"edge_index is a {edge_index.layout} tensor: use spmm for a sparse matrix")
    check_index("edge_index", edge_index, x)
    if edge_index.dim() != 2 or edge_index.shape[0] != 2:
        raise ValueError(
            f"edge_index has shape {tuple(edge_index.shape)}, but must have two rows: "
            "the sources and the targets"
        )


def _check_problem(x: Tensor, weights: Tensor | None, sources: Tensor, dim_size: int) -> None:
    check_list("sources", sources, x)
    check_size(dim_size)
    if weights is not None:
        check_weights("edge_weight", weights, sources.shape[0], x)


@_propagation.operator(
    "aggregate(Tensor x, Tensor? edge_weight, Tensor sources, Tensor targets, SymInt dim_size, "
    "str reduce) -> Tensor"
)
def _aggregate(
    x: Tensor, weights: Tensor | None, sources: Tensor, targets: Tensor, dim_size: int, reduce: str
) -> Problem:
    _check_problem(x, weights, sources, dim_size)
    edges = Edges(sources, targets)
    return Problem(x, weights, edges, dim_size, _reduction.canonical(reduce), _WORDING)


@_propagation.operator(
    "aggregate_sorted(Tensor x, Tensor? edge_weight, Tensor sources, Tensor offsets, Tensor order, "
    "Tensor reversed_sources, Tensor reversed_offsets, Tensor reversed_order, SymInt dim_size, "
    "str reduce) -> Tensor"
)
def _aggregate_sorted(
    x: Tensor,
    weights: Tensor | None,
    sources: Tensor,
    offsets: Tensor,
    order: Tensor,
    reversed_sources: Tensor,
    reversed_offsets: Tensor,
    reversed_order: Tensor,
    dim_size: int,
    reduce: str,
) -> Problem:
    _check_problem(x, weights, sources, dim_size)
    edges = Edges(sources, offsets, True, order)
    reversal = Edges(reversed_sources, reversed_offsets, True, reversed_order)
    reduce = _reduction.canonical(reduce)
    return Problem(x, weights, edges, dim_size, reduce, _PLAN_WORDING, None, reversal)


def _rows_needed(side: int, index: Tensor, bound: str, most: int) -> int:
    if not len(index):
        return 0
    low, high = map(int, index.aminmax())
    if low < 0 or high >= most:
        check_range(f"edge_index[{side}]", index, bound, most)
    return high + 1


def _sort(sources: Tensor, targets: Tensor, rows: int) -> _Sorted:
    if is_compiling() or not _native.is_plain(targets) or len(targets) > _bridge.MAX_ROWS:
        in_order, order = targets.sort(stable=True)
        offsets = torch.searchsorted(in_order, torch.arange(rows + 1, device=targets.device))
        return sources[order], offsets, order
    offsets = targets.new_empty(rows + 1, dtype=torch.int32)
    order = torch.empty_like(targets, dtype=torch.int32)
    _native.sort_edges(targets, offsets, order, torch.get_num_threads())
    return sources.int().index_select(0, order), offsets, order
