"""Conversions between dense tensors and the compressed sparse layouts: CSR, CSC, BSR and BSC."""

import functools
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._compile import _disable_dynamo
from torch.autograd import forward_ad

from speedgate_kernels import _cells
from speedgate_kernels._layout_operators import sparse_indices, sparse_to_dense, sparse_values

_BY_ROW = (torch.sparse_csr, torch.sparse_bsr)
_BY_COLUMN = (torch.sparse_csc, torch.sparse_bsc)
_BLOCKED = (torch.sparse_bsr, torch.sparse_bsc)


def to_sparse_csr(
    input: Tensor, dense_dim: int | None = None, *, index_dtype: torch.dtype = torch.int64
) -> Tensor:
    """`input.to_sparse_csr(dense_dim)`, with indices of `index_dtype`: int64 or int32.

    The last `dense_dim` dimensions stay dense, the two before them are the rows and the columns,
    and any others are batches. NaN is stored, and -0.0 is not.

    Raises ValueError unless every batch has the same number of entries.
    """
    return _to_sparse(input, torch.sparse_csr, (), dense_dim, index_dtype)


def to_sparse_csc(
    input: Tensor, dense_dim: int | None = None, *, index_dtype: torch.dtype = torch.int64
) -> Tensor:
    """As `to_sparse_csr`, with the columns compressed."""
    return _to_sparse(input, torch.sparse_csc, (), dense_dim, index_dtype)


def to_sparse_bsr(
    input: Tensor,
    blocksize: int | Sequence[int],
    dense_dim: int | None = None,
    *,
    index_dtype: torch.dtype = torch.int64,
) -> Tensor:
    """As `to_sparse_csr`, storing each block of `blocksize` that is not all zero."""
    return _to_sparse(input, torch.sparse_bsr, _pair(blocksize), dense_dim, index_dtype)


def to_sparse_bsc(
    input: Tensor,
    blocksize: int | Sequence[int],
    dense_dim: int | None = None,
    *,
    index_dtype: torch.dtype = torch.int64,
) -> Tensor:
    """As `to_sparse_bsr`, with the columns of blocks compressed."""
    return _to_sparse(input, torch.sparse_bsc, _pair(blocksize), dense_dim, index_dtype)


def to_dense(input: Tensor) -> Tensor:
    """`input.to_dense()`. Indices need not be sorted, and entries that share a place are summed.

    The gradient is sparse, with the indices of `input`. Raises IndexError for an index that is out
    of range, and ValueError for bad offsets or for components that do not fit together.
    """
    return _to_dense(input)


def _pair(blocksize: int | Sequence[int]) -> tuple[int, ...]:
    block = tuple(blocksize) if isinstance(blocksize, Sequence) else (blocksize, blocksize)
    if len(block) != 2:
        raise ValueError(f"the block size is {block}, but must be two positive numbers")
    return operator.index(block[0]), operator.index(block[1])


