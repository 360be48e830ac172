"""Lays out the result of a pointwise operator as torch would, and lines its operands up with it."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from speedgate_kernels import _native

_Walk = tuple[tuple[int, int], ...]
"""The size and stride of an operand's dimensions, in the order of the result's, innermost first."""


class _Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    walks: tuple[_Walk, ...]
    extents: tuple[int, ...]
    """How many items of memory each operand spans."""


def flat(dense: Tensor) -> Tensor:
    """A contiguous view of a tensor that has no gaps or overlaps, in memory order."""
    return dense if dense.is_contiguous() else dense.as_strided((dense.numel(),), (1,))


def line_up(
    a: Tensor, b: Tensor, dtype: torch.dtype
) -> tuple[Tensor, tuple[Tensor, _Walk, Tensor, _Walk, Tensor]]:
    """Allocate the result. Also return the native arguments: operands, walks and flat result."""
    if (out := _native.empty_if_aligned(a, b, dtype)) is not None:
        return out, (a, (), b, (), out)
    shape, strides, walks, extents = _layout(a.shape, a.stride(), b.shape, b.stride())
    out = a.new_empty_strided(shape, strides, dtype=dtype)
    if not a.is_contiguous():
        a = a.as_strided(extents[:1], (1,))
    if not b.is_contiguous():
        b = b.as_strided(extents[1:], (1,))
    return out, (a, walks[0], b, walks[1], flat(out))


@functools.lru_cache(maxsize=256)
def _layout(
    a_shape: Sequence[int],
    a_strides: Sequence[int],
    b_shape: Sequence[int],
    b_strides: Sequence[int],
) -> _Layout:
    shape = _broadcast_shape(a_shape, b_shape)
    operands = (_expanded(a_shape, a_strides, shape), _expanded(b_shape, b_strides, shape))
    order = _innermost_first(shape, operands)
    strides, items = [0] * len(shape), 1
    for dim in order:
        strides[dim] = items
        items *= shape[dim]
    walks = tuple(_walk(shape, operand, order) for operand in operands)
    extents = (1 + sum((size - 1) * step for size, step in walk) if items else 0 for walk in walks)
    return _Layout(shape, tuple(strides), walks, tuple(extents))


def _broadcast_shape(a: Sequence[int], b: Sequence[int]) -> tuple[int, ...]:
    # torch.broadcast_shapes imports sympy, and is slower than the kernels.
    pairs = list(zip([1] * (len(b) - len(a)) + [*a], [1] * (len(a) - len(b)) + [*b], strict=True))
    if any(x != y and 1 not in (x, y) for x, y in pairs):
        # The same type as torch raises, on the paths that are left to it.
        raise RuntimeError(f"shapes {tuple(a)} and {tuple(b)} do not broadcast")
    return tuple(y if x == 1 else x for x, y in pairs)


def _expanded(own: Sequence[int], strides: Sequence[int], shape: Sequence[int]) -> list[int]:
    missing = len(shape) - len(own)
    return [0] * missing + [
        stride if size == full else 0
        for size, stride, full in zip(own, strides, shape[missing:], strict=True)
    ]


def _innermost_first(shape: Sequence[int], operands: Sequence[Sequence[int]]) -> list[int]:
    """The order of torch's result: the first operand to tell two dimensions apart decides."""

    def is_outside(dim: int, other: int) -> bool | None:
        for strides in operands:
            if strides[dim] and strides[other]:
                if strides[dim] != strides[other]:
                    return strides[dim] > strides[other]
                if shape[dim] > shape[other]:
                    return True
        return None

    # Undecided pairs make this no total order, so another sort could give another answer.
    order = list(reversed(range(len(shape))))
    for place in range(1, len(order)):
        for earlier in reversed(range(place)):
            verdict = is_outside(order[earlier], order[place])
            if verdict:
                order[earlier], order[place] = order[place], order[earlier]
                place = earlier
            elif verdict is not None:
                break
    return order


def _walk(shape: Sequence[int], strides: Sequence[int], order: Sequence[int]) -> _Walk:
    walk: list[tuple[int, int]] = []
    for dim in order:
        if walk and strides[dim] == walk[-1][0] * walk[-1][1]:
            walk[-1] = (walk[-1][0] * shape[dim], walk[-1][1])
        elif shape[dim] != 1:
            walk.append((shape[dim], strides[dim]))
    return tuple(walk)
