"""The operators behind the sparse conversions, which see only a sparse tensor's dense components.

`sparse_values` and `sparse_to_dense` are each other's gradient.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from speedgate_kernels import _bridge, _cells, _native
from speedgate_kernels._cells import Grid

_Result = TypeVar("_Result")

# The bits that make a number non-zero, repeated to fill 8 bytes: all but the sign of a float.
_NON_ZERO_BITS = {
    dtype: mask
    for mask, dtypes in {
        0xFFFF_FFFF_FFFF_FFFF: (
            torch.bool,
            torch.uint8,
            torch.int8,
            torch.int16,
            torch.int32,
            torch.int64,
        ),
        0x7FFF_7FFF_7FFF_7FFF: (torch.bfloat16, torch.float16),
        0x7FFF_FFFF_7FFF_FFFF: (torch.float32, torch.complex64),
        0x7FFF_FFFF_FFFF_FFFF: (torch.float64, torch.complex128),
    }.items()
    for dtype in dtypes
}


def _allocate_indices(
    dense: Tensor, grid: Grid, entries: int, index_dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    return (
        dense.new_empty((*grid.batch, grid.lines + 1), dtype=index_dtype),
        dense.new_empty((*grid.batch, entries), dtype=index_dtype),
    )


def _indices_on_cpu(
    dense: Tensor, batch_dim: int, block: Sequence[int], by_column: bool, index_dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    mask = _NON_ZERO_BITS.get(dense.dtype)
    if mask is None:
        return _stock_indices(dense, batch_dim, block, by_column, index_dtype)
    grid = _cells.cut(dense.shape, batch_dim, block, by_column)
    threads = torch.get_num_threads()
    pattern = _native.Pattern(dense.contiguous(), grid.flat_shape(), mask, by_column, threads)
    entries = pattern.entries()
    _cells.check_index_dtype(index_dtype, max(entries, grid.length - 1))
    indices = _allocate_indices(dense, grid, entries, index_dtype)
    pattern.write(*indices)
    return indices


def _stock_indices(
    dense: Tensor, batch_dim: int, block: Sequence[int], by_column: bool, index_dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    grid = _cells.cut(dense.shape, batch_dim, block, by_column)
    stored = grid.by_line(dense != 0).any(dim=(3, 4))
    compressed = torch.nn.functional.pad(stored.sum(2).cumsum(1), (1, 0))
    counts = compressed[:, -1].tolist()
    entries = counts[0] if counts else 0
    for batch, count in enumerate(counts):
        if count != entries:
            raise ValueError(
                f"every batch must have the same number of entries, but batch 0 has {entries} and "
                f"batch {batch} has {count}"
            )
    _cells.check_index_dtype(index_dtype, max(entries, grid.length - 1))
    plain = stored.nonzero()[:, 2].to(index_dtype, copy=True, memory_format=torch.contiguous_format)
    return (
        compressed.to(index_dtype).view(*grid.batch, grid.lines + 1),
        plain.view(*grid.batch, entries),
    )


def _fake_indices(
    dense: Tensor, batch_dim: int, block: Sequence[int], by_column: bool, index_dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    _cells.check_index_dtype(index_dtype)
    grid = _cells.cut(dense.shape, batch_dim, block, by_column)
    entries: Any = torch.library.get_ctx().new_dynamic_size()
    return _allocate_indices(dense, grid, entries, index_dtype)


sparse_indices = _bridge.define(
    "sparse_indices(Tensor dense, int batch_dim, int[] block, bool by_column, "
    "ScalarType index_dtype) -> (Tensor, Tensor)",
    cpu=_indices_on_cpu,
    stock=_stock_indices,
    fake=_fake_indices,
)


def _move(
    kernel: Callable[..., _Result],
    grid: Grid,
    dense: Tensor,
    compressed: Tensor,
    plain: Tensor,
    values: Tensor,
) -> _Result:
    indices = compressed.contiguous(), plain.contiguous()
    try:
        return kernel(
            dense, grid.flat_shape(), *indices, grid.by_column, values, torch.get_num_threads()
        )
    except ValueError:
        _cells.check_indices(grid, *indices)
        raise


def _coordinates(grid: Grid, compressed: Tensor, plain: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The batch, the line and the place in the line of every entry."""
    _cells.check_indices(grid, compressed, plain)
    lines = torch.repeat_interleave(compressed.diff().flatten().long())
    return lines // grid.lines, lines % grid.lines, plain.flatten().long()


