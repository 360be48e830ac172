"""PyTorch Geometric layers on the native kernels: the same arguments, results and state dicts."""

try:
    import torch_geometric  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "torch_geometric":
        raise
    raise ModuleNotFoundError(
        "speedgate_kernels.pyg needs PyTorch Geometric: pip install torch-geometric",
        name=error.name,
    ) from None

from speedgate_kernels._pyg.accelerate import accelerate
from speedgate_kernels._pyg.attention import GATConv, GATv2Conv, TransformerConv
from speedgate_kernels._pyg.layers import GCNConv, GINConv, GraphConv, SAGEConv
from speedgate_kernels._pyg.message_passing import FusedMessagePassing
from speedgate_kernels._pyg.pooling import (
    ScatterAggregation,
    global_add_pool,
    global_max_pool,
    global_mean_pool,
)

__all__ = [
    "FusedMessagePassing",
    "GATConv",
    "GATv2Conv",
    "GCNConv",
    "GINConv",
    "GraphConv",
    "SAGEConv",
    "ScatterAggregation",
    "TransformerConv",
    "accelerate",
    "global_add_pool",
    "global_max_pool",
    "global_mean_pool",
]
