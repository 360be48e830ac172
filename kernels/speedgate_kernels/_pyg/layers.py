"""PyG's layers whose message is `x_j`, or `x_j` times a weight."""
# mypy: allow-subclassing-any

from typing import Any

from torch import Tensor
from torch_geometric import nn

from speedgate_kernels import AggregationPlan
from speedgate_kernels._pyg import calls
from speedgate_kernels._pyg.message_passing import FusedMessagePassing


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
        edges = calls.listed(edge_index) if self.normalize else edge_index
        return super().forward(x, edges, edge_weight)

    def propagate(self, edge_index: Any, size: Any = None, **kwargs: Any) -> Any:
        cache = self._cached_edge_index
        if cache is not None and edge_index is cache[0] and calls.is_edge_list(edge_index):
            if self._planned is None or self._planned[0] is not edge_index:
                nodes = kwargs["x"].size(self.node_dim)
                self._planned = edge_index, AggregationPlan(edge_index, nodes)
            edge_index = self._planned[1]
        return super().propagate(edge_index, size, **kwargs)


# Only `accelerate` uses the rest.


class _WithoutPlans:
    """For layers that change their edges: PyG would skip that for a plan, without a word."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        named = {name: calls.listed(value) for name, value in kwargs.items()}
        return super().__call__(*map(calls.listed, args), **named)  # type: ignore[misc]


class APPNP(_WithoutPlans, FusedMessagePassing, nn.APPNP): ...


class ChebConv(_WithoutPlans, FusedMessagePassing, nn.ChebConv):
    _weight_name = "norm"


class ClusterGCNConv(_WithoutPlans, FusedMessagePassing, nn.ClusterGCNConv): ...


class GatedGraphConv(FusedMessagePassing, nn.GatedGraphConv): ...


class GCN2Conv(_WithoutPlans, FusedMessagePassing, nn.GCN2Conv): ...


class LGConv(_WithoutPlans, FusedMessagePassing, nn.LGConv): ...


class MixHopConv(_WithoutPlans, FusedMessagePassing, nn.MixHopConv): ...


class RGCNConv(_WithoutPlans, FusedMessagePassing, nn.RGCNConv):
    # Its message is x_j unless it is given these offsets. They are not floats, so are not fused.
    _weight_name = "edge_type_ptr"


class SGConv(_WithoutPlans, FusedMessagePassing, nn.SGConv): ...


class SimpleConv(_WithoutPlans, FusedMessagePassing, nn.SimpleConv): ...


class SSGConv(_WithoutPlans, FusedMessagePassing, nn.SSGConv): ...


class TAGConv(_WithoutPlans, FusedMessagePassing, nn.TAGConv): ...
