"""Finds the schemas behind torch functions, tensor methods, Python operators and modules."""

import functools
import inspect
import math
import operator
import re
from collections.abc import Callable
from dataclasses import replace
from types import BuiltinFunctionType, FunctionType
from typing import Any

import torch
from torch import nn
from torch._ops import OpOverloadPacket
from torch.nn.modules import module as module_hooks

from ._schemas import EVERY, FIRST, OPAQUE, SWITCHES, Operator, Result, describe_packet

_BINDINGS = ("_VariableFunctions", "_nn", "_linalg", "_special", "_fft")
_CASTS = frozenset(
    ("bfloat16", "bool", "byte", "char", "double", "float", "half", "int", "long", "short", "type")
)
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
_ON_NUMBERS = frozenset(
    (torch.sym_float, torch.sym_int, torch.sym_ite, torch.sym_max, torch.sym_min, torch.sym_not)
) | {torch.sym_sum, torch.sym_sqrt, math.ceil, math.floor, math.sqrt, math.trunc, len}
_ASSERTIONS = frozenset((torch._assert, torch._check))

# Python code has no schema, but torch's own wrappers and layers go by their operator's name.
_WRAPPERS = (nn.functional, torch.functional)
_FUNCTIONAL_FORMS = {
    **{
        name.replace("_", ""): function
        for name, function in vars(nn.functional).items()
        if not name.endswith("_")
    },
    "flatten": torch.flatten,
    "identity": torch.ops.aten.alias,
    "unflatten": torch.unflatten,
}

VIEW = Operator(aliases=FIRST)
PLAIN = Operator(result=Result.PLAIN)
_ATTRIBUTES = {
    **dict.fromkeys(("T", "mT", "H", "mH", "real", "imag", "data", "values", "indices"), VIEW),
    **dict.fromkeys(("shape", "dtype", "device", "ndim", "layout", "is_cpu", "is_cuda"), PLAIN),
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
    # With `max_norm`, an embedding rescales its weight in place.
    if hooked or "forward" in vars(module) or getattr(module, "max_norm", None) is not None:
        return OPAQUE
    kind: type = type(module)
    known = _describe_layer(kind)
    if getattr(module, "return_indices", False):
        return replace(known, result=Result.SEQUENCE)
    return in_place(known) if getattr(module, "inplace", False) and not known.opaque else known


def in_place(known: Operator) -> Operator:
    return replace(known, aliases=FIRST, writes=FIRST)


@functools.lru_cache(maxsize=4096)
def _describe_layer(kind: type) -> Operator:
    if getattr(nn, kind.__name__, None) is not kind:
        return OPAQUE
    name = kind.__name__.lower()
    # BatchNorm2d is batch_norm.
    function = _FUNCTIONAL_FORMS.get(name) or _FUNCTIONAL_FORMS.get(re.sub(r"\dd$", "", name))
    known = describe_function(function) if callable(function) else OPAQUE
    # No switch applies: the module may be put into training mode after the pass has run.
    return replace(known, switches=(), names={}, defaults={})


@functools.lru_cache(maxsize=4096)
def _describe_python(function: Callable[..., Any]) -> Operator:
    if function in _OPERATORS:
        return _aten(_OPERATORS[function])
    if function in _AUGMENTED:
        return in_place(Operator(pointwise=function is not operator.imatmul))
    if function in _ON_NUMBERS:
        return PLAIN
    if function in _ASSERTIONS:
        return replace(PLAIN, ordered=True)
    if function is operator.setitem:
        # A list keeps the value itself, and writes through the list then reach it.
        return Operator(aliases=(EVERY,), writes=(EVERY,))
    if function is torch.mm:
        # It is one object with the legacy spmm and dsmm, and goes by one of their names.
        return _aten("mm")
    name = function.__name__
    if any(getattr(getattr(torch._C, space), name, None) is function for space in _BINDINGS):
        return _aten(name)
    if any(getattr(space, name, None) is function for space in _WRAPPERS):
        return _wrapper(function)
    return OPAQUE


def _wrapper(function: Callable[..., Any]) -> Operator:
    """Move an operator's description onto the parameters of the Python function that wraps it."""
    known = _aten(function.__name__)
    # Fractional pooling draws its samples before it calls the operator.
    if known.opaque or "random_samples" in known.names.values():
        return OPAQUE
    parameters = inspect.signature(function).parameters.values()
    names = {at: p.name for at, p in enumerate(parameters) if p.kind is p.POSITIONAL_OR_KEYWORD}
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
    statistics = {name for _, name in known.updates}
    return replace(
        known,
        names=names,
        defaults=defaults,
        switches=tuple((s, defaults.get(s[1])) for s in names.items() if s[1] in SWITCHES),
        updates=tuple(slot for slot in names.items() if slot[1] in statistics),
    )


def _aten(name: str) -> Operator:
    packet = getattr(torch.ops.aten, name, None)
    return describe_packet(packet) if isinstance(packet, OpOverloadPacket) else OPAQUE
