"""The built-in comparison of a candidate's output with a baseline's."""

from __future__ import annotations

import cmath
import dataclasses
import reprlib
import sys
from collections import deque
from collections.abc import Mapping
from typing import Any

from speedgate.child.outputs import all_atoms, is_array, is_record, is_scipy_sparse, is_tensor

# Two tolerances for each dtype. The first is relative to an element (or to the typical element, for
# those that cancelled to near zero). The second is relative to the largest element, whose rounding
# error spreads to the others.
TOLERANCES = {
    "float64": (1e-7, 1e-12),
    "complex128": (1e-7, 1e-12),
    "float32": (1e-4, 4e-6),
    "complex64": (1e-4, 4e-6),
    "float16": (4e-3, 1e-3),
    "bfloat16": (3e-2, 8e-3),
}


class OutputMismatch(Exception):
    """The candidate's output is wrong."""


def compare(actual: Any, expected: Any, where: str = "output") -> None:
    """Raise OutputMismatch, saying where and how, unless the two agree."""
    pair = (actual, expected)
    if any(map(is_tensor, pair)):
        _compare_tensors(actual, expected, where)
    elif any(map(is_scipy_sparse, pair)):
        _compare_scipy(actual, expected, where)
    elif any(map(is_array, pair)):
        _compare_arrays(actual, expected, where)
    elif all(isinstance(value, Mapping) for value in pair):
        _compare_mappings(actual, expected, where)
    elif all(isinstance(value, (list, tuple, deque)) for value in pair):
        _compare_sequences(actual, expected, where)
    elif is_record(actual) and type(actual) is type(expected):
        for name in (field.name for field in dataclasses.fields(actual) if field.compare):
            compare(getattr(actual, name), getattr(expected, name), f"{where}.{name}")
    elif not _same(actual, expected, where):
        raise _unequal(actual, expected, where)


def _unequal(actual: Any, expected: Any, where: str) -> OutputMismatch:
    message = f"{where} is {reprlib.repr(actual)}, expected {reprlib.repr(expected)}"
    kind = type(actual)
    by_identity = not any("__eq__" in vars(each) for each in kind.__mro__[:-1])
    if kind is type(expected) and by_identity:
        message += f". Two of {kind.__name__} are never ==: pass check="
    return OutputMismatch(message)


def _same(actual: Any, expected: Any, where: str) -> bool:
    pair = (actual, expected)
    if all(isinstance(value, (int, float, complex)) for value in pair) and not all(
        isinstance(value, int) for value in pair
    ):
        close = cmath.isclose(actual, expected, rel_tol=TOLERANCES["float64"][0])
        return close or (cmath.isnan(actual) and cmath.isnan(expected))
    try:
        return bool(actual == expected)
    except Exception as error:
        kind = type(actual).__name__
        raise TypeError(f"== cannot compare {where}, a {kind} ({error}): pass check=") from None


def _compare_mappings(actual: Mapping[Any, Any], expected: Mapping[Any, Any], where: str) -> None:
    if actual.keys() != expected.keys():
        odd = reprlib.repr(sorted(actual.keys() ^ expected.keys(), key=repr))
        raise OutputMismatch(f"{where} has other keys: only one side has {odd}")
    if not (all_atoms(actual.values()) and all_atoms(expected.values()) and actual == expected):
        for key in expected:
            compare(actual[key], expected[key], f"{where}[{key!r}]")


def _compare_sequences(actual: Any, expected: Any, where: str) -> None:
    if len(actual) != len(expected):
        raise OutputMismatch(f"{where} has {len(actual)} items, expected {len(expected)}")
    if not (all_atoms(actual) and all_atoms(expected) and actual == expected):
        sizes = {
            abs(each) for each in expected if type(each) is float and 0 < abs(each) < cmath.inf
        }
        slack = TOLERANCES["float64"][0] * _middle(sorted(sizes))
        for index, (a, b) in enumerate(zip(actual, expected)):
            if not (type(a) is type(b) is float and abs(a - b) <= slack):
                compare(a, b, f"{where}[{index}]")


def _compare_arrays(actual: Any, expected: Any, where: str) -> None:
    numpy = sys.modules["numpy"]
    if isinstance(actual, numpy.ndarray) and isinstance(expected, numpy.ndarray):
        _same_dtype(actual, expected, where)
    if any(hasattr(value, "filled") for value in (actual, expected)):
        compare(numpy.ma.getmaskarray(actual), numpy.ma.getmaskarray(expected), f"{where}.mask")
        actual, expected = numpy.ma.filled(actual, 0), numpy.ma.filled(expected, 0)
    try:
        a, b = numpy.asarray(actual), numpy.asarray(expected)
    except ValueError:
        raise _unequal(actual, expected, where) from None
    if {a.dtype.kind, b.dtype.kind} <= set("biufc"):
        with numpy.errstate(all="ignore"):
            _compare_dense(numpy, a, b, where)
    else:
        compare(a.tolist(), b.tolist(), where)


