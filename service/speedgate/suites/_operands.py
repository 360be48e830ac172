"""Inputs on which every right kernel agrees closely, and the check that holds them to it.

Within a column all values have one sign, so no sum cancels and its rounding error is small beside
the sum itself. They also differ, so no maximum ties: torch's gradients are unreliable there.
"""

import math
import os
from collections.abc import Sequence

import torch
from torch import Tensor

from speedgate import Skip

_FRACTION = (1 << 23) - 1
_ONE = 0x3F800000
_SIGN = -(1 << 31)
_CHUNK = 1 << 17
_LIVE_COPIES = 10
"""The inputs, each variant's output and its copy for the check, and a baseline's temporaries."""


def rows(count: int, width: int, reduce: str = "sum", seed: int = 0) -> Tensor:
    """Values in [1, 2) in the even columns and (-2, -1] in the odd ones."""
    generator = torch.Generator().manual_seed(seed)
    order = torch.randperm(count, dtype=torch.int32, generator=generator).add_(1)
    # Multiplying by an odd number permutes the 2 ** 23 fractions that a float32 can have.
    odd = torch.randint(_FRACTION, (width,), dtype=torch.int32, generator=generator) | 1
    high_bits = torch.tensor([_ONE, _ONE | _SIGN], dtype=torch.int32)[torch.arange(width) % 2]
    values = order.outer(odd).bitwise_and_(_FRACTION).bitwise_or_(high_bits).view(torch.float32)
    # With a geometric mean of 1, the product over a hub stays finite.
    return values.mul_(math.e / 4) if reduce in ("prod", "mul") else values


def weights(count: int) -> Tensor:
    """Powers of two, which leave distinct values distinct."""
    return 2.0 ** torch.randint(-1, 2, (count,), generator=torch.Generator().manual_seed(2))


def require_memory(floats: int) -> None:
    """Skip a case whose largest tensor is too large, before the system kills its process."""
    needed = _LIVE_COPIES * 4 * floats
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > total:
        raise Skip(
            f"needs about {needed / 1e9:,.0f} GB, and this machine has {total / 1e9:,.0f} GB: "
            "use a smaller width or graph"
        )


def assert_agree(
    actual: Tensor | Sequence[Tensor], expected: Tensor | Sequence[Tensor], *, terms: int
) -> None:
    """Allow each element the rounding error of a float32 sum of `terms` values of one sign."""
    if not isinstance(expected, Tensor):
        for pair in zip(actual, expected, strict=True):
            assert_agree(*pair, terms=terms)
        return
    kind = (actual.dtype, actual.shape) if isinstance(actual, Tensor) else type(actual)
    if not isinstance(actual, Tensor) or kind != (expected.dtype, expected.shape):
        raise AssertionError(f"an output is {kind}, expected {expected.dtype, expected.shape}")
    # Two orders of summation differ by about eps * sqrt(terms) / 4, so this is eight times that.
    tolerance = 2 * torch.finfo(torch.float32).eps * math.sqrt(max(terms, 256))
    # Chunks keep the temporaries in the cache; whole, they would cost more than the benchmark.
    for a, b in zip(actual.flatten().split(_CHUNK), expected.flatten().split(_CHUNK), strict=True):
        if a.equal(b) or ((a - b).abs_() <= b.abs().mul_(tolerance)).all():
            continue
        wrong = ~a.isclose(b, rtol=tolerance, atol=1e-30)
        if wrong.any():
            raise AssertionError(
                f"an element of the output of shape {tuple(expected.shape)} is "
                f"{a[wrong][0].item()!r}, expected {b[wrong][0].item()!r} within {tolerance:.0e}"
            )


def assert_close_in_norm(actual: Sequence[Tensor], expected: Sequence[Tensor]) -> None:
    """Allow a result an error of 0.01% of its norm, and the gradients that follow it 1%.

    Where rounding moves a ReLU's input across zero, one node's share of a gradient comes or goes.
    """
    for place, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        name, tolerance = ("a gradient", 0.01) if place else ("the result", 1e-4)
        error, norm = float((ours - theirs).norm()), float(theirs.norm())
        if not error <= tolerance * norm:
            raise AssertionError(f"{name} of norm {norm:.3g} is off by {error:.3g}")
