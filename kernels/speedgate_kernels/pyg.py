"""PyTorch Geometric layers on the native kernels: the same arguments, results and state dicts."""
# mypy: allow-subclassing-any

import inspect
from typing import Any, ClassVar

import torch
from torch import Tensor

from speedgate_kernels import AggregationPlan, _reduction, aggregate, scatter

try:
    from torch_geometric import EdgeIndex, nn
except ModuleNotFoundError as error:
    if error.name != "torch_geometric":
        raise
    raise ModuleNotFoundError(
        "speedgate_kernels.pyg needs PyTorch Geometric: pip install torch-geometric",
        name=error.name,
    ) from None

__all__ = [
    "FusedMessagePassing",
    "GCNConv",
    "GINConv",
    "GraphConv",
    "SAGEConv",
    "ScatterAggregation",
]

_REDUCTIONS = {
    nn.SumAggregation: "sum",
    nn.MeanAggregation: "mean",
    nn.MaxAggregation: "max",
    nn.MinAggregation: "min",
    nn.MulAggregation: "prod",
}


class ScatterAggregation(nn.Aggregation):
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
        if index is None:
            assert ptr is not None  # Aggregation.__call__ makes an index where it has neither.
            index = torch.repeat_interleave(ptr.diff())
            x = x.narrow(dim, int(ptr[0]), len(index))
        return scatter(x, index, dim, dim_size, self.reduction)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.reduction})"


class FusedMessagePassing(nn.MessagePassing):
    """A base or mixin for layers whose message is `x_j`, or `x_j` times one `edge_weight` an edge.

    Listing it among a layer's bases promises that. `propagate` then calls `aggregate`, which makes
    no tensor of messages, and takes an `AggregationPlan` in place of `edge_index`. A call that
    needs the messages, as a hook or an explainer does, goes PyG's own way.
    """

    _promised_message: ClassVar[object] = nn.MessagePassing.message
    _weighted: ClassVar[bool] = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # PyG generates a `propagate` for every class that does not have one of its own.
        ours = (vars(base) for base in cls.__mro__ if issubclass(base, FusedMessagePassing))
        inherited = next(each["propagate"] for each in ours if "propagate" in each)
        cls.propagate = inherited  # type: ignore[method-assign]
        if FusedMessagePassing in cls.__bases__:
            _, *names = inspect.signature(cls.message).parameters
            if set(names) - {"edge_weight"} != {"x_j"}:
                raise TypeError(
                    f"{cls.__name__}.message takes {', '.join(names)}, but only x_j and "
                    "edge_weight can be fused: use MessagePassing with aggr=ScatterAggregation(...)"
                )
            cls._promised_message, cls._weighted = cls.message, "edge_weight" in names

    def propagate(self, edge_index: Any, size: Any = None, **kwargs: Any) -> Any:
        plan = edge_index if isinstance(edge_index, AggregationPlan) else None
        if plan is not None:
            edge_index = plan.edge_index
            size = size or (None, plan.dim_size)
        reduce = self._fusible_reduction()
        weight = kwargs.get("edge_weight") if self._weighted else None
        found = self._source_and_size(edge_index, size, kwargs.get("x")) if reduce else None
        if reduce is None or found is None or not _fits(weight, found[0], edge_index):
            return self._propagate_messages(edge_index, size, kwargs)
        if isinstance(edge_index, EdgeIndex):
            edge_index = edge_index.as_tensor()
        if self.flow == "target_to_source":
            edge_index, plan = edge_index.flip(0), None
        edges = edge_index if plan is None else plan
        return aggregate(found[0], edges, found[1], reduce, edge_weight=weight)

    def _propagate_messages(self, edge_index: Any, size: Any, kwargs: dict[str, Any]) -> Any:
        if self.flow == "target_to_source" and isinstance(kwargs.get("x"), tuple | list):
            # PyG's layers run generated code, which takes x_j from the first of a pair in either
            # flow. Its general method would take the second.
            kwargs["x"] = kwargs["x"][::-1]
        # Not super(): that may be the code that PyG generated for another class's `message`.
        return nn.MessagePassing.propagate(self, edge_index, size, **kwargs)

    def _fusible_reduction(self) -> str | None:
        """None if anything observes or replaces a step that the fused kernel leaves out."""
        cls, module = type(self), self.aggr_module
        customised = (
            cls.message is not cls._promised_message
            or cls.aggregate is not nn.MessagePassing.aggregate
            or cls.update is not nn.MessagePassing.update
            or any(name in self.__dict__ for name in ("message", "aggregate", "update"))
        )
        hooked = module is None or (
            self._propagate_forward_pre_hooks
            or self._propagate_forward_hooks
            or self._message_forward_pre_hooks
            or self._message_forward_hooks
            or self._aggregate_forward_pre_hooks
            or self._aggregate_forward_hooks
            or self._message_and_aggregate_forward_pre_hooks
            or self._message_and_aggregate_forward_hooks
            or module._forward_pre_hooks
            or module._forward_hooks
            or module._backward_pre_hooks
            or module._backward_hooks
        )
        if customised or hooked or self.explain:
            return None
        if type(module) is ScatterAggregation:
            return module.reduction
        return _REDUCTIONS.get(type(module))

    def _source_and_size(self, edge_index: Any, size: Any, x: Any) -> tuple[Tensor, int] | None:
        """The rows to aggregate and the number of targets; None for PyG to handle or refuse."""
        pair: Any = x if isinstance(x, tuple | list) else (x, None)
        if len(pair) != 2 or not _is_edge_list(edge_index) or self.node_dim not in (0, -2):
            return None
        if isinstance(edge_index, EdgeIndex):
            size = edge_index.sparse_size()
        sizes: list[Any] = list(size or (None, None))
        if self.flow == "target_to_source":
            sizes.reverse()
        source = pair[0]
        if not (_is_dense(source, 2) and source.is_floating_point() and source.is_cpu):
            return None
        for side, rows in enumerate(pair):
            if isinstance(rows, Tensor):
                if sizes[side] is not None and sizes[side] != rows.size(self.node_dim):
                    return None
                sizes[side] = rows.size(self.node_dim)
        return source, sizes[0] if sizes[1] is None else sizes[1]


