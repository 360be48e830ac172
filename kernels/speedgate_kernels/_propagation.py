"""Turns a function that poses a `Problem` into a registered, differentiable operator."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from speedgate_kernels import _bridge, _native, _stock
from speedgate_kernels._edges import Edges, Problem, check_entries
from speedgate_kernels._reduction import KINDS, LINEAR, REDUCERS


def operator(schema: str) -> Callable[[Callable[..., Problem]], Callable[..., Tensor]]:
    """The first argument is the problem's `x`, and the second its weights if it has any."""

    def register(pose: Callable[..., Problem]) -> Callable[..., Tensor]:
        def cpu_and_save(ctx: Any, *arguments: Any) -> Tensor:
            problem = pose(*arguments)
            _save(ctx, problem)
            return _on_cpu(problem)

        return _bridge.define(
            schema,
            cpu=lambda *arguments: _on_cpu(pose(*arguments)),
            stock=lambda *arguments: _stock.propagate(pose(*arguments)),
            fake=lambda *arguments: _allocate(pose(*arguments)),
            save=lambda ctx, inputs, output: _save(ctx, pose(*inputs)),
            backward=_backward,
            cpu_and_save=cpu_and_save,
        )

    return register


def in_one_dtype(x: Tensor, weights: Tensor | None, reduce: str) -> tuple[Tensor, Tensor | None]:
    """Promote as multiplying the two would; and the mean of integers is a float."""
    dtype = x.dtype if weights is None else torch.promote_types(x.dtype, weights.dtype)
    if reduce == "mean" and not (dtype.is_floating_point or dtype.is_complex):
        dtype = torch.get_default_dtype()
    if weights is not None and weights.dtype != dtype:
        weights = weights.to(dtype)
    return x if x.dtype == dtype else x.to(dtype), weights


def by_rows(matrix: Tensor) -> Tensor:
    """The CPU tensor made contiguous, if it is not."""
    if matrix.is_contiguous():
        return matrix
    if (
        matrix.dim() == 2
        and matrix.dtype in _bridge.FLOATS
        and (stored := matrix.T).is_contiguous()
    ):
        out = matrix.new_empty(*matrix.shape)
        _native.transpose(stored, out, torch.get_num_threads())
        return out
    return matrix.contiguous()


def _allocate(problem: Problem) -> Tensor:
    return problem.x.new_empty(problem.rows, *problem.x.shape[1:])


def _contiguous(edges: Edges) -> tuple[Tensor | None, Tensor | None, bool, Tensor | None]:
    sources, targets, compressed, order = edges
    return (
        sources if sources is None else sources.contiguous(),
        targets if targets is None else targets.contiguous(),
        compressed,
        order if order is None else order.contiguous(),
    )


def _fits(x_rows: int, rows: int, edges: Edges) -> bool:
    size = 0 if edges.sources is None else edges.sources.numel()
    return max(x_rows, rows, size) <= _bridge.MAX_ROWS


def _on_cpu(problem: Problem) -> Tensor:
    x, weights, edges, rows, reduce, _, empty, _ = problem
    kind, usual = REDUCERS[reduce]
    empty = usual if empty is None else empty
    if (out := _native.propagate_shortcut(x, weights, *edges, rows, kind, empty)) is not None:
        return out
    shape = x.shape
    # Rows of any dtype can be copied.
    if not (x.dtype in _bridge.FLOATS or edges.targets is None) or not _fits(shape[0], rows, edges):
        check_entries(problem)
        return _stock.propagate(problem).contiguous()
    out = x.new_empty(rows, *shape[1:])
    try:
        _native.propagate(
            by_rows(x),
            weights if weights is None else _stock.widen(weights).contiguous(),
            _contiguous(edges),
            kind,
            empty,
            out,
            torch.get_num_threads(),
        )
    except IndexError:
        check_entries(problem)
        raise
    return out


def _save(ctx: Any, problem: Problem) -> None:
    x, weights, edges, _, reduce, _, _, reversal = problem
    for_weights = weights is not None and weights.requires_grad
    ctx.facts = (edges.compressed, x.shape[0], reduce, x.requires_grad, for_weights)
    ctx.set_materialize_grads(False)
    # A saved tensor stays in memory and may not be changed in place, so save only what is used.
    ctx.save_for_backward(
        x if for_weights or reduce not in LINEAR else None,
        weights,
        edges.sources,
        edges.targets,
        edges.order,
        *((reversal.sources, reversal.targets, reversal.order) if reversal else (None,) * 3),
    )


