"""`aggregate`: gather and scatter in one pass."""

import torch
from torch import Tensor
from torch.compiler import is_compiling

from speedgate_kernels import _attention, _propagation, _reduction
from speedgate_kernels._edges import (
    Edges,
    Problem,
    Wording,
    as_size,
    check_list,
    check_size,
    check_weights,
)
from speedgate_kernels._native import propagate_shortcut
from speedgate_kernels._plan import WORDING, AggregationPlan, check_edge_index, sorted_edges
from speedgate_kernels._reduction import REDUCERS

_PLAN_WORDING = Wording("the plan's sources", "the number of rows of x", "the plan's offsets")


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
    reduction. If `x` has shape (nodes, heads, width), it may instead have shape (edges, heads). An
    `AggregationPlan` in place of `edge_index` saves sorting the edges.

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
        operator, compressed, order = aggregate_sorted, True, edges[2]
    else:
        check_edge_index(edge_index, x)
        rows = x.shape[0] if dim_size is None else dim_size
        edges = edge_index.unbind()
        operator, compressed, order = _aggregate, False, None
    if not (is_compiling() or (x.requires_grad and torch.is_grad_enabled())):
        out = propagate_shortcut(
            x, edge_weight, edges[0], edges[1], compressed, order, rows, *REDUCERS[reduce]
        )
        if out is not None:
            return out
    x, edge_weight = _propagation.in_one_dtype(x, edge_weight, reduce)
    if edge_weight is not None and edge_weight.dim() == 2:
        return _aggregate_heads(x, edge_weight, edge_index, rows, reduce)
    return operator(x, edge_weight, *edges, rows, reduce)


def _aggregate_heads(
    x: Tensor, weights: Tensor, edge_index: Tensor | AggregationPlan, rows: int, reduce: str
) -> Tensor:
    listed = edge_index.edge_index if isinstance(edge_index, AggregationPlan) else edge_index
    if x.dim() < 2:
        raise ValueError(
            f"edge_weight has shape {tuple(weights.shape)}, with a weight for each head, but x has "
            f"shape {tuple(x.shape)}, with no heads"
        )
    heads = x.shape[1]
    check_weights("edge_weight", weights, (listed.shape[1], heads), x)
    if reduce not in _reduction.LINEAR:
        sorted_edges(edge_index, x, rows)  # Names a bad edge by its place in the caller's list.
        # Each head of each node becomes a node of its own.
        spread = listed.long().unsqueeze(2) * heads + torch.arange(heads, device=listed.device)
        out = aggregate(
            x.flatten(0, 1), spread.flatten(1), rows * heads, reduce, edge_weight=weights.flatten()
        )
        return out.view(rows, *x.shape[1:])
    operands = _attention.Operands(x.flatten(1), edge_scores=weights)
    out, _ = _attention.attend("given", operands, edge_index, rows, heads)
    if reduce == "mean":
        sizes = torch.ones_like(listed[1], dtype=torch.long)
        out = out / sizes.new_zeros(rows).index_add(0, listed[1], sizes).clamp(min=1).unsqueeze(1)
    return out.view(rows, *x.shape[1:])


def _check_problem(x: Tensor, weights: Tensor | None, sources: Tensor, dim_size: int) -> None:
    check_list("sources", sources, x)
    check_size(dim_size)
    if weights is not None:
        check_weights("edge_weight", weights, (sources.shape[0],), x)


@_propagation.operator(
    "aggregate(Tensor x, Tensor? edge_weight, Tensor sources, Tensor targets, SymInt dim_size, "
    "str reduce) -> Tensor"
)
def _aggregate(
    x: Tensor, weights: Tensor | None, sources: Tensor, targets: Tensor, dim_size: int, reduce: str
) -> Problem:
    _check_problem(x, weights, sources, dim_size)
    edges = Edges(sources, targets)
    return Problem(x, weights, edges, dim_size, _reduction.canonical(reduce), WORDING)


@_propagation.operator(
    "aggregate_sorted(Tensor x, Tensor? edge_weight, Tensor sources, Tensor offsets, Tensor order, "
    "Tensor reversed_sources, Tensor reversed_offsets, Tensor reversed_order, SymInt dim_size, "
    "str reduce) -> Tensor"
)
def aggregate_sorted(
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