def _compare_tensors(actual: Any, expected: Any, where: str) -> None:
    torch = sys.modules["torch"]
    if is_tensor(actual) and is_tensor(expected):
        _same_dtype(actual, expected, where)
    try:
        a, b = _as_tensor(torch, actual), _as_tensor(torch, expected)
    except (TypeError, ValueError, RuntimeError):
        raise _unequal(actual, expected, where) from None
    _same_shape(a, b, where)
    if a.layout != torch.strided and b.layout != torch.strided:
        a, b = a.to_sparse_coo().coalesce(), b.to_sparse_coo().coalesce()
        if a.sparse_dim() == b.sparse_dim():
            a, b = _padded(torch, a, b), _padded(torch, b, a)
            where = f"{where}.values()"
    _compare_dense(torch, a.to_dense(), b.to_dense(), where)


def _as_tensor(torch: Any, value: Any) -> Any:
    if is_tensor(value):
        return (value.dequantize() if value.is_quantized else value).detach().cpu()
    if is_scipy_sparse(value):
        value = value.toarray()
    tensor = torch.as_tensor(value)
    # as_tensor() would round Python's floats to float32.
    rounded = tensor.is_floating_point() and not is_array(value)
    return torch.as_tensor(value, dtype=torch.float64) if rounded else tensor


def _padded(torch: Any, tensor: Any, other: Any) -> Any:
    """A sparse tensor's values at every position that it or `other` stores."""
    indices = torch.cat([tensor.indices(), other.indices()], dim=1)
    values = torch.cat([tensor.values(), torch.zeros_like(other.values())])
    padded = torch.sparse_coo_tensor(indices, values, tensor.shape, check_invariants=False)
    return padded.coalesce().values()


def _compare_scipy(actual: Any, expected: Any, where: str) -> None:
    if not (is_scipy_sparse(actual) and is_scipy_sparse(expected)):
        a, b = (x.toarray() if is_scipy_sparse(x) else x for x in (actual, expected))
        compare(a, b, where)
        return
    _same_shape(actual, expected, where)
    _same_dtype(actual, expected, where)
    stored = (actual.astype(bool) + expected.astype(bool)).nonzero()
    if len(stored[0]):
        a, b = (sys.modules["numpy"].ravel(x.tocsr()[stored]) for x in (actual, expected))
        compare(a, b, f"{where}.data")


def _same_dtype(actual: Any, expected: Any, where: str) -> None:
    texts = all(getattr(value.dtype, "kind", None) in ("U", "S") for value in (actual, expected))
    if actual.dtype != expected.dtype and not texts:
        raise OutputMismatch(f"{where} has dtype {actual.dtype}, expected {expected.dtype}")


def _same_shape(actual: Any, expected: Any, where: str) -> None:
    if tuple(actual.shape) != tuple(expected.shape):
        shapes = tuple(actual.shape), tuple(expected.shape)
        raise OutputMismatch(f"{where} has shape {shapes[0]}, expected {shapes[1]}")


def _compare_dense(xp: Any, actual: Any, expected: Any, where: str) -> None:
    """`xp` is numpy or torch, which have the same names for everything used here."""
    _same_shape(actual, expected, where)
    a, b = actual.reshape(-1), expected.reshape(-1)
    wrong = a != b
    dtypes = [str(value.dtype).removeprefix("torch.") for value in (a, b)]
    tolerances = [TOLERANCES[dtype] for dtype in dtypes if dtype in TOLERANCES]
    if tolerances and wrong.any():
        wrong &= ~_close(xp, a, b, *max(tolerances))
    if wrong.any():
        first = int(xp.argwhere(wrong)[0][0])
        rest, position = first, list[int]()
        for size in reversed(actual.shape):
            rest, index = divmod(rest, size)
            position.insert(0, index)
        raise OutputMismatch(
            f"{where}{position or ''} is {a[first].item()!r}, expected {b[first].item()!r} "
            f"({int(wrong.sum()):,} of {len(a):,} elements differ)"
        )


def _close(xp: Any, a: Any, b: Any, relative: float, of_largest: float) -> Any:
    if "bool" in f"{a.dtype}{b.dtype}":
        a, b = a * 1.0, b * 1.0
    size = xp.nan_to_num(abs(b), nan=0, posinf=0)
    # A sentinel, such as an attention mask's -1e9, must not loosen the check for other elements. So
    # each distinct value counts once, and only elements that differ can be the largest.
    distinct = xp.unique(size[:: len(size) // 10_000 + 1])
    typical = _middle([value for value in distinct.tolist() if value])
    slack = max(relative * typical, of_largest * float((size * (a != b)).max()))
    return (abs(a - b) <= relative * size + slack) | (xp.isnan(a) & xp.isnan(b))


def _middle(ordered: list[float]) -> float:
    return ordered[(len(ordered) - 1) // 2] if ordered else 0.0
