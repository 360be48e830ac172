"""`scatter`: reduce the slices of a tensor that share an index."""

import math

import torch
from torch import Tensor
from torch.compiler import is_compiling

from speedgate_kernels import _propagation, _reduction
from speedgate_kernels._edges import (
    Edges,
    Problem,
    Wording,
    as_size,
    check_index,
    check_range,
    check_size,
    one_per_row,
)
from speedgate_kernels._native import propagate_shortcut
from speedgate_kernels._reduction import REDUCERS

_WORDING = Wording(targets="index", target_rows="dim_size")


def scatter(
    src: Tensor, index: Tensor, dim: int = 0, dim_size: int | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduce slice `i` of `src`, along `dim`, into slice `index[i]` of a new tensor.

    `index` holds int32 or int64. It has one entry per slice, or as many dimensions as `src` and a
    shape that expands to it. The result has `dim_size` slices, by default `index.max() + 1`.
    `reduce` is "sum", "mean", "max", "min" or "prod"; a slice that no entry names is 0 (1 for
    "prod"). NaN propagates, and entries that tie for "max" or "min" share the gradient evenly.

    Raises IndexError for an entry outside `[0, dim_size)`.
    """
    reduce = _reduction.canonical(reduce)
    if dim == 0 and dim_size is not None and not is_compiling():
        out = propagate_shortcut(src, None, None, index, False, None, dim_size, *REDUCERS[reduce])
        if out is not None:
            return out
    rank = src.dim()
    if not -rank <= dim < rank:
        raise IndexError(f"dim is {dim}, but src has {rank} dimensions")
    dim %= rank
    check_index("index", index, src)
    if dim_size is None:
        # Neither int nor max, which torch.export cannot apply to a value that it does not know.
        dim_size = torch.sym_max(index.max().item() + 1, 0) if index.numel() else 0
        return scatter(src, index, dim, dim_size, reduce)
    dim_size = as_size(dim_size)
    if reduce == "mean":
        src, _ = _propagation.in_one_dtype(src, None, reduce)

    if dim != 0:
        src = src.movedim(dim, 0)
    if index.dim() == 1:
        out = _scatter_rows(src, index, dim_size, reduce)
    else:
        try:
            out = _scatter_elements(src, _expand(index, src, dim), dim_size, reduce)
        except IndexError:
            check_range("index", index, "dim_size", dim_size)
            raise
    return out if dim == 0 else out.movedim(0, dim).contiguous()


@_propagation.operator("scatter(Tensor src, Tensor index, SymInt dim_size, str reduce) -> Tensor")
def _scatter_rows(src: Tensor, index: Tensor, dim_size: int, reduce: str) -> Problem:
    check_index("index", index, src)
    if index.dim() != 1 or not src.dim() or src.shape[0] != index.shape[0]:
        raise ValueError(
            f"index has shape {tuple(index.shape)}, but needs one entry for each slice of src: "
            f"shape {tuple(src.shape[:1])}"
        )
    check_size(dim_size)
    return Problem(src, None, Edges(None, index), dim_size, _reduction.canonical(reduce), _WORDING)


def _expand(index: Tensor, src: Tensor, dim: int) -> Tensor:
    """Expand an index to `src`, whose dimension `dim` has already been moved to the front."""
    if index.dim() == src.dim():
        moved = index.movedim(dim, 0)
        if all(size in (1, full) for size, full in zip(moved.shape, src.shape, strict=True)):
            return moved.expand_as(src)
    raise ValueError(
        f"index has shape {tuple(index.shape)}, but must be 1-D or expand to the shape of src, "
        f"{tuple(src.movedim(0, dim).shape)}, with the same number of dimensions"
    )


def _scatter_elements(src: Tensor, index: Tensor, dim_size: int, reduce: str) -> Tensor:
    """Scatter along dimension 0 with an index of the same shape as `src`."""
    if (flat := one_per_row(index)) is not None:
        return _scatter_rows(src, flat, dim_size, reduce)
    columns = math.prod(src.shape[1:])
    # Each column has an index of its own, so every element becomes a row. Clamping keeps a bad
    # entry bad, where the multiplication might wrap it back into range.
    rows = index.reshape(src.shape[0], columns).long().clamp(-1, dim_size)
    cells = rows * columns + torch.arange(columns, device=index.device)
    out = _scatter_rows(src.flatten(), cells.flatten(), dim_size * columns, reduce)
    return out.view(dim_size, *src.shape[1:])
