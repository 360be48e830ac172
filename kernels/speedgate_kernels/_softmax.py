"""`softmax`: over the edges that reach each node."""

from typing import Any

import torch
from torch import Tensor

from speedgate_kernels import _bridge, _native, _stock
from speedgate_kernels._edges import Edges, as_size, check_list, check_range, check_size
from speedgate_kernels._plan import AggregationPlan


def softmax(
    src: Tensor, index: Tensor | AggregationPlan, dim: int = 0, dim_size: int | None = None
) -> Tensor:
    """The softmax over the slices of `src`, along `dim`, that have the same entry in `index`.

    For attention, `src` holds a score for each edge and head, and `index` is `edge_index[1]`. An
    `AggregationPlan` in its place stands for the plan's targets, and saves sorting them. Giving
    `dim_size`, the number of targets, saves a pass over the index. The arguments after `index`
    follow `scatter`, and not PyG's `softmax`.

    Raises IndexError for an entry outside `[0, dim_size)`.
    """
    if not src.is_floating_point():
        raise TypeError(f"src must hold floats, not {src.dtype}")
    if not -src.dim() <= dim < src.dim():
        raise IndexError(f"dim is {dim}, but src has {src.dim()} dimensions")
    if dim % src.dim():
        return softmax(src.movedim(dim, 0), index, 0, dim_size).movedim(0, dim)
    if dim_size is not None:
        dim_size = as_size(dim_size)
    offsets = None
    if isinstance(index, AggregationPlan):
        if dim_size is not None and dim_size < index._target_rows:
            check_range("edge_index[1]", index.edge_index[1], "dim_size", dim_size)
        dim_size, (offsets, index) = index._target_rows, index._sorted[1:3]
    elif dim_size is None:
        check_list("index", index, src)
        dim_size = torch.sym_max(index.max().item() + 1, 0) if index.numel() else 0
    return _softmax(_stock.widen(src), index, offsets, dim_size).to(src.dtype)


# If there are offsets, target r has the slices index[offsets[r] : offsets[r + 1]].


def _allocate(src: Tensor, index: Tensor, offsets: Tensor | None, dim_size: int) -> Tensor:
    check_list("index", index, src)
    check_size(dim_size)
    if src.shape[:1] != index.shape:
        raise ValueError(
            f"index has shape {tuple(index.shape)}, but needs one entry for each slice of src: "
            f"shape {tuple(src.shape[:1])}"
        )
    return src.new_empty(src.shape)


def _targets(index: Tensor, offsets: Tensor | None, dim_size: int) -> Tensor:
    if offsets is None:
        return index.long()
    return _stock.unsort(_stock.expand(Edges(None, offsets, True), index.shape[0], dim_size), index)


def _in_stock_operators(
    src: Tensor, index: Tensor, offsets: Tensor | None, dim_size: int
) -> Tensor:
    _allocate(src, index, offsets, dim_size)
    return _stock.softmax(src, _targets(index, offsets, dim_size), dim_size).contiguous()


def _edges(index: Tensor, offsets: Tensor | None) -> Edges:
    index = index.contiguous()
    return Edges(None, index) if offsets is None else Edges(index, offsets.contiguous(), True)


def _has_kernel(src: Tensor, dim_size: int) -> bool:
    return src.numel() > 0 and max(len(src), dim_size) <= _bridge.MAX_ROWS


def _on_cpu(src: Tensor, index: Tensor, offsets: Tensor | None, dim_size: int) -> Tensor:
    out = _allocate(src, index, offsets, dim_size)
    if not _has_kernel(src, dim_size):
        return _in_stock_operators(src, index, offsets, dim_size)
    edges, threads = _edges(index, offsets), torch.get_num_threads()
    try:
        _native.softmax(src.contiguous(), edges, dim_size, out, threads)
    except IndexError:
        check_range("index", index, "dim_size", dim_size)
        raise
    return out


def _gradient_stock(
    grad: Tensor, weights: Tensor, index: Tensor, offsets: Tensor | None, dim_size: int
) -> Tensor:
    targets = _targets(index, offsets, dim_size)
    return _stock.softmax_gradient(grad, weights, targets, dim_size).contiguous()


def _gradient_on_cpu(
    grad: Tensor, weights: Tensor, index: Tensor, offsets: Tensor | None, dim_size: int
) -> Tensor:
    if not _has_kernel(grad, dim_size):
        return _gradient_stock(grad, weights, index, offsets, dim_size)
    out = grad.new_empty(grad.shape)
    edges, threads = _edges(index, offsets), torch.get_num_threads()
    _native.softmax_backward(grad.contiguous(), weights.contiguous(), edges, dim_size, out, threads)
    return out


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _, index, offsets, ctx.dim_size = inputs
    ctx.save_for_backward(output, index, offsets)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    weights, index, offsets = ctx.saved_tensors
    # Grad mode is on here only if the gradient is itself to be differentiated.
    run = _gradient_stock if torch.is_grad_enabled() else _gradient
    return run(grad, weights, index, offsets, ctx.dim_size), None, None, None


_softmax = _bridge.define(
    "softmax(Tensor src, Tensor index, Tensor? offsets, SymInt dim_size) -> Tensor",
    cpu=_on_cpu,
    stock=_in_stock_operators,
    fake=_allocate,
    save=_save,
    backward=_backward,
)

_gradient = _bridge.define(
    "softmax_backward(Tensor grad, Tensor weights, Tensor index, Tensor? offsets, SymInt dim_size) "
    "-> Tensor",
    cpu=_gradient_on_cpu,
    stock=_gradient_stock,
    fake=lambda grad, *_: grad.new_empty(grad.shape),
)
