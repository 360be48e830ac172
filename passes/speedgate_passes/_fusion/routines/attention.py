"""Attention and its gradient, on the matrix product that `products` uses."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import native

aten = torch.ops.aten

_FEWEST_MULTIPLICATIONS = 1 << 22
_FEWEST_QUERIES = 16
"""Below either limit, the call and the copying of panels take as long as the kernel saves."""
_MOST_KEY_ELEMENTS = 1 << 16
"""One head's keys and values must stay in the cache."""


def _suits(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> bool:
    batches, key_heads, keys, width = key.shape
    # Whole heads are shared out among the threads.
    tasks, threads = batches * key_heads, torch.get_num_threads()
    return (
        native.mkl_is_slow()
        and not dropout_p
        and (tasks % threads == 0 or tasks >= 4 * threads)
        and query.numel() * keys >= _FEWEST_MULTIPLICATIONS
        and query.size(2) >= _FEWEST_QUERIES
        and keys * width <= _MOST_KEY_ELEMENTS
        and key.shape == value.shape
        and query.size(0) == batches
        and query.size(1) % key_heads == 0
        and query.stride(3) == key.stride(3) == value.stride(3) == 1
        and 0 not in query.stride()
        and (attn_mask is None or _is_plain_mask(attn_mask, keys))
    )


def _is_plain_mask(mask: Tensor, keys: int) -> bool:
    return mask.dtype is torch.float32 and mask.size(-1) == keys and mask.stride(-1) == 1


def _call(
    function: Any,
    tensors: Sequence[Tensor],
    gradients: Sequence[Tensor | None],
    dropout_p: float = 0.0,
    is_causal: bool = False,
    attn_mask: Tensor | None = None,
    scale: float | None = None,
) -> None:
    """Pack the Attention of attention.cpp."""
    query, key, value, output, log_sums = tensors
    batches, heads, queries, width = query.shape
    _, key_heads, keys, _ = key.shape
    mask = None if attn_mask is None else attn_mask.expand(batches, heads, queries, keys)
    native.call(
        function,
        (query, key, value, mask, output, log_sums[..., None], *gradients),
        *(batches, key_heads, heads // key_heads, queries, keys, width, is_causal),
        width**-0.5 if scale is None else float(scale),
    )


def _attend(
    library: Any, query: Tensor, key: Tensor, value: Tensor, *options: Any, **named: Any
) -> tuple[Tensor, Tensor]:
    results = torch.empty_like(query), _tokens_before_heads(query.shape[:3])
    _call(library.attend, (query, key, value, *results), [None] * 4, *options, **named)
    return results


def _suits_backward(grad: Tensor, *arguments: Any, **named: Any) -> bool:
    query, key, value, output, _, *options = arguments
    return output.stride(3) == 1 and _suits(query, key, value, *options, **named)


def _attend_backward(library: Any, grad: Tensor, *arguments: Any, **named: Any) -> list[Tensor]:
    tensors, options = arguments[:5], arguments[5:]
    results = [_tokens_before_heads(operand.shape) for operand in tensors[:3]]
    grad = grad if grad.stride(3) == 1 else grad.contiguous()
    _call(library.attend_backward, tensors, (grad, *results), *options, **named)
    return results


def _tokens_before_heads(shape: Sequence[int]) -> Tensor:
    """A new tensor in the layout that torch's kernel gives, and that the graph's views expect."""
    return torch.empty_permuted(shape, (0, 2, 1, 3)[: len(shape)], dtype=torch.float32)


_FILES = "maths.h", "panels.h", "attention.cpp"
ROUTINES = {
    aten._scaled_dot_product_flash_attention_for_cpu.default: native.Routine(
        _FILES, _suits, _attend
    ),
    aten._scaled_dot_product_flash_attention_for_cpu_backward.default: native.Routine(
        _FILES, _suits_backward, _attend_backward
    ),
}
