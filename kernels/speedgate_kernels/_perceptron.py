"""`perceptron`: two linear maps with a ReLU between them as one operator, for `GINConv`.

It returns the result, and the ReLU's output, which only the backward pass needs. It is for float32.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from speedgate_kernels import _bridge, _native
from speedgate_kernels._propagation import by_rows

# `maps` is the first map's weight and bias, and then the second's.


def _allocate(x: Tensor, *maps: Tensor) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape[0], maps[2].shape[0]), x.new_empty(x.shape[0], maps[0].shape[0])


def _stock(x: Tensor, *maps: Tensor) -> tuple[Tensor, Tensor]:
    hidden = linear(x, *maps[:2]).relu()
    return linear(hidden, *maps[2:]), hidden.detach()


def _on_cpu(x: Tensor, *maps: Tensor) -> tuple[Tensor, Tensor]:
    first, first_bias, second, second_bias = maps
    out, hidden = _allocate(x, *maps)
    _native.perceptron(
        by_rows(x),
        by_rows(first.T),
        first_bias.contiguous(),
        by_rows(second.T),
        second_bias.contiguous(),
        hidden,
        out,
        torch.get_num_threads(),
    )
    return out, hidden


def _save(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(output[1], *inputs)


def _backward(ctx: Any, grad: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if grad is None:
        return (None,) * 5
    # Grad mode is on here only if the gradient is itself to be differentiated.
    run = _gradients_stock if torch.is_grad_enabled() else _gradients
    for_x = ctx.needs_input_grad[0]
    grad_x, *others = run(grad, *ctx.saved_tensors, for_x)
    return grad_x if for_x else None, *others


def _allocate_gradients(grad: Tensor, hidden: Tensor, x: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    """The gradient of `x` has no rows unless it is wanted."""
    *maps, for_x = rest
    grad_x = grad.new_empty(x.shape[0] if for_x else 0, x.shape[1])
    return grad_x, *[grad.new_empty(each.shape) for each in maps]


def _gradients_stock(grad: Tensor, hidden: Tensor, x: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    first, first_bias, second, _, for_x = rest
    hidden = linear(x, first, first_bias).relu()  # The saved one has no gradient of its own.
    inner = (grad @ second).masked_fill(hidden <= 0, 0)
    grad_x = (inner if for_x else inner[:0]) @ first
    return grad_x, inner.T @ x, inner.sum(0), grad.T @ hidden, grad.sum(0)


def _gradients_on_cpu(grad: Tensor, hidden: Tensor, x: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    first, _, second, _, for_x = rest
    out = _allocate_gradients(grad, hidden, x, *rest)
    _native.perceptron_backward(
        by_rows(grad),
        by_rows(x),
        by_rows(hidden),
        by_rows(first),
        by_rows(second),
        out[0] if for_x else None,
        out[1],
        out[2],
        out[3],
        out[4],
        torch.get_num_threads(),
    )
    return out


_INPUTS = "Tensor x, Tensor first, Tensor first_bias, Tensor second, Tensor second_bias"

perceptron = _bridge.define(
    f"perceptron({_INPUTS}) -> (Tensor, Tensor)",
    cpu=_on_cpu,
    stock=_stock,
    fake=_allocate,
    save=_save,
    backward=_backward,
)

_gradients = _bridge.define(
    f"perceptron_backward(Tensor grad, Tensor hidden, {_INPUTS}, bool for_x) "
    "-> (Tensor, Tensor, Tensor, Tensor, Tensor)",
    cpu=_gradients_on_cpu,
    stock=_gradients_stock,
    fake=_allocate_gradients,
)
