"""The backend's decompositions of operators that hide a whole layer from fusion."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

aten = torch.ops.aten


def _attend(
    x: Tensor, heads: int, weights: tuple[Tensor, ...], mask: Tensor | None, mask_type: int | None
) -> Tensor:
    qkv_weight, qkv_bias, out_weight, out_bias = weights
    qkv = functional.linear(x, qkv_weight, qkv_bias)
    query, key, value = qkv.unflatten(-1, (3, heads, -1)).permute(2, 0, 3, 1, 4)
    if mask is None:
        attended = functional.scaled_dot_product_attention(query, key, value)
    else:
        # Eager takes any mask as one of bools here, and gives NaN for a row that it hides whole.
        hidden = (mask[:, None, None] if mask_type == 1 and mask.dim() == 2 else mask).bool()
        scores = query * query.size(-1) ** -0.5 @ key.mT
        attended = scores.masked_fill(hidden, -torch.inf).softmax(-1) @ value
    return functional.linear(attended.transpose(1, 2).flatten(2), out_weight, out_bias)


def _encoder_layer(
    x: Tensor,
    width: int,
    heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    out_weight: Tensor,
    out_bias: Tensor,
    use_gelu: bool,
    norm_first: bool,
    eps: float,
    weight_1: Tensor,
    bias_1: Tensor,
    weight_2: Tensor,
    bias_2: Tensor,
    up_weight: Tensor,
    up_bias: Tensor,
    down_weight: Tensor,
    down_bias: Tensor,
    mask: Tensor | None = None,
    mask_type: int | None = None,
) -> Any:
    """What `nn.TransformerEncoderLayer` calls for inference."""
    if not x.is_cpu or x.dtype is not torch.float32 or x.is_nested or not x.is_contiguous():
        return NotImplemented

    def attention(x: Tensor) -> Tensor:
        return _attend(x, heads, (qkv_weight, qkv_bias, out_weight, out_bias), mask, mask_type)

    def feed_forward(x: Tensor) -> Tensor:
        hidden = functional.linear(x, up_weight, up_bias)
        hidden = functional.gelu(hidden) if use_gelu else hidden.relu()
        return functional.linear(hidden, down_weight, down_bias)

    for block, weight, bias in ((attention, weight_1, bias_1), (feed_forward, weight_2, bias_2)):
        if norm_first:
            x = x + block(functional.layer_norm(x, [width], weight, bias, eps))
        else:
            x = functional.layer_norm(x + block(x), [width], weight, bias, eps)
    return x


def _batch_norm_for_inference(
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    momentum: float,
    eps: float,
) -> Any:
    is_packed = x.is_contiguous() or x.is_contiguous(memory_format=torch.channels_last)
    if not x.is_cpu or not x.dtype is mean.dtype is torch.float32 or not is_packed:
        return NotImplemented
    channels = [-1, *[1] * (x.dim() - 2)]
    scale = torch.rsqrt(variance.view(channels) + eps)
    scale = scale if weight is None else scale * weight.view(channels)
    shift = -mean.view(channels) * scale
    shift = shift if bias is None else shift + bias.view(channels)
    return x * scale + shift, x.new_empty(0), x.new_empty(0)


LAYERS: dict[Any, Callable[..., Any]] = {
    aten._transformer_encoder_layer_fwd.default: _encoder_layer,
    aten._native_batch_norm_legit_no_training.default: _batch_norm_for_inference,
}
