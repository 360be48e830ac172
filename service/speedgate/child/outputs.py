"""Recognise and copy what variants return, without importing any library ourselves."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import hashlib
import sys
from collections import deque
from collections.abc import Iterable
from typing import Any

ATOMS = frozenset({bool, int, float, complex, str, bytes, type(None)})


def is_tensor(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_array(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, (numpy.ndarray, numpy.generic))


def is_scipy_sparse(value: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(value))


def is_record(value: Any) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, type)


def all_atoms(values: Iterable[Any]) -> bool:
    return ATOMS.issuperset(map(type, values))


def snapshot(value: Any, seen: dict[int, Any] | None = None) -> Any:
    """Copy tensors, arrays and containers, so that later calls cannot change them."""
    seen = {} if seen is None else seen
    if type(value) in ATOMS:
        return value
    if id(value) not in seen:
        seen[id(value)] = value  # Register the copy first, in case the container holds itself.
        with contextlib.suppress(RecursionError):
            seen[id(value)] = _copy(value, seen)
    return seen[id(value)]


def _copy(value: Any, seen: dict[int, Any]) -> Any:
    if is_tensor(value):
        return value.detach().clone()
    if is_array(value) or is_scipy_sparse(value) or isinstance(value, (set, deque)):
        return value.copy()
    if isinstance(value, dict):
        duplicate = copy.copy(value)
        if not all_atoms(value.values()):
            for key, item in value.items():
                dict.__setitem__(duplicate, key, snapshot(item, seen))
        return duplicate
    if type(value) in (list, tuple):
        return type(value)(value if all_atoms(value) else [snapshot(item, seen) for item in value])
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(snapshot(item, seen) for item in value)
    if is_record(value):
        duplicate = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(duplicate, field.name, snapshot(getattr(value, field.name), seen))
        return duplicate
    # This is how Python marks a mutable type that compares by value.
    if type(value).__hash__ is None:
        with contextlib.suppress(Exception):
            return copy.deepcopy(value)
    return value


def fingerprint(value: Any) -> str | None:
    """A digest that ignores rounding; None where the value holds objects that we cannot read."""
    try:
        return hashlib.sha256(_canonical(value).encode(errors="replace")).hexdigest()
    except Exception:  # The fingerprint is only a hint, so an unusual value must not fail the case.
        return None


def _canonical(value: Any) -> str:
    if isinstance(value, float):
        return f"{value + 0.0:.5g}"
    if type(value) in ATOMS:
        return hex(value) if type(value) is int else repr(value)
    if is_tensor(value) or is_array(value):
        size = abs(value.double() if is_tensor(value) else value.astype(float)).sum()
        return f"{tuple(value.shape)}{float(size):.3g}"
    if isinstance(value, dict):
        return _canonical(frozenset(map(_canonical, value.items())))
    if isinstance(value, (set, frozenset)):
        return ",".join(sorted(map(_canonical, value)))
    if isinstance(value, (list, tuple, deque)):
        spread = list(value)[:: len(value) // 1_000 + 1]
        return f"[{len(value)}:{','.join(map(_canonical, spread))}]"
    raise TypeError(type(value))
