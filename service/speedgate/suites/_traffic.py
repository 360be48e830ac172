"""The `bytes` counter, which the tables show as GB/s."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor


def traffic(*read: Tensor | int) -> Callable[[Any], dict[str, int]]:
    """`counters` for a case that reads these tensors, or bytes, and writes its output once."""
    inputs = _size(read)
    return lambda output: {"bytes": inputs + _size(output)}


def _size(value: Any) -> int:
    if isinstance(value, int):
        return value
    if not isinstance(value, Tensor):
        return sum(map(_size, value))
    if value.layout in (torch.sparse_csr, torch.sparse_bsr):
        return _size([value.crow_indices(), value.col_indices(), value.values()])
    if value.layout in (torch.sparse_csc, torch.sparse_bsc):
        return _size([value.ccol_indices(), value.row_indices(), value.values()])
    return value.nbytes
