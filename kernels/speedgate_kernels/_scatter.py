"""`scatter`: reduce the slices of a tensor that share an index."""

import math
from typing import Any

import torch
from torch import Tensor

from speedgate_kernels import _bridge, _native, _reduction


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
    rank = src.dim()
    if not -rank <= dim < rank:
        raise IndexError(f"dim is {dim}, but src has {rank} dimensions")
    dim %= rank
    _check_index_type(src, index)
    if dim_size is None:
        dim_size = max(int(index.max()) + 1, 0) if index.numel() else 0
    if reduce == "mean" and not (src.is_floating_point() or src.is_complex()):
        src = src.to(torch.get_default_dtype())

    if dim != 0:
        src = src.movedim(dim, 0)
    if index.dim() == 1:
        out = _scatter_rows(src, index, dim_size, reduce)
    else:
        out = _scatter_elements(src, _expand(index, src, dim), dim_size, reduce)
    return out if dim == 0 else out.movedim(0, dim).contiguous()


def _check_index_type(src: Tensor, index: Tensor) -> None:
    if index.dtype not in (torch.int64, torch.int32):
        raise TypeError(f"index must hold int32 or int64, not {index.dtype}")
    if index.device != src.device:
        raise ValueError(f"index is on {index.device}, but src is on {src.device}")


def _check_rows(src: Tensor, index: Tensor, dim_size: int) -> None:
    if index.dim() != 1 or src.shape[:1] != index.shape:
        raise ValueError(
            f"index has shape {tuple(index.shape)}, but needs one entry for each slice of src: "
            f"shape {tuple(src.shape[:1])}"
        )
    if dim_size < 0:
        raise ValueError(f"dim_size is {dim_size}, but cannot be negative")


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
    columns = math.prod(src.shape[1:])
    if columns and all(index.stride(d) == 0 or index.size(d) == 1 for d in range(1, src.dim())):
        while index.dim() > 1:
            index = index.select(1, 0)
        return _scatter_rows(src, index, dim_size, reduce)
    # Each column has an index of its own, so every element becomes a row. Clamping keeps a bad
    # entry bad, where the multiplication might wrap it back into range.
    rows = index.reshape(src.shape[0], columns).long().clamp(-1, dim_size)
    cells = rows * columns + torch.arange(columns, device=index.device)
    try:
        out = _scatter_rows(src.flatten(), cells.flatten(), dim_size * columns, reduce)
    except IndexError:
        _check_range(index, dim_size)
        raise
    return out.view(dim_size, *src.shape[1:])


def _check_range(index: Tensor, dim_size: int) -> None:
    outside = index[(index < 0) | (index >= dim_size)]
    if outside.numel():
        raise IndexError(
            f"an entry of index is {int(outside[0])}, but must be at least 0 and less than "
            f"dim_size, which is {dim_size}"
        ) from None


def _stock(src: Tensor, index: Tensor, dim_size: int, reduce: str) -> Tensor:
    """The operator in terms of torch's own, for any device and dtype."""
    _check_rows(src, index, dim_size)
    reduce = _reduction.canonical(reduce)
    if src.dtype in (torch.float16, torch.bfloat16):
        return _stock(src.float(), index, dim_size, reduce).to(src.dtype)
    shape = (dim_size, *src.shape[1:])
    rows = index.long().view(-1, *[1] * (src.dim() - 1)).expand_as(src)
    if reduce in ("sum", "mean"):
        out = src.new_zeros(shape).scatter_add(0, rows, src)
        return out / _reduction.group_sizes(index, out) if reduce == "mean" else out
    if reduce == "prod":
        if _bridge.in_forward_mode():
            # torch would answer, with a tangent of zero.
            raise NotImplementedError('reduce="prod" has no forward-mode derivative: use backward')
        return src.new_ones(shape).scatter_reduce(0, rows, src, "prod")
    # torch's gradient counts a tie with the excluded initial value, and NaN ties with nothing.
    start = src.new_zeros(shape)
    if src.is_floating_point():
        start = start.index_fill(0, index.long(), math.nan)
    return start.scatter_reduce(0, rows, src, f"a{reduce}", include_self=False)


def _on_cpu(src: Tensor, index: Tensor, dim_size: int, reduce: str) -> Tensor:
    # Anyone can call the operator directly, and the native module trusts the sizes it is given.
    out = _allocate(src, index, dim_size, reduce)
    if src.dtype not in _bridge.FLOATS or max(dim_size, index.numel()) > _bridge.MAX_ROWS:
        _check_range(index, dim_size)
        return out.copy_(_stock(src, index, dim_size, reduce))
    src, index = src.contiguous(), index.contiguous()
    _native.scatter(
        src,
        index,
        _reduction.KINDS[_reduction.canonical(reduce)],
        out,
        torch.get_num_threads(),
    )
    return out


def _allocate(src: Tensor, index: Tensor, dim_size: int, reduce: str) -> Tensor:
    _check_index_type(src, index)
    _check_rows(src, index, dim_size)
    return src.new_empty(dim_size, *src.shape[1:])


def _save(ctx: Any, inputs: tuple[Tensor, Tensor, int, str], output: Tensor) -> None:
    src, index, _, reduce = inputs
    ctx.reduce = _reduction.canonical(reduce)
    # A saved tensor stays in memory and may not be changed in place, so save only what is used.
    needed = {"sum": (), "mean": (), "prod": (src,)}.get(ctx.reduce, (src, output))
    ctx.save_for_backward(index, *needed)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
    index, *saved = ctx.saved_tensors
    dtype = grad.dtype
    if ctx.reduce == "sum":
        return grad.index_select(0, index), None, None, None
    # Half-width floats cannot count past a few hundred entries.
    grad = grad.to(torch.promote_types(dtype, torch.float32))

    def regroup(values: Tensor, reduce: str) -> Tensor:
        return _scatter_rows(values, index, grad.shape[0], reduce)

    if ctx.reduce == "mean":
        result = (grad / _reduction.group_sizes(index, grad)).to(dtype).index_select(0, index)
    elif ctx.reduce == "prod":
        result = _reduction.product_gradient(grad, saved[0].to(grad.dtype), index, regroup)
    else:
        result = _reduction.extremum_gradient(grad, saved[0], saved[1], index, regroup)
    return result.to(dtype), None, None, None


_scatter_rows = _bridge.define(
    "scatter(Tensor src, Tensor index, SymInt dim_size, str reduce) -> Tensor",
    cpu=_on_cpu,
    stock=_stock,
    fake=_allocate,
    save=_save,
    backward=_backward,
)
