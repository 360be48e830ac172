"""`elu` and its gradient."""

from typing import Any

import torch
from torch import Tensor

from speedgate_kernels import _bridge, _native, _pointwise


def elu(input: Tensor, alpha: float = 1.0) -> Tensor:
    """`input` where it is positive, and `alpha * (exp(input) - 1)` elsewhere, in a new tensor."""
    return _elu(input, alpha)


def elu_backward(
    grad_output: Tensor, input: Tensor, alpha: float = 1.0, *, is_result: bool = False
) -> Tensor:
    """`grad_output` times the slope of `elu` at `input`. The slope at 0 is `alpha`.

    With `is_result`, `input` is what `elu` returned, and `alpha` cannot be negative.
    """
    return _elu_backward(grad_output, input, alpha, is_result)


def _check_floats(name: str, tensor: Tensor) -> None:
    if not tensor.is_floating_point():
        raise TypeError(f"{name} must hold floats, not {tensor.dtype}")


def _stock(input: Tensor, alpha: float) -> Tensor:
    _check_floats("input", input)
    return torch.nn.functional.elu(input, alpha)


def _on_cpu(input: Tensor, alpha: float) -> Tensor:
    if input.dtype not in _bridge.FLOATS:
        return _stock(input, alpha)
    out = flat = torch.empty_like(input)
    if not input.is_contiguous():
        if input.stride() != out.stride():
            input = torch.empty_like(out).copy_(input)
        input, flat = _pointwise.flat(input), _pointwise.flat(out)
    _native.elu(input, flat, float(alpha), torch.get_num_threads())
    return out


def _save(ctx: Any, inputs: tuple[Tensor, float], output: Tensor) -> None:
    # The result cannot give the slope once it has rounded to -alpha, and may be changed in place.
    input, ctx.alpha = inputs
    ctx.save_for_backward(input)


def _gradient(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
    return _elu_backward(grad, ctx.saved_tensors[0], ctx.alpha, False), None


def _check_backward(grad: Tensor, input: Tensor, alpha: float, is_result: bool) -> None:
    _check_floats("grad_output", grad)
    _check_floats("input", input)
    if is_result and alpha < 0:
        raise ValueError(
            f"alpha is {alpha}, so the result of elu does not tell the sign of its input: "
            "pass the input, without is_result"
        )


def _stock_backward(grad: Tensor, input: Tensor, alpha: float, is_result: bool) -> Tensor:
    _check_backward(grad, input, alpha, is_result)
    out: Tensor = torch.ops.aten.elu_backward.default(grad, alpha, 1, 1, is_result, input)
    return out


def _fake_backward(grad: Tensor, input: Tensor, alpha: float, is_result: bool) -> Tensor:
    _check_backward(grad, input, alpha, is_result)
    # torch's own fake for elu_backward lays the result out by input, and its real one by grad.
    dtype = torch.result_type(grad, input)
    return grad.to(dtype) * input.to(dtype)


def _backward_on_cpu(grad: Tensor, input: Tensor, alpha: float, is_result: bool) -> Tensor:
    dtype = input.dtype
    if grad.dtype is not dtype or alpha < 0:
        _check_backward(grad, input, alpha, is_result)
        dtype = torch.result_type(grad, input)
        grad, input = grad.to(dtype), input.to(dtype)
    if dtype not in _bridge.FLOATS:
        return _stock_backward(grad, input, alpha, is_result)
    out, arguments = _pointwise.line_up(grad, input, dtype)
    _native.elu_backward(*arguments, float(alpha), bool(is_result), torch.get_num_threads())
    return out


def _save_backward(ctx: Any, inputs: tuple[Tensor, Tensor, float, bool], output: Tensor) -> None:
    grad, input, ctx.alpha, ctx.is_result = inputs
    ctx.save_for_backward(grad, input)


def _second_gradient(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, Tensor | None, None, None]:
    grad, input = ctx.saved_tensors
    for_grad = for_input = None
    if ctx.needs_input_grad[0]:
        for_grad = _elu_backward(upstream, input, ctx.alpha, ctx.is_result)
    if ctx.needs_input_grad[1]:
        for_input = upstream * grad
        if not ctx.is_result:
            for_input = _elu_backward(for_input, input, ctx.alpha, False)
        for_input = for_input.masked_fill(input >= 0, 0)
    return for_grad, for_input, None, None


_elu = _bridge.define(
    "elu(Tensor input, float alpha) -> Tensor",
    cpu=_on_cpu,
    stock=_stock,
    fake=_stock,
    save=_save,
    backward=_gradient,
)
_elu_backward = _bridge.define(
    "elu_backward(Tensor grad_output, Tensor input, float alpha, bool is_result) -> Tensor",
    cpu=_backward_on_cpu,
    stock=_stock_backward,
    fake=_fake_backward,
    save=_save_backward,
    backward=_second_gradient,
)
