"""Finds the schemas behind torch functions, tensor methods, Python operators and modules."""

import functools
import inspect
import math
import operator
from collections.abc import Callable
from dataclasses import replace
from types import BuiltinFunctionType, FunctionType
from typing import Any

import torch
from torch import nn
from torch._ops import OpOverloadPacket
from torch.nn.modules import module as module_hooks

from ._schemas import EVERY, FIRST, OPAQUE, Operator, Result, describe_packet

_BINDINGS = ("_VariableFunctions", "_nn", "_linalg", "_special", "_fft")
_CASTS = frozenset(("bfloat16", "bool", "byte", "double", "float", "half", "int", "long", "short"))
_ARITHMETIC = {
    "abs": "abs",
    "add": "add",
    "and": "bitwise_and",
    "eq": "eq",
    "floordiv": "floor_divide",
    "ge": "ge",
    "gt": "gt",
    "invert": "bitwise_not",
    "le": "le",
    "lshift": "bitwise_left_shift",
    "lt": "lt",
    "matmul": "matmul",
    "mod": "remainder",
    "mul": "mul",
    "ne": "ne",
    "neg": "neg",
    "or": "bitwise_or",
    "pow": "pow",
    "rshift": "bitwise_right_shift",
    "sub": "sub",
    "truediv": "div",
    "xor": "bitwise_xor",
}
_OPERATORS = {getattr(operator, f"__{key}__"): name for key, name in _ARITHMETIC.items()}
_AUGMENTED = {getattr(operator, f"__i{key}__", None) for key in _ARITHMETIC} - {None}
_SIZE_ARITHMETIC = frozenset(
    (torch.sym_float, torch.sym_int, torch.sym_max, torch.sym_min, torch.sym_not, torch.sym_sum)
) | {math.ceil, math.floor, math.sqrt, len}

# Python code has no schema. These classes and their functional forms only call the named operator;
# others do more, as `embedding` does when it renormalises its weight in place.
_LAYERS: dict[type[nn.Module], str] = {
    nn.Conv1d: "conv1d",
    nn.Conv2d: "conv2d",
    nn.Conv3d: "conv3d",
    nn.Dropout: "dropout",
    nn.ELU: "elu",
    nn.Flatten: "flatten",
    nn.GELU: "gelu",
    nn.GroupNorm: "group_norm",
    nn.Hardsigmoid: "hardsigmoid",
    nn.Hardswish: "hardswish",
    nn.Hardtanh: "hardtanh",
    nn.Identity: "alias",
    nn.LayerNorm: "layer_norm",
    nn.LeakyReLU: "leaky_relu",
    nn.Linear: "linear",
    nn.LogSoftmax: "log_softmax",
    nn.Mish: "mish",
    nn.ReLU: "relu",
    nn.ReLU6: "relu6",
    nn.RMSNorm: "rms_norm",
    nn.Sigmoid: "sigmoid",
    nn.SiLU: "silu",
    nn.Softmax: "softmax",
    nn.Softplus: "softplus",
    nn.Tanh: "tanh",
}
_WRAPPERS = {getattr(nn.functional, name, None) for name in _LAYERS.values()} - {None}
_WRAPPERS |= {torch.einsum, torch.split}

VIEW = Operator(aliases=FIRST)
PLAIN = Operator(result=Result.PLAIN)
_ATTRIBUTES = {
    **dict.fromkeys(("T", "mT", "H", "mH", "real", "imag", "data", "values", "indices"), VIEW),
    **dict.fromkeys(("shape", "dtype", "device", "ndim", "layout"), PLAIN),
}


def is_arithmetic(target: object) -> bool:
    """Whether it is a Python operator, whose meaning depends on the operands' types."""
    return isinstance(target, BuiltinFunctionType) and (
        target in _OPERATORS or target in _AUGMENTED
    )


def describe_function(target: Callable[..., Any]) -> Operator:
    if isinstance(target, OpOverloadPacket):
        return describe_packet(target)
    if isinstance(target, BuiltinFunctionType | FunctionType):
        return _describe_python(target)
    return OPAQUE


@functools.cache
def describe_method(name: str) -> Operator:
    if name in _CASTS:
        return VIEW
    return _aten(name) if hasattr(torch.Tensor, name) else OPAQUE


def describe_attribute(name: object) -> Operator:
    return _ATTRIBUTES.get(name, OPAQUE) if isinstance(name, str) else OPAQUE


def describe_module(module: nn.Module) -> Operator:
    hooked = any(
        getattr(module, f"_{hooks}") or getattr(module_hooks, f"_global_{hooks}")
        for hooks in ("forward_hooks", "forward_pre_hooks", "backward_hooks", "backward_pre_hooks")
    )
    if type(module) not in _LAYERS or hooked or "forward" in vars(module):
        return OPAQUE
    # No switch applies: the module may be put into training mode after the pass has run.
    known = replace(_aten(_LAYERS[type(module)]), switches=(), names={}, defaults={})
    return in_place(known) if getattr(module, "inplace", False) else known


def in_place(known: Operator) -> Operator:
    return replace(known, aliases=FIRST, writes=FIRST)


@functools.lru_cache(maxsize=4096)
def _describe_python(function: Callable[..., Any]) -> Operator:
    if function in _OPERATORS:
        return _aten(_OPERATORS[function])
    if function in _AUGMENTED:
        return in_place(Operator(pointwise=function is not operator.imatmul))
    if function in _SIZE_ARITHMETIC:
        return PLAIN
    if function is operator.setitem:
        # A list keeps the value itself, and writes through the list then reach it.
        return Operator(aliases=(EVERY,), writes=(EVERY,))
    if function is torch.mm:
        # It is one object with the legacy spmm and dsmm, and goes by one of their names.
        return _aten("mm")
    name = function.__name__
    if any(getattr(getattr(torch._C, space), name, None) is function for space in _BINDINGS):
        return _aten(name)
    return _wrapper(function) if function in _WRAPPERS else OPAQUE


def _wrapper(function: Callable[..., Any]) -> Operator:
    parameters = inspect.signature(function).parameters
    names = dict(enumerate(parameters))
    defaults = {name: p.default for name, p in parameters.items() if p.default is not p.empty}
    switches = tuple((slot, True) for slot in names.items() if slot[1] == "training")
    return replace(_aten(function.__name__), names=names, defaults=defaults, switches=switches)


def _aten(name: str) -> Operator:
    packet = getattr(torch.ops.aten, name, None)
    return describe_packet(packet) if isinstance(packet, OpOverloadPacket) else OPAQUE
