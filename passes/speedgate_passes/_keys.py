"""Keys that are equal only for calls that compute the same value from the same inputs."""

import struct
from collections.abc import Hashable, Mapping
from types import EllipsisType, NoneType
from typing import Any

import torch
from torch.fx import Node

from ._metadata import layout, shape
from ._schemas import Operator

_TENSOR_OPTIONS = (torch.dtype, torch.device, torch.layout, torch.memory_format)
_EXACT = frozenset((bool, int, str, NoneType, EllipsisType, *_TENSOR_OPTIONS))
# Not maximum or minimum: which of 0.0 and -0.0 they return depends on the order.
_COMMUTATIVE = frozenset(("add", "mul", "eq", "ne", "bitwise_and", "bitwise_or", "bitwise_xor"))
# Not unsqueeze or stack, which count a negative dimension from the end of their result.
_COUNTS_INPUT_DIMS = frozenset(
    ("cumsum", "gather", "index_select", "permute", "select", "size", "slice", "sort", "split")
) | {"squeeze", "sym_size", "transpose", "unbind"}
_DIMS = ("dim", "dims", "dim0", "dim1")
_LARGEST_LITERAL = 4096


def outline_key(node: Node, same: Mapping[Node, Node]) -> Hashable:
    """A cheap key, equal whenever `call_key` is."""
    inputs = node.all_input_nodes
    if len(inputs) == 1:
        return node.target, same.get(inputs[0], inputs[0])
    originals = frozenset(map(same.get, inputs, inputs))
    return (node.target, *originals) if len(originals) == 1 else (node.target, originals)


def call_key(node: Node, operator: Operator, same: Mapping[Node, Node], settled: bool) -> Hashable:
    """Key a pure call. `same` maps removed nodes to their twins.

    `settled` says that no input has been written since it was made, so that its metadata holds.
    """
    names, defaults = operator.names, operator.defaults
    arguments: dict[Any, Any] = {
        names.get(position, position): value for position, value in enumerate(node.args)
    }
    arguments.update(node.kwargs.items())
    if settled and node.args:
        _count_dims_forward(arguments, node.args[0], operator)
    frozen: dict[int | str, Hashable] = {}
    for name, value in arguments.items():
        key = _freeze(value, same)
        if name not in defaults or key != _freeze(defaults[name], same):
            frozen[name] = key
    if settled and len(frozen) == 2 and _commutes(node, operator):
        return node.target, frozenset(frozen.values())
    return node.op, node.target, frozenset(frozen.items())


def literal_key(value: object) -> Hashable | None:
    """Key a small dense tensor by its bits; None for anything else."""
    if type(value) is not torch.Tensor or value.layout is not torch.strided or not value.is_cpu:
        return None
    if value.numel() > _LARGEST_LITERAL or value.requires_grad or value.is_quantized:
        return None
    # Tracing modes may be active in a compiler backend, and the bits must be the real ones.
    with torch.utils._python_dispatch._disable_current_modes():
        flat = torch.empty(value.numel(), dtype=value.dtype, device="cpu").copy_(value.flatten())
        bits = bytes(flat.view(torch.uint8).tolist()) if value.numel() else b""
    return value.dtype, value.shape, value.stride(), bits


def _freeze(value: Any, same: Mapping[Node, Node]) -> Hashable:
    kind: Any = type(value)
    if kind is Node:
        return same.get(value, value)
    if kind in _EXACT:
        return kind, value
    if kind is float or kind is complex:
        # By their bits, 0.0 differs from -0.0 and a NaN equals itself.
        return kind, struct.pack("dd", value.real, value.imag)
    if isinstance(value, list | tuple):
        return list if isinstance(value, list) else kind, *[_freeze(item, same) for item in value]
    if kind is slice:
        return kind, _freeze((value.start, value.stop, value.step), same)
    if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
        return kind, id(value.node)
    return object()


def _commutes(node: Node, operator: Operator) -> bool:
    if len(node.args) != 2 or operator.name not in _COMMUTATIVE:
        return False
    left, right = node.args
    if not isinstance(left, Node) or not isinstance(right, Node):
        return False
    # The result takes its strides from the first operand.
    known = layout(left)
    return known is not None and known == layout(right)


def _count_dims_forward(arguments: dict[Any, Any], source: object, operator: Operator) -> None:
    names = [name for name in _DIMS if name in arguments]
    if not names or not isinstance(source, Node):
        return
    if not (operator.name in _COUNTS_INPUT_DIMS or (operator.reduction and operator.name)):
        return
    rank = len(shape(source) or ())

    def forward(dim: Any) -> Any:
        if isinstance(dim, list | tuple):
            return [forward(item) for item in dim]
        return dim + rank if type(dim) is int and -rank <= dim < 0 else dim

    for name in names:
        default = operator.defaults.get(name)
        # A default of -1 is dropped from the key, so its positive twin must be dropped as well.
        twin = type(default) is int and type(arguments[name]) is int
        twin = twin and forward(default) == forward(arguments[name])
        arguments[name] = default if twin else forward(arguments[name])
