"""The reductions that all operators share: their names and their gradients."""

from collections.abc import Callable

import torch
from torch import Tensor

from speedgate_kernels import _native

KINDS = dict(_native.Reduce.__members__)

_NAMES = {name: name for name in KINDS} | {
    "add": "sum",
    "amax": "max",
    "amin": "min",
    "mul": "prod",
}

Scatter = Callable[[Tensor, str], Tensor]
"""Reduces one row per entry to one row per group, with the named reduction."""


def canonical(reduce: str) -> str:
    """Translate torch's and PyG's names for a reduction into a key of `KINDS`."""
    if reduce not in _NAMES:
        raise ValueError(f"reduce is {reduce!r}, but must be one of: {', '.join(_NAMES)}")
    return _NAMES[reduce]


def group_sizes(index: Tensor, like: Tensor) -> Tensor:
    """Count each row's entries, as a divisor for `like`: an empty row counts as one."""
    sizes = index.new_zeros(like.shape[0]).index_add(0, index, torch.ones_like(index))
    return sizes.clamp(min=1).view(-1, *[1] * (like.dim() - 1))


def extremum_gradient(
    grad: Tensor, src: Tensor, out: Tensor, index: Tensor, scatter: Scatter
) -> Tensor:
    """Share each gradient evenly among the entries that gave the maximum or minimum."""
    won = (src == out.index_select(0, index)) | src.isnan()
    winners = scatter(won.to(grad.dtype), "sum").clamp(min=1)
    return torch.where(won, (grad / winners).index_select(0, index), 0)


def product_gradient(grad: Tensor, src: Tensor, index: Tensor, scatter: Scatter) -> Tensor:
    """Give each entry the gradient times the product of the others in its group."""

    def over_group(values: Tensor, reduce: str) -> Tensor:
        return scatter(values, reduce).index_select(0, index)

    # An entry is divided out of its group's product, which cannot be done with a zero.
    is_zero = src == 0
    factors = torch.where(is_zero, 1, src)
    zeros = torch.where(is_zero, src, 0)
    other_zeros = over_group(is_zero.to(src.real.dtype), "sum") - is_zero.to(src.real.dtype)
    # A lone other zero enters as itself, not as a constant, to keep second derivatives right.
    lone_zero = torch.where(other_zeros == 1, over_group(zeros, "sum") - zeros, 0)
    others = over_group(factors, "prod") / factors * torch.where(other_zeros == 0, 1, lone_zero)
    return grad.index_select(0, index) * others.conj()
