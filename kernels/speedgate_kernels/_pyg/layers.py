"""PyG's layers whose message is `x_j`, or `x_j` times a weight."""
# mypy: allow-subclassing-any

from typing import Any

import torch
from torch import Tensor
from torch_geometric import nn
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from speedgate_kernels import AggregationPlan, _native
from speedgate_kernels._convolve import convolve
from speedgate_kernels._pyg import calls
from speedgate_kernels._pyg.dense import add_into, is_bare, is_native, run
from speedgate_kernels._pyg.message_passing import FusedMessagePassing
from speedgate_kernels._pyg.pooling import kind_of


class SAGEConv(FusedMessagePassing, nn.SAGEConv):
    """`torch_geometric.nn.SAGEConv`, fused."""

    def forward(self, x: Any, edge_index: Any, size: Any = None) -> Tensor:
        source, target = (x, x) if isinstance(x, Tensor) else x
        if self.project:
            source = run(self.lin, source).relu()
        root_lin = self.lin_r if self.root_weight else None
        out = _convolve(self, self.lin_l, root_lin, (source, target), edge_index, size)
        return torch.nn.functional.normalize(out, dim=-1) if self.normalize else out


class GraphConv(FusedMessagePassing, nn.GraphConv):
    """`torch_geometric.nn.GraphConv`, fused."""

    def forward(
        self, x: Any, edge_index: Any, edge_weight: Tensor | None = None, size: Any = None
    ) -> Tensor:
        pair = (x, x) if isinstance(x, Tensor) else x
        lins = self.lin_rel, self.lin_root
        return _convolve(self, *lins, pair, edge_index, size, edge_weight=edge_weight)


def _convolve(
    layer: Any, lin: Any, root_lin: Any, pair: Any, edge_index: Any, size: Any, **weight: Any
) -> Tensor:
    """`lin` of the aggregated messages, plus `root_lin` of the targets' own features."""
    x, target = pair
    kind = kind_of(layer.aggr_module)
    if (
        isinstance(edge_index, AggregationPlan)
        and x is target
        and kind in ("sum", "mean")
        and weight.get("edge_weight") is None
        and is_native(lin, x)
        and is_native(root_lin, x)
        and root_lin.bias is None
        # Its backward pass always aggregates, and at the output's width. That must be no waste.
        and (not torch.is_grad_enabled() or (x.requires_grad and len(lin.weight) <= x.size(1)))
        and layer._propagates_plainly(x, edge_index, size)
    ):
        return convolve(x, lin.weight, root_lin.weight, lin.bias, *edge_index._sorted, kind)
    out = run(lin, layer.propagate(edge_index, x=pair, size=size, **weight))
    if root_lin is None or target is None:
        return out
    root = run(root_lin, target)
    # Another module, or a hook, may still need its result.
    return add_into(out, root) if is_bare(lin) and out.shape == root.shape else out + root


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
