"""Decides whether one call of a PyG layer can be fused. Any other goes to PyG's own code."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric import EdgeIndex, nn

from speedgate_kernels import AggregationPlan
from speedgate_kernels._pyg.pooling import kind_of


def why_unfused(layer: Any, **steps: object) -> str | None:
    """What observes or changes the messages, if anything. `steps` has the expected methods."""
    for step, expected in steps.items():
        if getattr(type(layer), step) is not expected or step in layer.__dict__:
            return f"it has its own {step} method"
    if layer.explain:
        return "it is in explain mode"
    if (
        layer._propagate_forward_pre_hooks
        or layer._propagate_forward_hooks
        or layer._message_forward_pre_hooks
        or layer._message_forward_hooks
        or layer._aggregate_forward_pre_hooks
        or layer._aggregate_forward_hooks
        or layer._message_and_aggregate_forward_pre_hooks
        or layer._message_and_aggregate_forward_hooks
        or layer._edge_update_forward_pre_hooks
        or layer._edge_update_forward_hooks
    ):
        return "a hook observes its message passing"
    return _why_not_aggregated(layer.aggr_module)


def _why_not_aggregated(module: Any) -> str | None:
    kind = kind_of(module)
    if kind is None:
        return f"there is no kernel for its aggregation, {type(module).__name__}"
    if has_hooks(module):
        return "a hook observes its aggregation"
    for member in module.aggrs if kind == "multi" else ():
        if reason := _why_not_aggregated(member):
            return reason
    return None


def has_hooks(module: torch.nn.Module) -> bool:
    return bool(
        module._forward_pre_hooks
        or module._forward_hooks
        or module._backward_pre_hooks
        or module._backward_hooks
    )


def listed(edge_index: Any) -> Any:
    """What PyG's own code takes in place of a plan."""
    return edge_index.edge_index if isinstance(edge_index, AggregationPlan) else edge_index


def size_with(edge_index: Any, size: Any) -> Any:
    """The `size` that PyG's own code needs to give as many rows as a plan would."""
    return (
        (size or (None, edge_index.dim_size)) if isinstance(edge_index, AggregationPlan) else size
    )


def as_pair(x: Any) -> Any:
    return x if isinstance(x, tuple | list) else (x, None)


def count_targets(layer: nn.MessagePassing, x: Any, edge_index: Any, size: Any) -> int | None:
    """The number of rows of the result; None if the inputs are for PyG to handle or refuse."""
    pair, size, edges = as_pair(x), size_with(edge_index, size), listed(edge_index)
    if len(pair) != 2 or not is_edge_list(edges) or layer.node_dim not in (0, -2):
        return None
    if not (is_dense(pair[0], 2) and pair[0].is_floating_point() and pair[0].is_cpu):
        return None
    if isinstance(edges, EdgeIndex):
        size = edges.sparse_size()
    sizes: list[Any] = list(size or (None, None))
    if layer.flow == "target_to_source":
        sizes.reverse()
    for side, rows in enumerate(pair):
        if isinstance(rows, Tensor):
            count = rows.size(layer.node_dim)
            if sizes[side] is not None and sizes[side] != count:
                return None
            sizes[side] = count
    targets: int = sizes[0] if sizes[1] is None else sizes[1]
    return targets


def along_flow(layer: nn.MessagePassing, edge_index: Any) -> Any:
    """The edges or the plan as the kernels take them: from source to target."""
    if isinstance(edge_index, EdgeIndex):
        edge_index = edge_index.as_tensor()
    return listed(edge_index).flip(0) if layer.flow == "target_to_source" else edge_index


def is_dense(value: Any, dimensions: int) -> bool:
    return isinstance(value, Tensor) and value.layout == torch.strided and value.dim() == dimensions


def is_edge_list(value: Any) -> bool:
    return is_dense(value, 2) and value.size(0) == 2 and value.dtype in (torch.int32, torch.int64)
