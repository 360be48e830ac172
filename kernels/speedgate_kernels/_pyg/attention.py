"""PyG's attention layers. None makes a tensor of edges × heads × width.

PyG reads the `_type` comments in each class, to generate its code for the calls that are not fused.
"""
# mypy: allow-subclassing-any

import math
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch_geometric import nn
from torch_geometric.utils import add_self_loops, remove_self_loops

from speedgate_kernels import AggregationPlan
from speedgate_kernels._attention import Operands, attend
from speedgate_kernels._pyg import calls
from speedgate_kernels._pyg.dense import add_into, run
from speedgate_kernels._pyg.pooling import kind_of


class FusedAttention(nn.MessagePassing):
    """What the three layers share."""

    _stock: ClassVar[Any]
    """PyG's layer."""
    _has_own_propagation: ClassVar[bool] = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # This must be seen now: PyG adds both methods to a class when it is first instantiated.
        if {"propagate", "edge_updater"} & vars(cls).keys():
            cls._has_own_propagation = True
        if not cls._has_own_propagation:
            # PyG explains with the `propagate` that a class has at first. One that was generated
            # for a base class would ignore the mask.
            cls.propagate = nn.MessagePassing.propagate

    def _why_unfused(self) -> str | None:
        stock = self._stock
        if self._has_own_propagation:
            return "it has its own propagate or edge_updater method"
        if reason := calls.why_unfused(
            self,
            message=stock.message,
            edge_update=stock.edge_update,
            aggregate=stock.aggregate,
            update=stock.update,
        ):
            return reason
        if kind_of(self.aggr_module) != "sum":
            return f"attention is fused only with a sum, not with {type(self.aggr_module).__name__}"
        if self.lin_edge is not None and not _is_matrix_product(self.lin_edge):
            return "its lin_edge is replaced, or a hook observes it"
        return None

    def _count_targets(self, x: Any, edge_index: Any, edge_attr: Any, size: Any) -> int | None:
        """None unless the call can be fused."""
        if self._why_unfused() or (self.flow == "target_to_source" and x[0] is not x[1]):
            return None
        rows = calls.count_targets(self, x, edge_index, size)
        if rows is None or edge_attr is None:
            return rows
        if self.lin_edge is None or not isinstance(edge_attr, Tensor):
            return None
        features, channels = _as_matrix(edge_attr), self.lin_edge.in_channels
        if not calls.is_dense(features, 2) or len(features) != calls.listed(edge_index).size(1):
            return None
        return rows if channels < 0 or channels == features.size(1) else None

    def _edge_factors(self, edge_attr: Tensor) -> tuple[Tensor, Tensor]:
        """Two matrices whose product is `lin_edge(edge_attr)`."""
        features = _as_matrix(edge_attr)
        # Calling the module, unlike reading its weight, initialises a lazy one and obeys autocast.
        identity = torch.eye(features.size(1), dtype=features.dtype, device=features.device)
        projection = self.lin_edge(identity)
        return features.to(projection.dtype), projection

    def _attend(
        self, score: str, operands: Operands, edges: Any, rows: int, factor: float
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """The heads' sums, joined or averaged; the weights; and their dropout factors, if any."""
        kept = None
        if self.training and self.dropout:
            ones = operands.value.new_ones(calls.listed(edges).size(1), self.heads)
            kept = torch.nn.functional.dropout(ones, self.dropout, inplace=True)
        operands, edges = operands._replace(dropout=kept), calls.along_flow(self, edges)
        out, weights = attend(score, operands, edges, rows, self.heads, factor)
        if not self.concat:
            out = out.view(rows, self.heads, self.out_channels).mean(1)
        return out, weights, kept


def _is_matrix_product(lin: Any) -> bool:
    """Whether the module only multiplies by its weight. A lazy one has a hook of its own."""
    is_bare = type(lin) is nn.Linear and lin.bias is None
    return is_bare and (lin.in_channels < 0 or not calls.has_hooks(lin))


def _as_matrix(edge_attr: Tensor) -> Tensor:
    return edge_attr.unsqueeze(1) if edge_attr.dim() == 1 else edge_attr


class _FusedGAT(FusedAttention):
    """What GATConv and GATv2Conv share."""

    def _with_loops(self, edges: Any, edge_attr: Tensor | None, nodes: int) -> tuple[Any, Any]:
        if not self.add_self_loops:
            return edges, edge_attr
        plan = edges if isinstance(edges, AggregationPlan) else None
        known = plan._with_loops if plan is not None else None
        if known is not None and known[0] == nodes and edge_attr is None:
            return known[1], None
        edges, edge_attr = add_self_loops(
            *remove_self_loops(calls.listed(edges), edge_attr), self.fill_value, nodes
        )
        if plan is None:
            return edges, edge_attr
        if known is None or known[0] != nodes:
            known = plan._with_loops = nodes, AggregationPlan(edges)
        return known[1], edge_attr

    def _finish(
        self, attended: tuple[Tensor, Tensor, Tensor | None], target: Any, edges: Any, wanted: Any
    ) -> Any:
        out, weights, kept = attended
        if self.res is not None and target is not None:
            out = add_into(out, run(self.res, target))
        if self.bias is not None:
            out = add_into(out, self.bias)
        if not wanted:
            return out
        return out, (calls.listed(edges), weights if kept is None else weights * kept)


class GATConv(_FusedGAT, nn.GATConv):
    """`torch_geometric.nn.GATConv`, fused."""

    _stock = nn.GATConv
    # edge_updater_type: (alpha: OptPairTensor, edge_attr: OptTensor)
    # propagate_type: (x: OptPairTensor, alpha: Tensor)

    def forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        size: Any = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        source, target = (x, x) if isinstance(x, Tensor) else x
        if size is None and target is None and isinstance(edge_index, AggregationPlan):
            size = None if edge_index.dim_size is None else (source.size(0), edge_index.dim_size)
        # Like PyG, a layer without edge_dim ignores the features.
        features = None if self.lin_edge is None else edge_attr
        rows = self._count_targets((source, target), edge_index, features, size)
        if rows is None:
            edges = calls.listed(edge_index)
            return super().forward(x, edges, edge_attr, size, return_attention_weights)

        value, query = run(self.lin_src if self.lin is None else self.lin, source), None
        if target is not None and (self.lin is None or target is not source):
            query = run(self.lin_dst if self.lin is None else self.lin, target)
        edges, features = self._with_loops(edge_index, features, min(source.size(0), rows))
        operands = Operands(
            value,
            query=query,
            source_vector=self.att_src.flatten(1),
            target_vector=None if target is None else self.att_dst.flatten(1),
            edge_scores=None if features is None else self._edge_scores(features),
        )
        attended = self._attend("gat", operands, edges, rows, self.negative_slope)
        return self._finish(attended, target, edges, return_attention_weights)

    def _edge_scores(self, edge_attr: Tensor) -> Tensor:
        features, projection = self._edge_factors(edge_attr)
        by_head = (projection.unflatten(1, (self.heads, self.out_channels)) * self.att_edge).sum(2)
        return torch.mm(features, by_head)


class GATv2Conv(_FusedGAT, nn.GATv2Conv):
    """`torch_geometric.nn.GATv2Conv`, fused."""

    _stock = nn.GATv2Conv
    # edge_updater_type: (x: PairTensor, edge_attr: OptTensor)
    # propagate_type: (x: PairTensor, alpha: Tensor)

    def forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        source, target = (x, x) if isinstance(x, Tensor) else x
        rows = self._count_targets((source, target), edge_index, edge_attr, None)
        if rows is None or target is None:
            return super().forward(x, calls.listed(edge_index), edge_attr, return_attention_weights)

        edges, edge_attr = self._with_loops(edge_index, edge_attr, min(source.size(0), rows))
        value = run(self.lin_l, source)
        query = None if self.share_weights and target is source else run(self.lin_r, target)
        features, projection = (None, None) if edge_attr is None else self._edge_factors(edge_attr)
        operands = Operands(
            value,
            query=query,
            source_vector=self.att.flatten(1),
            edge_features=features,
            projection=projection,
        )
        attended = self._attend("gatv2", operands, edges, rows, self.negative_slope)
        return self._finish(attended, target, edges, return_attention_weights)


class TransformerConv(FusedAttention, nn.TransformerConv):
    """`torch_geometric.nn.TransformerConv`, fused."""

    _stock = nn.TransformerConv
    # propagate_type: (query: Tensor, key: Tensor, value: Tensor, edge_attr: OptTensor)

    def forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        source, target = (x, x) if isinstance(x, Tensor) else x
        rows = self._count_targets((source, target), edge_index, edge_attr, None)
        if rows is None or (edge_attr is None and self.lin_edge is not None):
            return super().forward(x, calls.listed(edge_index), edge_attr, return_attention_weights)

        query, key, value = (
            run(self.lin_query, target),
            run(self.lin_key, source),
            run(self.lin_value, source),
        )
        features, projection = (None, None) if edge_attr is None else self._edge_factors(edge_attr)
        operands = Operands(value, key, query, edge_features=features, projection=projection)
        scale = 1 / math.sqrt(self.out_channels)
        out, weights, _ = self._attend("dot", operands, edge_index, rows, scale)
        if self.root_weight:
            out = self._with_root(out, run(self.lin_skip, target))
        # PyG returns the weights for False as well as for True.
        if isinstance(return_attention_weights, bool):
            return out, (calls.listed(edge_index), weights)
        return out

    def _with_root(self, out: Tensor, root: Tensor) -> Tensor:
        if self.lin_beta is None:
            return add_into(out, root)
        gate: Tensor = self.lin_beta(torch.cat([out, root, out - root], dim=1)).sigmoid()
        return out + gate * (root - out)
