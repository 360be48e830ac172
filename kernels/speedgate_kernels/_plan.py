"""Edges sorted by target and by source: kept in a plan, or sorted for one call."""

import copy
from typing import Self

import torch
from torch import Tensor

from speedgate_kernels import _bridge, _native
from speedgate_kernels._edges import Wording, as_size, check_index, check_range

WORDING = Wording("edge_index[0]", "the number of rows of x", "edge_index[1]", "dim_size")

_Sorted = tuple[Tensor, Tensor, Tensor]
"""Edges in CSR: their sources, their targets' offsets, and each one's place in `edge_index`."""


class AggregationPlan:
    """A graph's edges, sorted once in both directions, for `aggregate` to use in their place.

    It holds a copy, so a later change to `edge_index` does not reach it. `dim_size` is the default
    for the calls that use the plan.
    """

    _with_loops: "tuple[int, AggregationPlan] | None" = None
    """For the attention layers: a number of nodes, and the plan with a self-loop at each."""

    # A plan that is first made for an evaluation may be used for training later.
    @torch.inference_mode(False)
    def __init__(self, edge_index: Tensor, dim_size: int | None = None) -> None:
        check_edge_index(edge_index, edge_index)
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
            *sort_edges(sources, targets, self._source_rows, self._target_rows),
            *sort_edges(targets, sources, self._target_rows, self._source_rows),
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
        moved._with_loops = None
        return moved

    def _rows_for(self, x: Tensor, dim_size: int | None) -> int:
        """The number of rows of a result. Raises IndexError if an edge does not fit."""
        nodes = x.shape[0]
        if dim_size is None:
            dim_size = nodes if self._dim_size is None else self._dim_size
        if self._source_rows > nodes or self._target_rows > dim_size:
            _check_edges(self._edge_index, nodes, dim_size)
        return dim_size

    def __repr__(self) -> str:
        return f"AggregationPlan(edges={self._edge_index.shape[1]}, dim_size={self._dim_size})"


def sorted_edges(
    edge_index: Tensor | AggregationPlan, x: Tensor, rows: int
) -> tuple[Tensor | None, ...]:
    """The edges sorted by target, then by source. Only a gradient needs the second three tensors.

    Raises IndexError unless each edge runs from a row of `x` to one of `rows` targets.
    """
    if isinstance(edge_index, AggregationPlan):
        edge_index._rows_for(x, rows)
        check_index("the plan", edge_index.edge_index, x)
        return edge_index._sorted
    check_edge_index(edge_index, x)
    (sources, targets), nodes = edge_index.unbind(), x.shape[0]
    try:
        by_target = sort_edges(sources, targets, nodes, rows)
    except IndexError:
        _check_edges(edge_index, nodes, rows)
        raise
    if not torch.is_grad_enabled():
        return *by_target, None, None, None
    return *by_target, *sort_edges(targets, sources, rows, nodes)


def check_edge_index(edge_index: Tensor, x: Tensor) -> None:
    if isinstance(edge_index, Tensor) and edge_index.layout is not torch.strided:
        raise TypeError(f"edge_index is a {edge_index.layout} tensor: use spmm for a sparse matrix")
    check_index("edge_index", edge_index, x)
    if edge_index.dim() != 2 or edge_index.shape[0] != 2:
        raise ValueError(
            f"edge_index has shape {tuple(edge_index.shape)}, but must have two rows: "
            "the sources and the targets"
        )


def _check_edges(edge_index: Tensor, nodes: int, rows: int) -> None:
    check_range(WORDING.sources, edge_index[0], WORDING.source_rows, nodes)
    check_range(WORDING.targets, edge_index[1], WORDING.target_rows, rows)


def _rows_needed(side: int, index: Tensor, bound: str, most: int) -> int:
    if not len(index):
        return 0
    low, high = map(int, index.aminmax())
    if low < 0 or high >= most:
        check_range(f"edge_index[{side}]", index, bound, most)
    return high + 1


def _allocate(sources: Tensor, targets: Tensor, source_rows: int, target_rows: int) -> _Sorted:
    size = sources.shape[0]
    sorted_sources, offsets, order = (
        sources.new_empty(each, dtype=torch.int32) for each in (size, target_rows + 1, size)
    )
    return sorted_sources, offsets, order


def _sort_stock(sources: Tensor, targets: Tensor, source_rows: int, target_rows: int) -> _Sorted:
    in_order, order = targets.sort(stable=True)
    offsets = torch.searchsorted(in_order, torch.arange(target_rows + 1, device=targets.device))
    return sources[order], offsets, order


def _sort_on_cpu(sources: Tensor, targets: Tensor, source_rows: int, target_rows: int) -> _Sorted:
    out = _allocate(sources, targets, source_rows, target_rows)
    _native.sort_edges(
        sources.contiguous(), targets.contiguous(), source_rows, *out, torch.get_num_threads()
    )
    return out


_sort_natively = _bridge.define(
    "sort_edges(Tensor sources, Tensor targets, SymInt source_rows, SymInt target_rows) "
    "-> (Tensor, Tensor, Tensor)",
    cpu=_sort_on_cpu,
    stock=_sort_stock,
    fake=_allocate,
)


def sort_edges(sources: Tensor, targets: Tensor, source_rows: int, target_rows: int) -> _Sorted:
    too_many = _bridge.exceeds(_bridge.MAX_ROWS, sources.shape[0], source_rows, target_rows)
    sort = _sort_natively if sources.is_cpu and not too_many else _sort_stock
    return sort(sources, targets, source_rows, target_rows)
