"""`FusedMessagePassing`: a `propagate` that calls `aggregate`."""
# mypy: allow-subclassing-any

import inspect
import math
from collections.abc import Callable
from typing import Any, ClassVar

from torch import Tensor
from torch_geometric import nn

from speedgate_kernels import AggregationPlan, aggregate
from speedgate_kernels._pyg import calls
from speedgate_kernels._pyg.pooling import kind_of

_LEAST_VARIANCE = 1e-5
"""PyG gives a standard deviation of 0 up to this variance, since the root has no slope at 0."""


class FusedMessagePassing(nn.MessagePassing):
    """A base or mixin for layers whose message is `x_j`, or `x_j` times one `edge_weight` an edge.

    Listing it among a layer's bases promises that. `propagate` then calls `aggregate`, which makes
    no tensor of messages, and takes an `AggregationPlan` in place of `edge_index`. A call that
    needs the messages, as a hook or an explainer does, goes to PyG's own code.
    """

    _promised_message: ClassVar[object] = nn.MessagePassing.message
    _weight_name: ClassVar[str] = "edge_weight"
    _weighted: ClassVar[bool] = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # PyG generates a `propagate` for every class that does not have one of its own, and
        # switches between the two other names when explain mode starts and ends.
        ours = (vars(base) for base in cls.__mro__ if issubclass(base, FusedMessagePassing))
        inherited = next(each["propagate"] for each in ours if "propagate" in each)
        cls.propagate = inherited  # type: ignore[method-assign]
        cls._orig_propagate = cls._jinja_propagate = inherited
        if FusedMessagePassing in cls.__bases__:
            _, *names = inspect.signature(cls.message).parameters
            if set(names) - {cls._weight_name} != {"x_j"}:
                raise TypeError(
                    f"{cls.__name__}.message takes {', '.join(names)}, but only x_j and "
                    "edge_weight can be fused: use MessagePassing with aggr=ScatterAggregation(...)"
                )
            cls._promised_message, cls._weighted = cls.message, cls._weight_name in names

    def propagate(self, edge_index: Any, size: Any = None, **kwargs: Any) -> Any:
        x = kwargs.get("x")
        weight = kwargs.get(self._weight_name) if self._weighted else None
        rows = None if self._why_unfused() else calls.count_targets(self, x, edge_index, size)
        if rows is None or not _is_one_for_each_edge(weight, calls.listed(edge_index)):
            return self._propagate_messages(edge_index, size, kwargs)
        edges = calls.along_flow(self, edge_index)

        def reduce(source: Tensor, weight: Tensor | None, kind: str) -> Tensor:
            return aggregate(source, edges, rows, kind, edge_weight=weight)

        return _aggregate_as(self.aggr_module, reduce, calls.as_pair(x)[0], weight)

    def _propagates_plainly(self, x: Tensor, plan: AggregationPlan, size: Any) -> bool:
        """Whether `propagate` would only aggregate `x` along the plan, into as many rows."""
        return (
            getattr(self.propagate, "__func__", None) is FusedMessagePassing.propagate
            and self.flow == "source_to_target"
            and not self._why_unfused()
            and calls.count_targets(self, (x, x), plan, size) == plan._rows_for(x, len(x))
        )

    def _propagate_messages(self, edge_index: Any, size: Any, kwargs: dict[str, Any]) -> Any:
        if self.flow == "target_to_source" and isinstance(kwargs.get("x"), tuple | list):
            # PyG's layers run generated code, which takes x_j from the first of a pair in either
            # flow. Its general method would take the second.
            kwargs["x"] = kwargs["x"][::-1]
        size = calls.size_with(edge_index, size)
        # Not super(): that may be the code that PyG generated for another class's `message`.
        return nn.MessagePassing.propagate(self, calls.listed(edge_index), size, **kwargs)

    def _why_unfused(self) -> str | None:
        return calls.why_unfused(
            self,
            message=type(self)._promised_message,
            aggregate=nn.MessagePassing.aggregate,
            update=nn.MessagePassing.update,
        )


def _is_one_for_each_edge(weight: Any, edge_index: Tensor) -> bool:
    """Whether the weights, if any, are floats that need no broadcast."""
    return weight is None or (
        calls.is_dense(weight, 1)
        and weight.is_floating_point()
        and weight.size(0) == edge_index.size(1)
    )


def _aggregate_as(
    module: Any,
    reduce: Callable[[Tensor, Tensor | None, str], Tensor],
    x: Tensor,
    weight: Tensor | None,
) -> Any:
    """What PyG's aggregation `module` would make of the messages."""
    kind = kind_of(module)
    assert kind is not None
    if kind == "multi":
        return module.combine([_aggregate_as(each, reduce, x, weight) for each in module.aggrs])
    if kind == "std":
        variance = _aggregate_as(module.var_aggr, reduce, x, weight)
        deviation = variance.clamp(min=_LEAST_VARIANCE).sqrt()
        return deviation.masked_fill(deviation <= math.sqrt(_LEAST_VARIANCE), 0)
    if kind == "var":
        squares = reduce(x * x, None if weight is None else weight * weight, "mean")
        mean = reduce(x, weight, "mean")
        return (squares.detach() if module.semi_grad else squares) - mean * mean
    return reduce(x, weight, kind)
