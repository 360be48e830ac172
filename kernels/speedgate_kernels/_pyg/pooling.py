"""PyG's aggregation modules and global pooling, on the native `scatter`."""
# mypy: allow-subclassing-any

from typing import Any

import torch
from torch import Tensor
from torch_geometric import Index, nn

from speedgate_kernels import _reduction, scatter


def global_add_pool(x: Tensor, batch: Tensor | None, size: int | None = None) -> Tensor:
    """`torch_geometric.nn.global_add_pool`: the sum of each graph's nodes."""
    return _pool(nn.global_add_pool, "sum", x, batch, size)


def global_mean_pool(x: Tensor, batch: Tensor | None, size: int | None = None) -> Tensor:
    """`torch_geometric.nn.global_mean_pool`: the mean of each graph's nodes."""
    return _pool(nn.global_mean_pool, "mean", x, batch, size)


def global_max_pool(x: Tensor, batch: Tensor | None, size: int | None = None) -> Tensor:
    """`torch_geometric.nn.global_max_pool`: the maximum of each graph's nodes."""
    return _pool(nn.global_max_pool, "max", x, batch, size)


def _pool(stock: Any, reduce: str, x: Tensor, batch: Tensor | None, size: int | None) -> Tensor:
    # torch.fx passes stand-ins for tensors, which only PyG's function accepts.
    if not isinstance(batch, Tensor):
        out: Tensor = stock(x, batch, size)
        return out
    return scatter(x, _plain(batch), max(x.dim() - 2, 0), size, reduce)


def _plain(index: Tensor) -> Tensor:
    return index.as_tensor() if isinstance(index, Index) else index


class _NativeReduce(nn.Aggregation):
    """Replaces the method through which PyG's aggregations reduce."""

    def reduce(
        self,
        x: Tensor,
        index: Tensor | None = None,
        ptr: Tensor | None = None,
        dim_size: int | None = None,
        dim: int = -2,
        reduce: str = "sum",
    ) -> Tensor:
        if index is None:
            assert ptr is not None  # Aggregation.__call__ makes an index where it has neither.
            index = torch.repeat_interleave(ptr.diff())
            x = x.narrow(dim, int(ptr[0]), len(index))
        return scatter(x, _plain(index), dim % x.dim(), dim_size, reduce)


class ScatterAggregation(_NativeReduce):
    """`aggr=ScatterAggregation("mean")` gives any layer the native `scatter` for its messages."""

    def __init__(self, reduce: str = "sum") -> None:
        super().__init__()
        self.reduction = _reduction.canonical(reduce)

    def forward(
        self,
        x: Tensor,
        index: Tensor | None = None,
        ptr: Tensor | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Tensor:
        return self.reduce(x, index, ptr, dim_size, dim, self.reduction)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.reduction})"


class SumAggregation(_NativeReduce, nn.SumAggregation): ...


class MeanAggregation(_NativeReduce, nn.MeanAggregation): ...


class MaxAggregation(_NativeReduce, nn.MaxAggregation): ...


class MinAggregation(_NativeReduce, nn.MinAggregation): ...


class MulAggregation(_NativeReduce, nn.MulAggregation): ...


class VarAggregation(_NativeReduce, nn.VarAggregation): ...


class StdAggregation(nn.StdAggregation):
    """It reduces through a VarAggregation of its own."""


class MultiAggregation(nn.MultiAggregation):
    def forward(
        self,
        x: Tensor,
        index: Tensor | None = None,
        ptr: Tensor | None = None,
        dim_size: int | None = None,
        dim: int = -2,
    ) -> Any:
        # PyG's own forward bypasses the members that it knows, and calls torch's scatter.
        return self.combine([each(x, index, ptr, dim_size, dim) for each in self.aggrs])


AGGREGATIONS = {
    ours.__bases__[-1]: ours
    for ours in (
        SumAggregation,
        MeanAggregation,
        MaxAggregation,
        MinAggregation,
        MulAggregation,
        VarAggregation,
        StdAggregation,
        MultiAggregation,
    )
}
"""Our class for each of PyG's."""

POOLS = {
    nn.global_add_pool: global_add_pool,
    nn.global_mean_pool: global_mean_pool,
    nn.global_max_pool: global_max_pool,
}
"""Our function for each of PyG's."""

_KINDS = {
    cls: stock.__name__.removesuffix("Aggregation").lower()
    for stock, ours in AGGREGATIONS.items()
    for cls in (stock, ours)
}


def kind_of(module: Any) -> str | None:
    """A reduction's name, "var", "std" or "multi"; None for any other aggregation."""
    return module.reduction if type(module) is ScatterAggregation else _KINDS.get(type(module))
