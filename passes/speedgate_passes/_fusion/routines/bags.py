"""The gradient of an embedding bag's table, without the sort that torch starts with."""

from typing import Any

import torch
from torch import Tensor

from . import native

aten = torch.ops.aten

_SUM, _MEAN = 0, 1


def _suits(
    grad: Tensor,
    indices: Tensor,
    offsets: Tensor,
    offset2bag: Tensor,
    bag_size: Tensor,
    maximum_indices: Tensor,
    num_weights: int,
    scale_grad_by_freq: bool,
    mode: int,
    sparse: bool,
    per_sample_weights: Tensor | None,
    padding_idx: int = -1,
) -> bool:
    is_plain = not scale_grad_by_freq and not sparse and per_sample_weights is None
    are_lists = all(t.dtype is torch.int64 and t.stride() == (1,) for t in (indices, offsets))
    return is_plain and are_lists and mode in (_SUM, _MEAN) and padding_idx < 0


def _scatter(library: Any, grad: Tensor, indices: Tensor, offsets: Tensor, *rest: Any) -> Tensor:
    _offset2bag, _bag_size, _maximum_indices, rows, _scale_grad_by_freq, mode, *_ = rest
    bags, width = grad.shape
    table = grad.new_empty(rows, width)
    sizes = rows, width, bags, offsets.numel(), indices.numel()
    native.call(library.scatter_bags, (table, grad, indices, offsets), *sizes, mode == _MEAN)
    return table


ROUTINES = {aten._embedding_bag_backward.default: native.Routine(("bags.cpp",), _suits, _scatter)}