def _never_compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Dynamo cannot trace a sparse tensor, and would compile every helper of `function` apart."""
    hidden = _disable_dynamo(function)

    @functools.wraps(function)
    def call(*arguments: Any) -> Tensor:
        # The first call of `hidden` imports Dynamo, which takes seconds.
        return (hidden if "torch._dynamo" in sys.modules else function)(*arguments)

    return call


@_never_compiled
def _to_dense(input: Tensor) -> Tensor:
    if input.layout in _BY_ROW + _BY_COLUMN:
        expand: Callable[..., Tensor] = _ToDense.apply if input.requires_grad else _expand
        return expand(input)
    check_sparse(input)
    return input.to_dense()


def _expand(sparse: Tensor) -> Tensor:
    return sparse_to_dense(*_components(sparse))


class _ToDense(torch.autograd.Function):
    """The gradient is masked, as in torch. That of `values()` would have no second derivative."""

    @staticmethod
    def forward(ctx: Any, sparse: Tensor) -> Tensor:
        values, compressed, plain, size, ctx.block, by_column = _components(sparse)
        ctx.layout = sparse.layout
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(compressed, plain)
        return sparse_to_dense(values, compressed, plain, size, ctx.block, by_column)

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> Tensor | None:
        if grad is None:
            return None
        mask: Callable[..., Tensor] = _Mask.apply
        return mask(_to_dense(grad), *ctx.saved_tensors, ctx.layout, ctx.block)


class _Mask(torch.autograd.Function):
    """What a dense tensor holds at these indices, as a sparse tensor."""

    @staticmethod
    def forward(
        ctx: Any,
        dense: Tensor,
        compressed: Tensor,
        plain: Tensor,
        layout: torch.layout,
        block: tuple[int, ...],
    ) -> Tensor:
        values = sparse_values(dense, compressed, plain, block, layout in _BY_COLUMN)
        sparse = _assemble(values, compressed, plain, dense.shape, layout)
        ctx.save_for_backward(sparse)
        ctx.set_materialize_grads(False)
        return sparse

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        if grad is None:
            return (None,) * 5
        components = _components(ctx.saved_tensors[0].detach())
        ones = torch.ones_like(components[0], dtype=torch.int32)
        is_stored = sparse_to_dense(ones, *components[1:]) != 0
        return _to_dense(grad).where(is_stored, 0), None, None, None, None


@_never_compiled
def _to_sparse(
    input: Tensor,
    layout: torch.layout,
    block: tuple[int, ...],
    dense_dim: int | None,
    index_dtype: torch.dtype,
) -> Tensor:
    _cells.check_index_dtype(index_dtype)
    if input.layout != torch.strided:
        return _change_layout(input, layout, block, dense_dim, index_dtype)
    if input.is_quantized:
        raise TypeError("a sparse tensor cannot be quantized: use dequantize() first")
    batch_dim = input.dim() - 2 - operator.index(dense_dim or 0)
    if input.dim() < 2:
        raise ValueError(f"input has shape {tuple(input.shape)}, but needs rows and columns")
    if not 0 <= batch_dim <= input.dim() - 2:
        raise ValueError(f"dense_dim is {dense_dim}, but must be from 0 to {input.dim() - 2}")
    # In forward mode the Function refuses a tangent, where the constructor would drop it.
    is_tracked = input.requires_grad or forward_ad._current_level >= 0
    compress: Callable[..., Tensor] = _ToSparse.apply if is_tracked else _compress
    return compress(input, layout, batch_dim, block, index_dtype)


def _compress(
    dense: Tensor,
    layout: torch.layout,
    batch_dim: int,
    block: tuple[int, ...],
    index_dtype: torch.dtype,
) -> Tensor:
    size, by_column = dense.shape, layout in _BY_COLUMN
    # The rows of a transposed tensor are the columns of one that needs no copy.
    flips = not dense.is_contiguous() and dense.transpose(batch_dim, batch_dim + 1).is_contiguous()
    if flips:
        _cells.cut(size, batch_dim, block, by_column)
        dense, block, by_column = (
            dense.transpose(batch_dim, batch_dim + 1),
            block[::-1],
            not by_column,
        )
    dense = dense.contiguous()
    compressed, plain = sparse_indices(dense, batch_dim, block, by_column, index_dtype)
    values = sparse_values(dense, compressed, plain, block, by_column)
    if flips and block:
        values = values.transpose(batch_dim + 1, batch_dim + 2).contiguous()
    return _assemble(values, compressed, plain, size, layout)


class _ToSparse(torch.autograd.Function):
    """The gradient is not masked, as in torch: whatever arrives is made dense.

    That of torch's constructor would drop what lies outside the stored entries.
    """

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        ctx.set_materialize_grads(False)
        return _compress(*arguments)

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        return None if grad is None else _to_dense(grad), None, None, None, None


def _change_layout(
    input: Tensor,
    layout: torch.layout,
    block: tuple[int, ...],
    dense_dim: int | None,
    index_dtype: torch.dtype,
) -> Tensor:
    """From one sparse layout to another, by torch's own operator."""
    check_sparse(input)
    if block:
        batch_dim = input.dim() - input.dense_dim() - 2
        _cells.cut(input.shape, batch_dim, block, layout in _BY_COLUMN)
    result = input.to_sparse(layout=layout, blocksize=block or None, dense_dim=dense_dim)
    values, compressed, plain, size, *_ = _components(result)
    if plain.dtype == index_dtype:
        return result
    _cells.check_index_dtype(
        index_dtype, max(plain.shape[-1], int(plain.max()) if plain.numel() else 0)
    )
    return _assemble(values, compressed.to(index_dtype), plain.to(index_dtype), size, layout)


def _components(sparse: Tensor) -> tuple[Tensor, Tensor, Tensor, torch.Size, tuple[int, ...], bool]:
    """The arguments of `sparse_to_dense`."""
    values, by_column = sparse.values(), sparse.layout in _BY_COLUMN
    if by_column:
        compressed, plain = sparse.ccol_indices(), sparse.row_indices()
    else:
        compressed, plain = sparse.crow_indices(), sparse.col_indices()
    block: tuple[int, ...] = ()
    if sparse.layout in _BLOCKED:
        block = tuple(values.shape[compressed.dim() : compressed.dim() + 2])
        if len(block) != 2:
            raise ValueError(f"the values have shape {tuple(values.shape)}, which holds no blocks")
    return values, compressed, plain, sparse.shape, block, by_column


def _assemble(
    values: Tensor, compressed: Tensor, plain: Tensor, size: torch.Size, layout: torch.layout
) -> Tensor:
    return torch.sparse_compressed_tensor(
        compressed, plain, values, size, layout=layout, device=values.device, check_invariants=False
    )


def check_sparse(input: Tensor) -> None:
    """Vouch for a tensor that goes to one of torch's operators, which trust their indices."""
    if input.layout in _BY_ROW + _BY_COLUMN:
        values, compressed, plain, *_ = components = _components(input)
        grid = _cells.fit(*components)
        _cells.check_values(grid, plain, values)
        _cells.check_indices(grid, compressed, plain)
    elif input.layout == torch.sparse_coo and not input.is_meta:
        torch._validate_sparse_coo_tensor_args(
            input._indices(), input._values(), input.shape, input.is_coalesced()
        )
