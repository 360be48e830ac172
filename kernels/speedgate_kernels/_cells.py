"""How a compressed sparse tensor cuts a dense one into cells, and what makes it well formed.

A cell is what one entry stands for: a number or a block of them, with any dense dimensions.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class Grid(NamedTuple):
    """A dense tensor is `batch`, then `rows` by `columns` cells, each `block` by `dense`.

    `block` is empty for CSR and CSC. A line is a row of cells, or a column if `by_column`.
    """

    batch: tuple[int, ...]
    rows: int
    columns: int
    block: tuple[int, ...]
    dense: tuple[int, ...]
    by_column: bool

    @property
    def lines(self) -> int:
        return self.columns if self.by_column else self.rows

    @property
    def length(self) -> int:
        """The cells in a line."""
        return self.rows if self.by_column else self.columns

    @property
    def names(self) -> tuple[str, str]:
        """What torch calls the compressed and the plain indices."""
        return (
            ("ccol_indices", "row_indices") if self.by_column else ("crow_indices", "col_indices")
        )

    def values_shape(self, entries: int) -> tuple[int, ...]:
        return (*self.batch, entries, *self.block, *self.dense)

    def flat_shape(self) -> tuple[int, int, int, int, int]:
        """Batches, rows and columns of cells, then the rows of a cell and the items in each."""
        height, width = self.block or (1, 1)
        span = width * math.prod(self.dense)
        return math.prod(self.batch), self.rows, self.columns, height, span

    def by_line(self, dense: Tensor) -> Tensor:
        """`dense` by batch, line and place in the line, then by cell: a view, if contiguous."""
        batches, rows, columns, height, span = self.flat_shape()
        cells = dense.reshape(batches, rows, height, columns, span)
        return cells.permute(0, 3, 1, 2, 4) if self.by_column else cells.permute(0, 1, 3, 2, 4)


def cut(size: Sequence[int], batch_dim: int, block: Sequence[int], by_column: bool) -> Grid:
    size, block = tuple(size), tuple(block)
    if not 0 <= batch_dim <= len(size) - 2:
        raise ValueError(
            f"the shape {size} has no room for {batch_dim} batch dimensions, rows and columns"
        )
    rows, columns = size[batch_dim : batch_dim + 2]
    if block:
        if len(block) != 2 or min(block) < 1:
            raise ValueError(f"the block size is {block}, but must be two positive numbers")
        if rows % block[0] or columns % block[1]:
            raise ValueError(f"blocks of {block} do not divide {rows} rows and {columns} columns")
        rows, columns = rows // block[0], columns // block[1]
    return Grid(size[:batch_dim], rows, columns, block, size[batch_dim + 2 :], by_column)


def fit(
    data: Tensor,
    compressed: Tensor,
    plain: Tensor,
    size: Sequence[int],
    block: Sequence[int],
    by_column: bool,
) -> Grid:
    """The grid of these indices, once their shapes, dtypes and devices have been checked."""
    grid = cut(size, max(compressed.dim() - 1, 0), block, by_column)
    if compressed.dtype != plain.dtype or plain.dtype not in (torch.int64, torch.int32):
        raise TypeError(
            f"{' and '.join(grid.names)} must both hold int32 or both int64, not "
            f"{compressed.dtype} and {plain.dtype}"
        )
    if not compressed.device == plain.device == data.device:
        raise ValueError(
            f"{' and '.join(grid.names)} are on {compressed.device} and {plain.device}, but the "
            f"values are on {data.device}"
        )
    if compressed.shape != (*grid.batch, grid.lines + 1):
        raise ValueError(
            f"{grid.names[0]} has shape {tuple(compressed.shape)}, but a tensor of shape "
            f"{tuple(size)} needs {(*grid.batch, grid.lines + 1)}"
        )
    if plain.dim() != compressed.dim() or plain.shape[:-1] != grid.batch:
        raise ValueError(
            f"{grid.names[1]} has shape {tuple(plain.shape)}, but needs the batch dimensions, "
            f"{grid.batch}, and one more"
        )
    return grid


def check_values(grid: Grid, plain: Tensor, values: Tensor) -> None:
    if values.shape != grid.values_shape(plain.shape[-1]):
        raise ValueError(
            f"the values have shape {tuple(values.shape)}, but {grid.names[1]} and the tensor's "
            f"shape call for {grid.values_shape(plain.shape[-1])}"
        )


def check_indices(grid: Grid, compressed: Tensor, plain: Tensor) -> None:
    """Name the first bad offset or index, if there is one."""
    entries = plain.shape[-1]
    ends = compressed[..., 0] != 0, compressed[..., -1].long() != entries
    if (ends[0] | ends[1]).any() or (compressed[..., 1:] < compressed[..., :-1]).any():
        raise ValueError(
            f"{grid.names[0]} must run from 0 to the number of entries, {entries}, and never "
            "decrease"
        ) from None
    outside = plain[(plain < 0) | (plain.long() >= grid.length)]
    if outside.numel():
        raise IndexError(
            f"an entry of {grid.names[1]} is {int(outside[0])}, but must be at least 0 and less "
            f"than {grid.length}"
        ) from None


def check_index_dtype(index_dtype: torch.dtype, largest: int = 0) -> None:
    if index_dtype not in (torch.int64, torch.int32):
        raise TypeError(f"index_dtype must be torch.int32 or torch.int64, not {index_dtype}")
    if index_dtype == torch.int32 and largest >= 2**31:
        raise ValueError(f"the indices reach {largest}, which is too much for torch.int32")