def _is_dense(value: Any, dimensions: int) -> bool:
    return isinstance(value, Tensor) and value.layout == torch.strided and value.dim() == dimensions


def _is_edge_list(value: Any) -> bool:
    return _is_dense(value, 2) and value.size(0) == 2 and value.dtype in (torch.int32, torch.int64)


def _fits(weight: Any, x: Tensor, edge_index: Tensor) -> bool:
    """Whether the weights, if any, multiply `x` with no broadcast and no change of dtype."""
    return weight is None or (
        _is_dense(weight, 1) and weight.dtype == x.dtype and weight.size(0) == edge_index.size(1)
    )


class SAGEConv(FusedMessagePassing, nn.SAGEConv):
    """`torch_geometric.nn.SAGEConv`, fused."""


class GraphConv(FusedMessagePassing, nn.GraphConv):
    """`torch_geometric.nn.GraphConv`, fused."""


class GINConv(FusedMessagePassing, nn.GINConv):
    """`torch_geometric.nn.GINConv`, fused."""


class GCNConv(FusedMessagePassing, nn.GCNConv):
    """`torch_geometric.nn.GCNConv`, fused. With `cached=True` it keeps a plan of its own."""

    _planned: tuple[Tensor, AggregationPlan] | None = None
    """PyG's cached edges, and their plan."""

    def forward(self, x: Tensor, edge_index: Any, edge_weight: Tensor | None = None) -> Any:
        # Normalising changes the edges, and PyG would skip it for a type that it does not know.
        if self.normalize and isinstance(edge_index, AggregationPlan):
            edge_index = edge_index.edge_index
        return super().forward(x, edge_index, edge_weight)

    def propagate(self, edge_index: Any, size: Any = None, **kwargs: Any) -> Any:
        cache = self._cached_edge_index
        if cache is not None and edge_index is cache[0] and _is_edge_list(edge_index):
            if self._planned is None or self._planned[0] is not edge_index:
                nodes = kwargs["x"].size(self.node_dim)
                self._planned = edge_index, AggregationPlan(edge_index, nodes)
            edge_index = self._planned[1]
        return super().propagate(edge_index, size, **kwargs)
