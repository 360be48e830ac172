"""The six comparisons, with torch's broadcasting and type promotion."""

import functools

import torch
from torch import Tensor
from torch.compiler import is_compiling

from speedgate_kernels import _bridge, _native, _pointwise

_DTYPES = _bridge.FLOATS | {torch.int32, torch.int64}
_RELATIONS = dict(_native.Relation.__members__)
_STOCK = {name: getattr(torch, name) for name in _RELATIONS}

_MIN_ITEMS = 2**15
"""Below this, the native loop may not win back the time that it takes to reach it."""


def eq(input: Tensor, other: Tensor | float) -> Tensor:
    """`input == other`, as `torch.eq` gives it."""
    return _compare(input, other, "eq")


def ne(input: Tensor, other: Tensor | float) -> Tensor:
    """`input != other`, as `torch.ne` gives it."""
    return _compare(input, other, "ne")


def lt(input: Tensor, other: Tensor | float) -> Tensor:
    """`input < other`, as `torch.lt` gives it."""
    return _compare(input, other, "lt")


def gt(input: Tensor, other: Tensor | float) -> Tensor:
    """`input > other`, as `torch.gt` gives it."""
    return _compare(input, other, "gt")


def le(input: Tensor, other: Tensor | float) -> Tensor:
    """`input <= other`, as `torch.le` gives it."""
    return _compare(input, other, "le")


def ge(input: Tensor, other: Tensor | float) -> Tensor:
    """`input >= other`, as `torch.ge` gives it."""
    return _compare(input, other, "ge")


def _compare(input: Tensor, other: Tensor | float, relation: str) -> Tensor:
    if is_compiling() or (input.numel() >= _MIN_ITEMS and input.dtype in _DTYPES):
        if isinstance(other, Tensor):
            return _with_tensor(input, other, relation)
        return _with_scalar(input, other, relation)
    out: Tensor = _STOCK[relation](input, other)
    return out


def _stock(input: Tensor, other: Tensor | float, relation: str) -> Tensor:
    if relation not in _RELATIONS:
        raise ValueError(f"relation is {relation!r}, but must be one of {', '.join(_RELATIONS)}")
    out: Tensor = _STOCK[relation](input, other)
    return out


def _tensor_on_cpu(input: Tensor, other: Tensor, relation: str) -> Tensor:
    dtype = input.dtype if input.dtype == other.dtype else torch.result_type(input, other)
    if dtype not in _DTYPES or relation not in _RELATIONS:
        return _stock(input, other, relation)
    if input.dtype != other.dtype:
        input, other = input.to(dtype), other.to(dtype)
    out, arguments = _pointwise.line_up(input, other, torch.bool)
    _native.compare(*arguments, _RELATIONS[relation], torch.get_num_threads())
    return out


def _scalar_on_cpu(input: Tensor, other: float, relation: str) -> Tensor:
    if isinstance(other, float) or (isinstance(other, int) and -(2**63) <= other < 2**63):
        dtype = input.dtype if input.is_floating_point() else torch.result_type(input, other)
        if dtype in _DTYPES:
            input = input if input.dtype == dtype else input.to(dtype)
            return _tensor_on_cpu(input, _constant(other, dtype), relation)
    return _stock(input, other, relation)


@functools.lru_cache(maxsize=256, typed=True)
def _constant(value: float, dtype: torch.dtype) -> Tensor:
    """The scalar as torch compares it: rounded, or wrapped round, where it does not fit."""
    exact = torch.float64 if isinstance(value, float) else torch.int64
    return torch.scalar_tensor(value, dtype=exact, device="cpu").to(dtype)


_with_tensor = _bridge.define(
    "compare(Tensor input, Tensor other, str relation) -> Tensor",
    cpu=_tensor_on_cpu,
    stock=_stock,
    fake=_stock,
)
_with_scalar = _bridge.define(
    "compare_scalar(Tensor input, Scalar other, str relation) -> Tensor",
    cpu=_scalar_on_cpu,
    stock=_stock,
    fake=_stock,
)