def _values_on_cpu(
    dense: Tensor, compressed: Tensor, plain: Tensor, block: Sequence[int], by_column: bool
) -> Tensor:
    # Typically the gradient of a sum, which a copy would blow up from one number.
    if not dense.is_contiguous():
        return _stock_values(dense, compressed, plain, block, by_column)
    grid = _cells.fit(dense, compressed, plain, dense.shape, block, by_column)
    values = dense.new_empty(grid.values_shape(plain.shape[-1]))
    _move(_native.sparse_values, grid, dense, compressed, plain, values)
    return values


def _stock_values(
    dense: Tensor, compressed: Tensor, plain: Tensor, block: Sequence[int], by_column: bool
) -> Tensor:
    grid = _cells.fit(dense, compressed, plain, dense.shape, block, by_column)
    cells = grid.by_line(dense)[_coordinates(grid, compressed, plain)]
    return cells.contiguous().view(grid.values_shape(plain.shape[-1]))


def _fake_values(
    dense: Tensor, compressed: Tensor, plain: Tensor, block: Sequence[int], by_column: bool
) -> Tensor:
    grid = _cells.fit(dense, compressed, plain, dense.shape, block, by_column)
    return dense.new_empty(grid.values_shape(plain.shape[-1]))


def _save_values(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    dense, compressed, plain, *layout = inputs
    ctx.save_for_backward(compressed, plain)
    ctx.arguments = (dense.shape, *layout)


def _values_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return sparse_to_dense(grad, *ctx.saved_tensors, *ctx.arguments), None, None, None, None


sparse_values = _bridge.define(
    "sparse_values(Tensor dense, Tensor compressed, Tensor plain, int[] block, bool by_column) "
    "-> Tensor",
    cpu=_values_on_cpu,
    stock=_stock_values,
    fake=_fake_values,
    save=_save_values,
    backward=_values_backward,
)


def _allocate_dense(
    values: Tensor,
    compressed: Tensor,
    plain: Tensor,
    size: Sequence[int],
    block: Sequence[int],
    by_column: bool,
) -> tuple[Grid, Tensor]:
    grid = _cells.fit(values, compressed, plain, size, block, by_column)
    _cells.check_values(grid, plain, values)
    return grid, values.new_empty(size)


def _dense_on_cpu(values: Tensor, compressed: Tensor, plain: Tensor, *layout: Any) -> Tensor:
    grid, dense = _allocate_dense(values, compressed, plain, *layout)
    is_summed = _move(_native.sparse_to_dense, grid, dense, compressed, plain, values.contiguous())
    return dense if is_summed else _stock_dense(values, compressed, plain, *layout)


def _stock_dense(values: Tensor, compressed: Tensor, plain: Tensor, *layout: Any) -> Tensor:
    grid, dense = _allocate_dense(values, compressed, plain, *layout)
    cells = grid.by_line(dense.zero_())
    entries = values.reshape(plain.numel(), *cells.shape[3:])
    cells.index_put_(_coordinates(grid, compressed, plain), entries, accumulate=True)
    return dense


def _save_dense(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _, compressed, plain, _, *ctx.arguments = inputs
    ctx.save_for_backward(compressed, plain)


def _dense_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    return sparse_values(grad, *ctx.saved_tensors, *ctx.arguments), None, None, None, None, None


sparse_to_dense = _bridge.define(
    "sparse_to_dense(Tensor values, Tensor compressed, Tensor plain, SymInt[] size, int[] block, "
    "bool by_column) -> Tensor",
    cpu=_dense_on_cpu,
    stock=_stock_dense,
    fake=lambda *arguments: _allocate_dense(*arguments)[1],
    save=_save_dense,
    backward=_dense_backward,
)