def _backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
    if grad is None:
        return (None,) * len(ctx.needs_input_grad)
    saved = ctx.saved_tensors
    compressed, x_rows, reduce, for_x, for_weights = ctx.facts
    rest = (None,) * (len(ctx.needs_input_grad) - 2)
    if reduce == "sum" and not for_weights and not torch.compiler.is_compiling():
        grad_x = _along_reversed_edges(grad, saved, compressed, x_rows)
        if grad_x is not None:
            return grad_x, None, *rest
    # Grad mode is on here only if the gradient is itself to be differentiated.
    run = _backward_stock if torch.is_grad_enabled() else _backward_operator
    grad_x, grad_weights = run(grad, *saved, *ctx.facts)
    return grad_x if for_x else None, grad_weights if for_weights else None, *rest


def _along_reversed_edges(
    grad: Tensor, saved: tuple[Tensor | None, ...], compressed: bool, x_rows: int
) -> Tensor | None:
    """The gradient of a sum is itself a sum, which the shortcut may serve."""
    _, weights, sources, targets, order, *reversal = saved
    if compressed:
        targets, sources, order = reversal
        if sources is None:
            return None
    kind, empty = REDUCERS["sum"]
    return _native.propagate_shortcut(
        grad, weights, targets, sources, compressed, order, x_rows, kind, empty
    )


def transposed_product(grad: Tensor, weights: Tensor, edges: Edges, x_rows: int) -> Tensor:
    """The gradient of `x` in a weighted sum: the conjugate transpose of the edges, times `grad`."""
    run = _backward_stock if torch.is_grad_enabled() else _backward_operator
    tensors = (grad, None, weights, edges.sources, edges.targets, edges.order, None, None, None)
    return run(*tensors, edges.compressed, x_rows, "sum", True, False)[0]


def _backward_allocate(grad: Tensor, *arguments: Any) -> tuple[Tensor, Tensor]:
    """A gradient that is not wanted is an empty tensor."""
    _, weights, *_, x_rows, _, for_x, for_weights = arguments
    return (
        grad.new_empty(x_rows if for_x else 0, *grad.shape[1:]),
        grad.new_empty(weights.shape[0] if for_weights else 0),
    )


def _backward_stock(grad: Tensor, *arguments: Any) -> tuple[Tensor, Tensor]:
    x, weights, sources, targets, order, *_, compressed, x_rows, reduce, for_x, for_weights = (
        arguments
    )
    edges = Edges(sources, targets, compressed, order)
    grad_x, grad_weights = _stock.gradients(grad, x, weights, edges, x_rows, reduce, for_weights)
    return (
        grad_x.contiguous() if for_x else grad.new_empty(0, *grad.shape[1:]),
        grad.new_empty(0) if grad_weights is None else grad_weights,
    )


def _backward_on_cpu(grad: Tensor, *arguments: Any) -> tuple[Tensor, Tensor]:
    x, weights, sources, targets, order, *back, compressed, x_rows, reduce, for_x, for_weights = (
        arguments
    )
    edges = Edges(sources, targets, compressed, order)
    if not (grad.dtype in _bridge.FLOATS and grad.numel() and _fits(x_rows, grad.shape[0], edges)):
        return _backward_stock(grad, *arguments)
    grad_x, grad_weights = _backward_allocate(grad, *arguments)
    wide = _stock.widen(grad_weights)
    _native.propagate_backward(
        by_rows(grad),
        x if x is None else by_rows(x),
        weights if weights is None else _stock.widen(weights).contiguous(),
        _contiguous(edges),
        None if back[0] is None else _contiguous(Edges(back[0], back[1], True, back[2])),
        KINDS[reduce],
        grad_x if for_x else None,
        wide if for_weights else None,
        torch.get_num_threads(),
    )
    return grad_x, grad_weights if wide is grad_weights else grad_weights.copy_(wide)


_backward_operator = _bridge.define(
    "propagate_backward(Tensor grad, Tensor? x, Tensor? weights, Tensor? sources, Tensor? targets, "
    "Tensor? order, Tensor? reversed_sources, Tensor? reversed_offsets, Tensor? reversed_order, "
    "bool compressed, SymInt x_rows, str reduce, bool for_x, bool for_weights) -> (Tensor, Tensor)",
    cpu=_backward_on_cpu,
    stock=_backward_stock,
    fake=_backward_allocate,
)
