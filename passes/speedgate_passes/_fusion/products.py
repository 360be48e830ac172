"""The backend's own matrix products, for processors on which torch's are slow.

torch multiplies floats with MKL, which uses AVX-512 only on Intel's processors. torch's
binding of oneDNN has no batches, and first copies a transposed operand, as every gradient has.
"""

import functools
import struct
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._C._dynamo.guards import _empty_strided_cpu  # type: ignore[attr-defined]
from torch.fx import GraphModule

from .. import _metadata
from . import toolchain
from .group import is_observed, warn_unfused

aten = torch.ops.aten

_FEWEST_MULTIPLICATIONS = 1 << 20
_SHORTEST_SIDE = 8
"""Below either limit, the call and the copying of panels take as long as the kernel saves."""
_PRODUCT = struct.Struct("P3q P3q 2P 4q")
"""The Product of products.cpp."""


def torch_is_slow() -> bool:
    # Only AMD's processors have SSE4a.
    is_amd = torch.cpu.get_capabilities().get("sse4a", False)
    return bool(is_amd and torch.backends.mkl.is_available() and toolchain.vector_bytes() == 64)


def route_products(gm: GraphModule) -> None:
    """Make an ATen graph that runs without autograd call the functions below."""
    routes: dict[Any, Callable[..., Tensor]] = {
        aten.mm.default: mm,
        aten.addmm.default: addmm,
        aten.bmm.default: bmm,
    }
    for node in gm.graph.nodes if torch_is_slow() else ():
        if node.target not in routes or node.kwargs:
            continue
        values = [_metadata.example(operand) for operand in node.args]
        if all(map(_is_plain_float, values)) and _may_suit(*values[-2:]) and _kernel():
            node.target = routes[node.target]


def _is_plain_float(value: Tensor) -> bool:
    plain = value.layout is torch.strided and not value.is_neg() and not value._is_zerotensor()
    return plain and value.dtype is torch.float32 and value.is_cpu


def _may_suit(left: Tensor, right: Tensor) -> bool:
    """Symbolic sizes are judged at each call, since comparing them here would add guards."""
    symbolic = any(not isinstance(size, int) for size in (*left.shape, *right.shape))
    return symbolic or _suits(left, right)


def _suits(left: Tensor, right: Tensor) -> bool:
    columns = right.size(-1)
    large = left.numel() * columns >= _FEWEST_MULTIPLICATIONS
    return large and min(left.size(-2), left.size(-1), columns) >= _SHORTEST_SIDE


@functools.cache
def _kernel() -> Any:
    source = toolchain.read("vectors.h", "threads.h", "products.cpp")
    try:
        return toolchain.load(source).multiply
    except toolchain.CompileError as error:
        warn_unfused(error)
        return None


def mm(left: Tensor, right: Tensor) -> Tensor:
    if not _suits(left, right) or is_observed():
        return torch.mm(left, right)
    return _multiply(left, right, 0)


def bmm(left: Tensor, right: Tensor) -> Tensor:
    if not _suits(left, right) or is_observed():
        return torch.bmm(left, right)
    return _multiply(left, right, 0)


def addmm(bias: Tensor, left: Tensor, right: Tensor) -> Tensor:
    if not _suits(left, right) or is_observed():
        return torch.addmm(bias, left, right)
    if bias.shape == right.shape[1:] and bias.is_contiguous():
        return _multiply(left, right, bias.data_ptr())
    return _multiply(left, right, 0).add_(bias)


def _multiply(left: Tensor, right: Tensor, bias_address: int) -> Tensor:
    *batch, rows, depth = left.shape
    columns = right.size(-1)
    strides = (rows * columns, columns, 1)[-left.dim() :]
    result: Tensor = _empty_strided_cpu((*batch, rows, columns), strides, torch.float32)
    product = _PRODUCT.pack(
        *(left.data_ptr(), *(0, *left.stride())[-3:]),
        *(right.data_ptr(), *(0, *right.stride())[-3:]),
        *(bias_address, result.data_ptr(), *(batch or [1]), rows, depth, columns),
    )
    if _kernel()(product, torch.get_num_threads()):
        raise MemoryError("there is no memory for a matrix product's panels")
    return result
