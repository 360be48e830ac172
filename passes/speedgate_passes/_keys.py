"""Keys that are equal only for calls that compute the same value from the same inputs."""

import re
import struct
from collections.abc import Callable, Hashable, Mapping
from types import EllipsisType, NoneType
from typing import Any

import torch
from torch.fx import Node

from ._metadata import layout, shape
from ._schemas import Operator

_TENSOR_OPTIONS = (torch.dtype, torch.device, torch.layout, torch.memory_format)
_EXACT = frozenset((bool, int, str, NoneType, EllipsisType, *_TENSOR_OPTIONS))
# Not maximum or minimum: which of 0.0 and -0.0 they return depends on the order.
_COMMUTATIVE = re.compile(r"add|mul|eq|ne|(bitwise|logical)_(and|or|xor)")
# No schema says where a negative dimension counts from. In weight norm, -1 even means "none".
_COUNTS_INPUT_DIMS = re.compile(
    r"(arg)?sort|cat|chunk|diagonal|flatten|flip|gather|glu|index_(add|copy|fill|select)|kthvalue"
    r"|narrow|permute|roll|scatter(_add|_reduce)?|(select|slice)(_scatter)?|(sym_)?(size|stride)"
    r"|split(_with_sizes)?|squeeze|topk|transpose|unbind|unflatten"
)
_COUNTS_RESULT_DIMS = ("stack", "unsqueeze")
_DIMS = ("dim", "dims", "dim0", "dim1", "dim2", "start_dim", "end_dim")
_LARGEST_LITERAL = 4096


def outline_key(node: Node, same: Mapping[Node, Node]) -> Hashable:
    """A cheap key, equal whenever `call_key` is."""
    # Operators live for as long as the graph does, and their ids are quicker to hash than they are.
    target = node.target if type(node.target) is str else id(node.target)
    inputs = node._input_nodes
    if len(inputs) == 1:
        (source,) = inputs
        return target, same.get(source, source)
    originals = frozenset(map(same.get, inputs, inputs))
    return (target, *originals) if len(originals) == 1 else (target, originals)


def call_key(
    node: Node, operator: Operator, same: Mapping[Node, Node], is_settled: Callable[[Node], bool]
) -> Hashable:
    """Key a pure call. `same` maps removed nodes to their twins.

    Metadata is used only of the inputs that are settled, whose layout never changes.
    """
    names, defaults = operator.names, operator.defaults
    arguments: dict[Any, Any] = dict(node.kwargs.items())
    for position, value in enumerate(node.args):
        # A method's receiver is not always its operator's first argument, as in `Tensor.where`.
        name = names.get(position, position)
        arguments[position if name in arguments else name] = value
    if not arguments.keys().isdisjoint(_DIMS):
        _count_dims_forward(arguments, _rank(node, operator, is_settled), operator)
    frozen: dict[int | str, Hashable] = {}
    for name, value in arguments.items():
        # Only indexing tells a tuple from a list.
        listed = type(value) is tuple and operator.packet and not operator.name.startswith("__")
        key = _freeze(list(value) if listed else value, same)
        if name not in defaults or key != _freeze(defaults[name], same):
            frozen[name] = key
    if len(frozen) == 2 and _commutes(node, operator, is_settled):
        return node.op, node.target, frozenset(frozen.values())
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


def _commutes(node: Node, operator: Operator, is_settled: Callable[[Node], bool]) -> bool:
    if len(node.args) != 2:
        return False
    left, right = node.args
    if not (isinstance(left, Node) and isinstance(right, Node)):
        return False
    if not (_COMMUTATIVE.fullmatch(operator.name) and is_settled(left) and is_settled(right)):
        return False
    # The result takes its strides from the first operand.
    known = layout(left)
    return known is not None and known == layout(right)


def _rank(node: Node, operator: Operator, is_settled: Callable[[Node], bool]) -> int:
    """What a negative dimension of this call is counted from; 0 if unknown."""
    name = operator.name
    adds_one = name in _COUNTS_RESULT_DIMS
    if not (adds_one or (operator.reduction and name) or _COUNTS_INPUT_DIMS.fullmatch(name)):
        return 0
    first = node.args[0] if node.args else None
    # `cat` lets an empty vector stand among tensors of any rank.
    sources = first if isinstance(first, list | tuple) else [first]
    shapes = [shape(s) if isinstance(s, Node) and is_settled(s) else None for s in sources]
    known = [len(sizes) for sizes in shapes if sizes is not None]
    return max(known) + adds_one if known and len(known) == len(shapes) else 0


def _count_dims_forward(arguments: dict[Any, Any], rank: int, operator: Operator) -> None:
    def forward(dim: Any) -> Any:
        if isinstance(dim, list | tuple):
            return [forward(item) for item in dim]
        return dim + rank if type(dim) is int and -rank <= dim < 0 else dim

    for name in arguments.keys() & _DIMS:
        default = operator.defaults.get(name)
        # A default of -1 is dropped from the key, so its positive twin must be dropped as well.
        twin = type(default) is int and type(arguments[name]) is int
        twin = twin and forward(default) == forward(arguments[name])
        arguments[name] = default if twin else forward(arguments[name])
    if operator.name == "permute":
        # The method also takes its dimensions one by one.
        arguments.update({at: forward(dim) for at, dim in arguments.items() if type(at) is int})
