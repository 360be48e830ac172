"""PyG's layers whose message is `x_j`, or `x_j` times a weight."""
# mypy: allow-subclassing-any

from typing import Any

import torch
from torch import Tensor
from torch_geometric import nn
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from speedgate_kernels import AggregationPlan, _native
from speedgate_kernels._pyg import calls
from speedgate_kernels._pyg.dense import add_into, run
from speedgate_kernels._pyg.message_passing import FusedMessagePassing


class SAGEConv(FusedMessagePassing, nn.SAGEConv):
    """`torch_geometric.nn.SAGEConv`, fused."""

    def forward(self, x: Any, edge_index: Any, size: Any = None) -> Tensor:
        source, target = (x, x) if isinstance(x, Tensor) else x
        if self.project:
            source = run(self.lin, source).relu()
        out = self.propagate(edge_index, x=(source, target), size=size)
        root = (self.lin_r, target) if self.root_weight else (None, None)
        out = _sum_of_linears(self.lin_l, out, *root)
        return torch.nn.functional.normalize(out, dim=-1) if self.normalize else out


class GraphConv(FusedMessagePassing, nn.GraphConv):
    """`torch_geometric.nn.GraphConv`, fused."""

    def forward(
        self, x: Any, edge_index: Any, edge_weight: Tensor | None = None, size: Any = None
    ) -> Tensor:
        pair = (x, x) if isinstance(x, Tensor) else x
        out = self.propagate(edge_index, x=pair, edge_weight=edge_weight, size=size)
        return _sum_of_linears(self.lin_rel, out, self.lin_root, pair[1])


def _sum_of_linears(lin: Any, aggregated: Tensor, root_lin: Any, target: Tensor | None) -> Tensor:
    out = run(lin, aggregated)
    if target is None:
        return out
    root = run(root_lin, target)
    # Another module, or a hook, may still need its result.
    is_ours_alone = type(lin) is nn.Linear and not calls.has_hooks(lin)
    return add_into(out, root) if is_ours_alone and out.shape == root.shape else out + root


class GINConv(FusedMessagePassing, nn.GINConv):
    """`torch_geometric.nn.GINConv`, fused."""

    def forward(self, x: Any, edge_index: Any, size: Any = None) -> Tensor:
        pair = (x, x) if isinstance(x, Tensor) else x
        out = self.propagate(edge_index, x=pair, size=size)
        if pair[1] is not None:
            out = self._with_root(out, pair[1])
        return run(self.nn, out)

    def _with_root(self, out: Tensor, root: Tensor) -> Tensor:
        eps = self.eps
        is_number = not torch.compiler.is_compiling() and _native.is_plain(eps)
        if is_number and not eps.requires_grad and eps.dtype == out.dtype:
            # The usual factor of 1 then costs nothing in the backward pass.
            return torch.add(out, root, alpha=1 + eps.item())
        return torch.addcmul(out, root, 1 + eps)


class GCNConv(FusedMessagePassing, nn.GCNConv):
    """`torch_geometric.nn.GCNConv`, fused. With `cached=True` it keeps a plan of its own."""

    _planned: tuple[Tensor, AggregationPlan] | None = None
    """PyG's cached edges, and their plan."""
    _cached_edge_index: tuple[Tensor, Tensor] | None

    def forward(self, x: Tensor, edge_index: Any, edge_weight: Tensor | None = None) -> Any:
        edges = calls.listed(edge_index)
        if not (isinstance(x, Tensor) and calls.is_edge_list(edges)):
            return super().forward(x, edges, edge_weight)
        if self.normalize:
            edge_index, edge_weight = self._normalized(x, edges, edge_weight)
        out = self.propagate(edge_index, x=run(self.lin, x), edge_weight=edge_weight)
        return out if self.bias is None else out + self.bias

    def _normalized(self, x: Tensor, edges: Tensor, weights: Tensor | None) -> Any:
        found = self._cached_edge_index or gcn_norm(
            edges,
            weights,
            x.size(self.node_dim),
            self.improved,
            self.add_self_loops,
            self.flow,
            x.dtype,
        )
        if self.cached:
            self._cached_edge_index = found
        return found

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
