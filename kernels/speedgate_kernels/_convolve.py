"""`convolve`: a whole layer like GraphSAGE's as one operator, for the PyG layers.

It is `linear(aggregate(x, plan), weight, bias) + linear(x, root_weight)`, for float32. Neither pass
stores the aggregated rows.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from speedgate_kernels import _bridge, _native
from speedgate_kernels._aggregate import aggregate_sorted
from speedgate_kernels._propagation import by_rows
from speedgate_kernels._reduction import KINDS

# `rest` is a plan's six tensors, and then "sum" or "mean".


def _allocate(x: Tensor, weight: Tensor, *rest: Any) -> Tensor:
    return x.new_empty(x.shape[0], weight.shape[0])


def _stock(x: Tensor, weight: Tensor, root_weight: Tensor, bias: Any, *rest: Any) -> Tensor:
    *plan, reduce = rest
    aggregated = aggregate_sorted(x, None, *plan, x.shape[0], reduce)
    return linear(aggregated, weight, bias) + linear(x, root_weight)


def _on_cpu(x: Tensor, weight: Tensor, root_weight: Tensor, bias: Any, *rest: Any) -> Tensor:
    sources, offsets, *_, reduce = rest
    out = _allocate(x, weight)
    _native.convolve(
        by_rows(x),
        by_rows(weight.T),
        by_rows(root_weight.T),
        None if bias is None else bias.contiguous(),
        (sources, offsets, True, None),
        KINDS[reduce],
        out,
        torch.get_num_threads(),
    )
    return out


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, weight, root_weight, _, *plan, ctx.reduce = inputs
    ctx.save_for_backward(x, weight, root_weight, *plan)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    # Grad mode is on here only if the gradient is itself to be differentiated.
    run = _gradients_stock if torch.is_grad_enabled() else _gradients
    grad_bias = grad.sum(0) if ctx.needs_input_grad[3] else None
    return *run(grad, *ctx.saved_tensors, ctx.reduce), grad_bias, *[None] * 7


def _allocate_gradients(grad: Tensor, *arguments: Any) -> tuple[Tensor, ...]:
    return tuple(grad.new_empty(each.shape) for each in arguments[:3])


def _gradients_stock(grad: Tensor, *arguments: Any) -> Any:
    def forward(x: Tensor, weight: Tensor, root_weight: Tensor) -> Tensor:
        return _stock(x, weight, root_weight, None, *arguments[3:])

    return torch.func.vjp(forward, *arguments[:3])[1](grad)


def _gradients_on_cpu(grad: Tensor, *arguments: Any) -> Any:
    x, weight, root_weight, _, offsets, _, targets, reversed_offsets, _, reduce = arguments
    factors = None
    if reduce == "mean":
        factors = grad.new_zeros(len(grad))
        factors[: len(offsets) - 1] = 1 / offsets.diff()
    grad_x, grad_weight, grad_root_weight = out = _allocate_gradients(grad, *arguments)
    _native.convolve_backward(
        by_rows(grad),
        by_rows(x),
        by_rows(weight),
        by_rows(root_weight),
        factors,
        (targets, reversed_offsets, True, None),
        grad_x,
        grad_weight,
        grad_root_weight,
        torch.get_num_threads(),
    )
    return out


_PLAN = (
    "Tensor sources, Tensor offsets, Tensor order, "
    "Tensor reversed_sources, Tensor reversed_offsets, Tensor reversed_order, str reduce"
)

convolve = _bridge.define(
    f"convolve(Tensor x, Tensor weight, Tensor root_weight, Tensor? bias, {_PLAN}) -> Tensor",
    cpu=_on_cpu,
    stock=_stock,
    fake=_allocate,
    save=_save,
    backward=_backward,
)

_gradients = _bridge.define(
    f"convolve_backward(Tensor grad, Tensor x, Tensor weight, Tensor root_weight, {_PLAN}) "
    "-> (Tensor, Tensor, Tensor)",
    cpu=_gradients_on_cpu,
    stock=_gradients_stock,
    fake=_allocate_gradients,
)
