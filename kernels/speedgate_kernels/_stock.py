"""The graph operators and their gradients in terms of torch's own, for any device and dtype.

They hold a row for each edge, and can be differentiated to any order.
"""

import math

import torch
from torch import Tensor

from speedgate_kernels import _bridge
from speedgate_kernels._edges import Edges, Problem

HALF_WIDTH = (torch.float16, torch.bfloat16)


def widen(tensor: Tensor) -> Tensor:
    """Half-width floats cannot count past a few hundred."""
    return tensor.float() if tensor.dtype in HALF_WIDTH else tensor


def propagate(problem: Problem) -> Tensor:
    x, weights, edges, rows, reduce, _, empty, _ = problem
    if x.layout is not torch.strided:
        raise TypeError(f"the features are a {x.layout} tensor, but must be dense: use to_dense()")
    if edges.targets is None:
        return _pick(x, edges.sources)
    messages = _pick(widen(x), edges.sources)
    if weights is not None:
        messages = messages * _as_column(_pick(widen(weights), edges.order), x)
    targets = expand(edges, len(messages), rows)
    out = _reduce(messages, targets, rows + 1 if edges.compressed else rows, reduce)
    if empty is not None:
        out = out.masked_fill(_sizes(targets, out) == 0, empty)
    return (out[:rows].clone() if edges.compressed else out).to(x.dtype)


def gradients(
    grad: Tensor,
    x: Tensor | None,
    weights: Tensor | None,
    edges: Edges,
    x_rows: int,
    reduce: str,
    for_weights: bool,
) -> tuple[Tensor, Tensor | None]:
    """The gradient of `x`, and on request that of the weights. A sum or a mean needs no `x`."""
    dtype, grad = grad.dtype, widen(grad)
    values = None if x is None else _pick(widen(x), edges.sources)
    scales = None if weights is None else _as_column(_pick(widen(weights), edges.order), grad)
    parts = grad
    if edges.targets is not None:
        targets = expand(edges, x_rows if edges.sources is None else len(edges.sources), len(grad))
        if edges.compressed:
            grad = torch.cat([grad, grad.new_zeros(1, *grad.shape[1:])])
        messages = values if values is None or scales is None else values * scales
        parts = _parts(grad, messages, targets, reduce)

    grad_weights = None
    if for_weights and values is not None:
        products = parts * values.conj()
        grad_weights = products.unsqueeze(-1).flatten(1).sum(1)
        if edges.order is not None:
            grad_weights = _reduce(grad_weights, edges.order.long(), len(edges.order), "sum")
        grad_weights = grad_weights.to(dtype)
    if scales is not None:
        parts = parts * scales.conj()
    if edges.sources is not None:
        parts = _reduce(parts, edges.sources.long(), x_rows, "sum")
    return parts.to(dtype), grad_weights


def softmax(scores: Tensor, targets: Tensor, rows: int) -> Tensor:
    """Over the scores that share a target."""
    powers = (
        scores - _reduce(scores.detach(), targets, rows, "max").index_select(0, targets)
    ).exp()
    return powers / _reduce(powers, targets, rows, "sum").index_select(0, targets)


def softmax_gradient(grad: Tensor, weights: Tensor, targets: Tensor, rows: int) -> Tensor:
    return weights * (grad - _reduce(grad * weights, targets, rows, "sum").index_select(0, targets))


def unsort(by_place: Tensor, order: Tensor) -> Tensor:
    """Row `order[i]` of the result is row i of `by_place`."""
    return torch.zeros_like(by_place).index_copy(0, order.long(), by_place)


def expand(edges: Edges, size: int, rows: int) -> Tensor:
    """Each edge's target, in int64. One that the offsets leave out gets the spare row `rows`."""
    assert edges.targets is not None
    if not edges.compressed:
        return edges.targets.long()
    offsets = edges.targets.long().contiguous()
    found = torch.searchsorted(offsets, torch.arange(size, device=offsets.device), right=True) - 1
    return torch.where((found < 0) | (found >= len(offsets) - 1), rows, found)


def _pick(tensor: Tensor, index: Tensor | None) -> Tensor:
    return tensor if index is None else tensor.index_select(0, index)


def _as_column(values: Tensor, like: Tensor) -> Tensor:
    return values.view(-1, *[1] * (like.dim() - 1))


def _sizes(targets: Tensor, out: Tensor) -> Tensor:
    sizes = targets.new_zeros(out.shape[0]).index_add(0, targets, torch.ones_like(targets))
    return _as_column(sizes, out)


def _reduce(messages: Tensor, targets: Tensor, rows: int, reduce: str) -> Tensor:
    shape = (rows, *messages.shape[1:])
    index = _as_column(targets, messages).expand_as(messages)
    if reduce in ("sum", "mean"):
        dtype = messages.dtype
        if dtype == torch.float32 and messages.is_cpu and _bridge.exceeds(2**24, targets.shape[0]):
            messages = messages.double()  # A sum in float32 stops growing after 2 ** 24 terms.
        out = messages.new_zeros(shape).scatter_add(0, index, messages)
        return (out / _sizes(targets, out).clamp(min=1) if reduce == "mean" else out).to(dtype)
    if reduce == "prod":
        if _bridge.in_forward_mode():
            # torch would answer, with a tangent of zero.
            raise NotImplementedError('reduce="prod" has no forward-mode derivative: use backward')
        return messages.new_ones(shape).scatter_reduce(0, index, messages, "prod")
    # torch's gradient counts a tie with the excluded initial value, and NaN ties with nothing.
    start = messages.new_zeros(shape)
    if messages.is_floating_point():
        start = start.index_fill(0, targets, math.nan)
    return start.scatter_reduce(0, index, messages, f"a{reduce}", include_self=False)


def _parts(grad: Tensor, messages: Tensor | None, targets: Tensor, reduce: str) -> Tensor:
    """The gradient of each edge's message."""

    def over_group(values: Tensor, reduce: str) -> Tensor:
        return _reduce(values, targets, grad.shape[0], reduce).index_select(0, targets)

    if reduce == "mean":
        grad = grad / _sizes(targets, grad).clamp(min=1)
    upstream = grad.index_select(0, targets)
    if messages is None or reduce in ("sum", "mean"):
        return upstream
    if reduce != "prod":
        won = (messages == over_group(messages.detach(), reduce)) | messages.isnan()
        return torch.where(won, upstream / over_group(won.to(grad.dtype), "sum").clamp(min=1), 0)
    # A message is divided out of its group's product, which cannot be done with a zero.
    is_zero = messages == 0
    factors = torch.where(is_zero, 1, messages)
    zeros = torch.where(is_zero, messages, 0)
    other_zeros = over_group(is_zero.long(), "sum") - is_zero.long()
    # A lone other zero enters as itself, not as a constant, to keep second derivatives right.
    lone_zero = torch.where(other_zeros == 1, over_group(zeros, "sum") - zeros, 0)
    others = over_group(factors, "prod") / factors * torch.where(other_zeros == 0, 1, lone_zero)
    return upstream * others.conj()
