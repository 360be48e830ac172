"""What a trace recorded about a node's value. Reading it never adds a guard on a symbolic size."""

from collections.abc import Hashable, Iterable
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx import Node
from torch.fx.passes.shape_prop import TensorMetadata

Shape = tuple[Hashable, ...]
"""Each size is an int or a sympy expression."""

_TENSORS = (torch.Tensor, TensorMetadata)


def example(node: Node) -> Any:
    """The value left by make_fx, export, Dynamo or ShapeProp; None if there is none."""
    meta = node.meta
    if (value := meta.get("val")) is None and (value := meta.get("example_value")) is None:
        return meta.get("tensor_meta")
    return value


def is_tensor(value: object) -> bool:
    return isinstance(value, _TENSORS)


def shape(node: Node) -> Shape | None:
    value = example(node)
    # The partitioner's hottest call: most values are fake tensors of plain sizes.
    if type(value) is FakeTensor and not value._has_symbolic_sizes_strides:
        return value.shape
    if not is_tensor(value) or getattr(value, "is_nested", False):
        return None
    return _sizes(value.shape)


def has_symbolic_sizes(node: Node) -> bool:
    return any(not isinstance(size, int) for size in shape(node) or ())


def device(node: Node) -> torch.device | None:
    value = example(node)
    return value.fake_device if type(value) is FakeTensor else getattr(value, "device", None)


def layout(node: Node) -> Hashable | None:
    """Equal for two real, dense tensors only if dtype, device, shape and strides all are."""
    value, sizes = example(node), shape(node)
    if sizes is None or value.dtype.is_complex:
        return None
    if isinstance(value, TensorMetadata):
        return value.dtype, None, sizes, _sizes(value.stride)
    if value.layout is not torch.strided:
        return None
    return value.dtype, value.device, sizes, _sizes(value.stride())


def _sizes(sizes: Iterable[Any]) -> Shape:
    return tuple([size if type(size) is int else _symbolic(size) for size in sizes])


def _symbolic(size: torch.SymInt) -> Hashable:
    expr = size.node.expr
    return int(expr) if expr.is_Integer else expr
