"""`spmm`: a CSR matrix times a dense one, with any reduction in place of the sum."""

import torch
from torch import Tensor
from torch.compiler import is_compiling

from speedgate_kernels import _csr, _layouts, _propagation, _reduction
from speedgate_kernels._edges import Edges, Problem
from speedgate_kernels._native import propagate_shortcut
from speedgate_kernels._reduction import REDUCERS


def spmm(csr: Tensor, x: Tensor, reduce: str = "sum") -> Tensor:
    """Row i of the result reduces `csr[i, j] * x[j]` over the entries that row i of `csr` stores.

    With "sum" that is `csr @ x`. A row without entries gives 0 (1 for "prod"). A batch of matrices
    broadcasts as in `matmul`. COO and CSC matrices are converted first.

    Raises IndexError or ValueError for a matrix whose indices are not valid; for COO, RuntimeError.
    """
    reduce = _reduction.canonical(reduce)
    if csr.layout is torch.sparse_csr and not is_compiling():
        if (out := _shortcut(csr, x, reduce)) is not None:
            return out
    elif csr.layout in (torch.sparse_coo, torch.sparse_csc):
        _layouts.check_sparse(csr)
        csr = csr.to_sparse_csr()
    values, offsets, columns = _csr.parts("csr", csr)
    rank = x.dim()
    if not rank or x.shape[-min(rank, 2)] != csr.shape[-1]:
        raise ValueError(
            f"csr has shape {tuple(csr.shape)}, and cannot multiply x of shape {tuple(x.shape)}"
        )
    if x.dtype != values.dtype or reduce == "mean":
        x, promoted = _propagation.in_one_dtype(x, values, reduce)
        values = values if promoted is None else promoted
    if csr.dim() == 2 and rank <= 2:
        return multiply(x, values, offsets, columns, reduce)

    batch = torch.broadcast_shapes(csr.shape[:-2], x.shape[:-2])
    shape = (*batch, csr.shape[-2], *x.shape[-1:][: rank - 1])
    members = _csr.batches(batch, (x, min(rank, 2)), (values, 1), (offsets, 1), (columns, 1))
    products = [multiply(*member, reduce) for member in members]
    return torch.stack(products).view(shape) if products else x.new_empty(shape)


def _shortcut(csr: Tensor, x: Tensor, reduce: str) -> Tensor | None:
    shape, size = csr.shape, x.shape
    if len(shape) != 2 or not 0 < len(size) <= 2 or shape[1] != size[0]:
        return None
    if (x.requires_grad or csr.requires_grad) and torch.is_grad_enabled():
        return None
    values, columns, offsets = csr.values(), csr.col_indices(), csr.crow_indices()
    return propagate_shortcut(x, values, columns, offsets, True, None, shape[0], *REDUCERS[reduce])


@_propagation.operator(
    "spmm(Tensor x, Tensor values, Tensor crow_indices, Tensor col_indices, str reduce) -> Tensor"
)
def multiply(x: Tensor, values: Tensor, offsets: Tensor, columns: Tensor, reduce: str) -> Problem:
    _csr.check_parts(values, offsets, columns, x)
    edges, rows = Edges(columns, offsets, True), offsets.shape[0] - 1
    return Problem(x, values, edges, rows, _reduction.canonical(reduce), _csr.WORDING)
