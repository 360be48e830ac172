"""`conv2d_hardsigmoid`: a convolution whose activation oneDNN applies as it writes the result."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, conv2d
from torch._C._nn import hardsigmoid, hardsigmoid_
from torch.compiler import is_compiling

from speedgate_kernels import _bridge, _native, _pointwise

_Sizes = int | Sequence[int]

_FUSED = getattr(torch.ops.mkldnn, "_convolution_pointwise", None)

_MIN_SAVING = 2**20
"""The fewest items of traffic that repay the fused operator's greater fixed cost."""

_LIMIT = 2.0**40
"""No sum of products of smaller numbers overflows float32, so none can be NaN."""


def conv2d_hardsigmoid(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: _Sizes = 1,
    padding: _Sizes | str = 0,
    dilation: _Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """`hardsigmoid(conv2d(...))`, with the arguments and the memory format of torch's `conv2d`."""
    if is_compiling() or _repays_fusing(input, weight, stride):
        if input.dim() == 3:
            batch = conv2d_hardsigmoid(input[None], weight, bias, stride, padding, dilation, groups)
            return batch.squeeze(0)
        strides, dilations = _pair(stride), _pair(dilation)
        pads = _even_padding(padding, weight, strides, dilations)
        # Autocast and other devices are best served by torch's own two operators.
        if pads and input.is_cpu and not torch.is_autocast_enabled("cpu"):
            return _operator(input, weight, bias, strides, pads, dilations, groups)
    out = conv2d(input, weight, bias, stride, padding, dilation, groups)
    # In place, autograd would copy the convolution's result for the backward pass.
    activated: Tensor = hardsigmoid(out) if out.requires_grad else hardsigmoid_(out)
    return activated


def _repays_fusing(input: Tensor, weight: Tensor, stride: _Sizes) -> bool:
    """Fusing saves a pass over the result, and costs one over the operands. Padding is ignored."""
    items = input.numel()
    # The first test lets the smallest calls, where each microsecond shows, leave at once.
    if items * 256 <= _MIN_SAVING or not items or input.dim() not in (3, 4) or weight.dim() != 4:
        return False
    outputs = items // input.size(-3) * weight.size(0) // max(math.prod(_pair(stride)), 1)
    return outputs - items - weight.numel() >= _MIN_SAVING


def _pair(sizes: _Sizes) -> list[int]:
    listed: list[Any] = list(sizes) if isinstance(sizes, (tuple, list)) else [sizes]
    return listed * 2 if len(listed) == 1 else listed


def _even_padding(
    padding: _Sizes | str, weight: Tensor, stride: list[int], dilation: list[int]
) -> list[int] | None:
    """The padding in numbers, unless opposite sides differ or `conv2d` would refuse it."""
    if not isinstance(padding, str):
        return _pair(padding)
    if padding == "same" and stride == [1, 1]:
        totals = [step * (size - 1) for step, size in zip(dilation, weight.shape[2:], strict=False)]
        return None if any(total % 2 for total in totals) else [total // 2 for total in totals]
    return [0, 0] if padding == "valid" else None


def _stock(input: Tensor, weight: Tensor, bias: Tensor | None, *geometry: Any) -> Tensor:
    out: Tensor = hardsigmoid(conv2d(input, weight, bias, *geometry))
    return out


def _on_cpu(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: list[int],
    padding: list[int],
    dilation: list[int],
    groups: int,
) -> Tensor:
    out: Tensor
    tensors = (input, weight) if bias is None else (input, weight, bias)
    if (
        _FUSED is not None
        and _is_sound(tensors, stride, padding, dilation)
        and _repays_fusing(input, weight, stride)
        # This also checks the shapes, and knows where oneDNN is disabled, slow or lacks the dtype.
        and torch._C._select_conv_backend(
            input, weight, bias, stride, padding, dilation, False, [0, 0], groups
        )
        == torch._C._ConvBackend.Mkldnn  # type: ignore[attr-defined]
        and all(map(_cannot_make_nan, tensors))
    ):
        # The fused operator reads a strided bias as if it were contiguous.
        bias = None if bias is None else bias.contiguous()
        out = _FUSED.default(
            input, weight, bias, padding, stride, dilation, groups, "hardsigmoid", [], ""
        )
    else:
        out = hardsigmoid_(conv2d(input, weight, bias, stride, padding, dilation, groups))
    return out


def _is_sound(
    tensors: Sequence[Tensor], stride: list[int], padding: list[int], dilation: list[int]
) -> bool:
    """What the fused operator takes on trust. Otherwise `conv2d` copes, or names the mistake."""
    input, weight = tensors[:2]
    return (
        input.dim() == weight.dim() == 4
        and len(stride) == len(padding) == len(dilation) == 2
        and min(*stride, *dilation) > 0
        and input.dtype in _bridge.FLOATS
        and all(tensor.dtype == input.dtype for tensor in tensors)
    )


def _cannot_make_nan(tensor: Tensor) -> bool:
    # oneDNN's hardsigmoid turns NaN into 1, which would hide a model that has diverged.
    is_dense = tensor.is_contiguous() or tensor.is_contiguous(memory_format=torch.channels_last)
    values = _pointwise.flat(tensor) if is_dense else tensor.contiguous()
    return _native.is_bounded(values, _LIMIT, torch.get_num_threads())


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    input, weight, _, *ctx.geometry, ctx.groups = inputs
    ctx.save_for_backward(input, weight, output)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    input, weight, output = ctx.saved_tensors
    # The slope is 1/6 wherever the result is strictly between 0 and 1. Dividing the weight and the
    # small gradients by 6 spares a pass over the large one.
    grad = torch.ops.aten.hardtanh_backward.default(grad, output.detach(), 0, 1)
    wanted = ctx.needs_input_grad[:3]
    for_input, for_weight, for_bias = torch.ops.aten.convolution_backward.default(
        grad, input, weight / 6, weight.shape[:1], *ctx.geometry, False, [0, 0], ctx.groups, wanted
    )
    return (
        for_input if wanted[0] else None,
        for_weight / 6 if wanted[1] else None,
        for_bias / 6 if wanted[2] else None,
        *[None] * 4,
    )


_operator = _bridge.define(
    "conv2d_hardsigmoid(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, "
    "SymInt[] padding, SymInt[] dilation, SymInt groups) -> Tensor",
    cpu=_on_cpu,
    stock=_stock,
    fake=_stock,
    save=_save,
    backward=_backward,
)
