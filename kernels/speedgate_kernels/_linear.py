"""`linear`: a small weight matrix applied to the rows of many nodes, for the PyG layers.

Once the messages are fused, these products are most of a layer's time.
"""

from typing import Any

import torch
from torch import Tensor

from speedgate_kernels import _bridge, _native
from speedgate_kernels._propagation import by_rows

_stock = torch.nn.functional.linear


def _allocate(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return input.new_empty(input.shape[0], weight.shape[0])


def _on_cpu(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    out = _allocate(input, weight, bias)
    bias = None if bias is None else bias.contiguous()
    _native.multiply(by_rows(input), by_rows(weight.T), bias, out, torch.get_num_threads())
    return out


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    input, weight, _ = inputs
    ctx.save_for_backward(
        input if weight.requires_grad else None, weight if input.requires_grad else None
    )


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    input, weight = ctx.saved_tensors
    for_input, for_weight, *for_bias = ctx.needs_input_grad
    # Grad mode is on here only if the gradient is itself to be differentiated.
    run = _weight_gradient_stock if torch.is_grad_enabled() else _weight_gradient
    return (
        linear(grad, weight.T, None) if for_input else None,
        run(grad, input) if for_weight else None,
        grad.sum(0) if any(for_bias) else None,
    )


def _allocate_weight_gradient(grad: Tensor, input: Tensor) -> Tensor:
    return grad.new_empty(grad.shape[1], input.shape[1])


def _weight_gradient_stock(grad: Tensor, input: Tensor) -> Tensor:
    return grad.T @ input


def _weight_gradient_on_cpu(grad: Tensor, input: Tensor) -> Tensor:
    out = _allocate_weight_gradient(grad, input)
    _native.multiply_transposed(by_rows(grad), by_rows(input), out, torch.get_num_threads())
    return out


linear = _bridge.define(
    "linear(Tensor input, Tensor weight, Tensor? bias) -> Tensor",
    cpu=_on_cpu,
    stock=_stock,
    fake=_allocate,
    save=_save,
    backward=_backward,
)

_weight_gradient = _bridge.define(
    "linear_weight_gradient(Tensor grad, Tensor input) -> Tensor",
    cpu=_weight_gradient_on_cpu,
    stock=_weight_gradient_stock,
    fake=_allocate_weight_gradient,
)
