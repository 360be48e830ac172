"""`gather`: torch's, with an expanded index served by copying whole rows."""

import torch
from torch import Tensor
from torch.compiler import is_compiling

from speedgate_kernels import _propagation
from speedgate_kernels._edges import (
    Edges,
    Problem,
    Wording,
    check_index,
    check_list,
    check_range,
    one_per_row,
)
from speedgate_kernels._native import propagate_shortcut
from speedgate_kernels._reduction import REDUCERS

_WORDING = Wording(sources="index", source_rows="the size of input along dim")

_FEWEST_ITEMS = 8192
"""Below this, turning a batched index into row numbers costs more than it saves."""


def gather(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """As `torch.gather`: with `dim=0`, `out[i][j]` is `input[index[i][j]][j]`.

    `index` holds int32 or int64. The call is fast if `index` is expanded along the dimensions after
    `dim`, as in `rows.unsqueeze(1).expand(-1, width)`.

    Raises IndexError for an entry outside `[0, input.size(dim))`.
    """
    if dim == 0 and not is_compiling() and isinstance(index, Tensor) and index.ndim == input.ndim:
        out = propagate_shortcut(input, None, index, None, False, None, None, *REDUCERS["sum"])
        if out is not None:
            return out
    check_index("index", index, input)
    shape, rank = index.shape, input.dim()
    if not -max(rank, 1) <= dim < max(rank, 1):
        raise IndexError(f"dim is {dim}, but input has {rank} dimensions")
    dim %= max(rank, 1)
    if rank and len(shape) == rank and shape[dim + 1 :] == input.shape[dim + 1 :]:
        if dim == 0 and (rows := one_per_row(index)) is not None:
            return _gather_rows(input, rows)
        if dim and _is_batch_of_rows(input, dim, index):
            return _gather_batches(input, dim, index)
    try:
        return torch.gather(input, dim, index.long())
    except RuntimeError as error:
        check_range("index", index, _WORDING.source_rows, input.size(dim) if rank else 1)
        raise ValueError(
            f"index has shape {tuple(shape)}, which does not fit the shape of input, "
            f"{tuple(input.shape)}: {error}"
        ) from None


@_propagation.operator("gather(Tensor input, Tensor index) -> Tensor")
def _gather_rows(input: Tensor, index: Tensor) -> Problem:
    check_list("index", index, input)
    if not input.dim():
        raise ValueError("input has no dimension to gather along")
    return Problem(input, None, Edges(index, None), index.shape[0], "sum", _WORDING)


def _is_batch_of_rows(input: Tensor, dim: int, index: Tensor) -> bool:
    return (
        index.shape[:dim] == input.shape[:dim]
        and dim < input.dim() - 1
        and all(stride == 0 for stride in index.stride()[dim + 1 :])
        and index.numel() >= _FEWEST_ITEMS
    )


def _gather_batches(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """Treat the batches as one matrix, each batch's rows after the last one's."""
    size = input.shape[dim]
    rows = index.flatten(dim + 1).select(-1, 0).flatten(0, dim - 1)
    starts = torch.arange(rows.shape[0], device=index.device).unsqueeze(1) * size
    # A bad entry must stay bad, and not name a row of the next batch.
    stacked = torch.where(rows.long() >= size, -1, rows + starts).masked_fill(rows < 0, -1)
    try:
        return _gather_rows(input.flatten(0, dim), stacked.flatten()).view(index.shape)
    except IndexError:
        check_range("index", index, _WORDING.source_rows, size)
        raise
