"""Matrix products, for the processors on which MKL's are slow.

torch's binding of oneDNN would not do: it has no batches, and first copies a transposed operand, as
every gradient has.
"""

from typing import Any

import torch
from torch import Tensor
from torch._C._dynamo.guards import _empty_strided_cpu  # type: ignore[attr-defined]

from . import native

aten = torch.ops.aten

_FEWEST_MULTIPLICATIONS = 1 << 22
_SHORTEST_SIDE = 16
"""Below either limit, the call and the copying of panels take as long as the kernel saves."""


def _suits(left: Tensor, right: Tensor) -> bool:
    columns = right.size(-1)
    large = left.numel() * columns >= _FEWEST_MULTIPLICATIONS
    return large and min(*left.shape[-2:], columns) >= _SHORTEST_SIDE and native.mkl_is_slow()


def _multiply(library: Any, left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    *batch, rows, depth = left.shape
    columns = right.size(-1)
    strides = (rows * columns, columns, 1)[-left.dim() :]
    result: Tensor = _empty_strided_cpu((*batch, rows, columns), strides, torch.float32)
    tensors = result, bias, left, right
    native.call(library.multiply, tensors, *(batch or [1]), rows, depth, columns)
    return result


def _suits_with_bias(bias: Tensor, left: Tensor, right: Tensor, **factors: float) -> bool:
    is_row = bias.shape == right.shape[1:] and bias.stride() == (1,)
    return is_row and not factors and _suits(left, right)


def _multiply_with_bias(library: Any, bias: Tensor, left: Tensor, right: Tensor) -> Tensor:
    return _multiply(library, left, right, bias)


_FILES = "panels.h", "products.cpp"
ROUTINES = {
    aten.mm.default: native.Routine(_FILES, _suits, _multiply),
    aten.bmm.default: native.Routine(_FILES, _suits, _multiply),
    aten.addmm.default: native.Routine(_FILES, _suits_with_bias, _multiply_with_bias),
}
