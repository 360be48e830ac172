"""What every operator needs to stand between torch and the native module."""

import math

# torch comes first so that the native module binds to the OpenMP runtime that torch loaded.
import torch
from torch import Tensor
from torch.autograd import forward_ad

from speedgate_kernels import _native

# Operators registered here cost a few microseconds a call, several times less than `custom_op`.
LIBRARY = torch.library.Library("speedgate", "DEF")

MAX_ROWS = 2**31 - 1 - 1024
"""The kernels count rows in 32 bits, and look a little way past the last."""

DTYPES = {
    torch.float32: _native.Dtype.float32,
    torch.float64: _native.Dtype.float64,
    torch.bfloat16: _native.Dtype.bfloat16,
}


def as_matrix(tensor: Tensor) -> _native.Matrix:
    """Borrow a contiguous CPU tensor, which the caller keeps alive, as rows along dimension 0."""
    rows, *rest = tensor.shape
    return _native.Matrix(tensor.data_ptr(), DTYPES[tensor.dtype], rows, math.prod(rest))


def as_index(tensor: Tensor) -> _native.Index:
    """Borrow a contiguous int32 or int64 CPU tensor, which the caller keeps alive."""
    return _native.Index(tensor.data_ptr(), tensor.numel(), tensor.dtype == torch.int64)


def in_forward_mode() -> bool:
    return forward_ad._current_level >= 0


def needs_stock_operators() -> bool:
    """Whether `torch.func` or forward-mode autograd is at work.

    Neither can use a registered backward, and forward mode would drop the tangent silently.
    """
    return in_forward_mode() or torch._C._are_functorch_transforms_active()
