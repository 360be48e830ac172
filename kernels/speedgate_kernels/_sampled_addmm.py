"""`sampled_addmm`: a matrix product, computed only where a CSR matrix has entries."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from speedgate_kernels import _bridge, _csr, _native, _propagation, _spmm, _stock
from speedgate_kernels._edges import Edges, Problem, check_entries


def sampled_addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: complex = 1, alpha: complex = 1
) -> Tensor:
    """As `torch.sparse.sampled_addmm`: `beta * input + alpha * (mat1 @ mat2)` at `input`'s entries.

    `input` and the result are CSR. Neither pass ever holds a dense matrix of their shape. `mat2`
    is read fastest if it is the transpose of a contiguous matrix.

    Raises IndexError or ValueError for a matrix whose indices are not valid.
    """
    size = input.shape
    if input.layout is torch.sparse_csr and len(size) == 2 and not is_compiling():
        offsets, columns = input.crow_indices(), input.col_indices()
        made = _native.sampled_addmm_shortcut(
            input.values(), mat1, mat2, offsets, columns, size[0], size[1], beta, alpha
        )
        if made is not None:
            values, columns_copy = made
            return _csr.assemble(values, offsets.clone(), columns_copy, size)
    values, offsets, columns = _csr.parts("input", input)
    if not mat1.dtype == mat2.dtype == input.dtype:
        raise TypeError(
            f"input, mat1 and mat2 must hold one dtype, not {input.dtype}, {mat1.dtype} and "
            f"{mat2.dtype}"
        )
    beta, alpha = _as_number("beta", beta), _as_number("alpha", alpha)
    left, right = mat1.shape, mat2.shape
    batch = left[:-2]
    if (
        len(left) < 2
        or right != (*batch, left[-1], size[-1])
        or left[-2] != size[-2]
        or size[:-2] not in ((), batch)
    ):
        raise ValueError(
            f"mat1 has shape {tuple(left)} and mat2 {tuple(right)}, but their product must have "
            f"the shape of input, {tuple(size)}"
        )
    if not batch:
        out = _sample(values, mat1, mat2, offsets, columns, beta, alpha)
        return _csr.assemble(out, offsets.clone(), columns.clone(), size)

    members = _csr.batches(batch, (values, 1), (mat1, 2), (mat2, 2), (offsets, 1), (columns, 1))
    outs = [_sample(*member, beta, alpha) for member in members]
    offsets, columns = (
        each.expand(*batch, each.shape[-1]).clone(memory_format=torch.contiguous_format)
        for each in (offsets, columns)
    )
    out = torch.stack(outs).view(columns.shape) if outs else values.new_empty(columns.shape)
    return _csr.assemble(out, offsets, columns, (*batch, *size[-2:]))


def _as_number(name: str, value: object) -> complex:
    """numpy's scalars and tensors of one constant count, as they do for torch."""
    if getattr(value, "shape", None) == () and not getattr(value, "requires_grad", False):
        value = value.item()  # type: ignore[attr-defined]
    if not isinstance(value, (int, float, complex)):
        raise TypeError(f"{name} must be a constant number, not {value!r}")
    return value


def _allocate(
    values: Tensor, mat1: Tensor, mat2: Tensor, offsets: Tensor, columns: Tensor, *_: complex
) -> Tensor:
    _csr.check_parts(values, offsets, columns, mat1)
    if mat2.dtype != mat1.dtype:
        raise TypeError(f"mat1 holds {mat1.dtype}, but mat2 holds {mat2.dtype}")
    if mat2.device != mat1.device:
        raise ValueError(f"mat1 is on {mat1.device}, but mat2 is on {mat2.device}")
    if mat2.dim() != 2 or mat1.shape != (offsets.shape[0] - 1, mat2.shape[0]):
        raise ValueError("mat1 needs a row for each row of input, and a column for each of mat2")
    return values.new_empty(values.shape[0])


def _in_stock_operators(
    values: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    offsets: Tensor,
    columns: Tensor,
    beta: complex,
    alpha: complex,
) -> Tensor:
    _allocate(values, mat1, mat2, offsets, columns)
    rows = _stock.expand(Edges(columns, offsets, True), columns.shape[0], mat1.shape[0])
    left, right = _stock.widen(mat1), _stock.widen(mat2).T
    out = alpha * (left.index_select(0, rows) * right.index_select(0, columns)).sum(1)
    return (out + beta * _stock.widen(values) if beta != 0 else out).to(values.dtype)


def _on_cpu(
    values: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    offsets: Tensor,
    columns: Tensor,
    beta: complex,
    alpha: complex,
) -> Tensor:
    out = _allocate(values, mat1, mat2, offsets, columns)
    right = mat2.T

    def check() -> None:
        edges = Edges(columns, offsets, True)
        check_entries(Problem(right, values, edges, len(mat1), "sum", _csr.WORDING))

    if not values.is_complex() and (isinstance(beta, complex) or isinstance(alpha, complex)):
        raise TypeError(f"beta and alpha must be real, since the matrices hold {values.dtype}")
    (rows, depth), width = mat1.shape, mat2.shape[1]
    too_large = max(rows, width, columns.numel()) > _bridge.MAX_ROWS
    if values.dtype not in _bridge.FLOATS or not depth or too_large:
        check()
        return _in_stock_operators(values, mat1, mat2, offsets, columns, beta, alpha)
    wide = _stock.widen(out)
    try:
        _native.sampled_addmm(
            _stock.widen(values).contiguous(),
            _propagation.by_rows(mat1),
            _propagation.by_rows(right),
            offsets.contiguous(),
            columns.contiguous(),
            beta.real,
            alpha.real,
            wide,
            None,
            torch.get_num_threads(),
        )
    except IndexError:
        check()
        raise
    return out if wide is out else out.copy_(wide)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _, mat1, mat2, offsets, columns, ctx.beta, ctx.alpha = inputs
    ctx.set_materialize_grads(False)
    ctx.width = mat2.shape[1]
    ctx.save_for_backward(
        mat1 if mat2.requires_grad else None, mat2 if mat1.requires_grad else None, offsets, columns
    )


def _backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
    if grad is None:
        return (None,) * 7
    mat1, mat2, offsets, columns = ctx.saved_tensors
    scaled = grad if ctx.alpha == 1 else grad * ctx.alpha.conjugate()
    grad_values = grad * ctx.beta.conjugate() if ctx.needs_input_grad[0] else None
    grad_mat1 = grad_mat2 = None
    if mat2 is not None:
        grad_mat1 = _spmm.multiply(mat2.mH, scaled, offsets, columns, "sum")
    if mat1 is not None:
        edges = Edges(columns, offsets, True)
        grad_mat2 = _propagation.transposed_product(mat1.conj(), scaled.conj(), edges, ctx.width).T
    return grad_values, grad_mat1, grad_mat2, None, None, None, None


_sample: Callable[..., Tensor] = _bridge.define(
    "sampled_addmm(Tensor values, Tensor mat1, Tensor mat2, Tensor crow_indices, "
    "Tensor col_indices, Scalar beta, Scalar alpha) -> Tensor",
    cpu=_on_cpu,
    stock=_in_stock_operators,
    fake=_allocate,
    save=_save,
    backward=_backward,
)
