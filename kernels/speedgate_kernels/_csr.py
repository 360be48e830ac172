"""Takes torch's CSR tensors apart for the operators, and puts results together."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from speedgate_kernels._edges import Wording, check_list, check_weights

WORDING = Wording("col_indices", "the number of columns", "crow_indices")

Parts = tuple[Tensor, Tensor, Tensor]
"""Values, offsets and columns."""


def parts(name: str, matrix: Tensor) -> Parts:
    """The parts are detached, as torch.compile cannot take a view of a sparse tensor as input."""
    if matrix.layout != torch.sparse_csr:
        raise TypeError(f"{name} must be a CSR tensor, not {matrix.layout}: use to_sparse_csr()")
    if matrix.dense_dim():
        raise ValueError(f"{name} has dense dimensions, but must have one value for each entry")
    values, offsets = _values(matrix), matrix.crow_indices().detach()
    if offsets.shape[-1:] != (matrix.shape[-2] + 1,):
        raise ValueError(
            f"crow_indices has shape {tuple(offsets.shape)}, but needs one entry more than "
            f"{name} has rows, which is {matrix.shape[-2]}"
        )
    return values, offsets, matrix.col_indices().detach()


def check_parts(values: Tensor, offsets: Tensor, columns: Tensor, dense: Tensor) -> None:
    check_list("crow_indices", offsets, dense)
    check_list("col_indices", columns, dense)
    check_weights("values", values, (columns.shape[0],), dense)
    if not offsets.shape[0]:
        raise ValueError("crow_indices is empty, but needs one entry more than there are rows")


def batches(shape: torch.Size, *tensors: tuple[Tensor, int]) -> Iterator[tuple[Tensor, ...]]:
    """Go through a batch of that shape. Each tensor comes with the rank of one of its members."""
    members = []
    for tensor, rank in tensors:
        own = tensor.shape[-rank:]
        members.append(tensor.expand(*shape, *own).reshape(shape.numel(), *own).unbind())
    return zip(*members, strict=True)


def assemble(values: Tensor, offsets: Tensor, columns: Tensor, shape: tuple[int, ...]) -> Tensor:
    """A CSR tensor, whose gradient reaches `values` without going dense as torch's own would."""
    if values.requires_grad:
        matrix: Tensor = _Assemble.apply(values, offsets, columns, shape)  # type: ignore[no-untyped-call]
        return matrix
    return torch.sparse_csr_tensor(
        offsets, columns, values, shape, device=values.device, check_invariants=False
    )


def _values(matrix: Tensor) -> Tensor:
    """`matrix.values()`, whose own gradient cannot be differentiated, and silently gives zero."""
    if matrix.requires_grad and torch.is_grad_enabled():
        values: Tensor = _Values.apply(matrix)  # type: ignore[no-untyped-call]
        return values
    return matrix.values().detach()


class _Values(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: Tensor) -> Tensor:
        ctx.save_for_backward(matrix.crow_indices(), matrix.col_indices())
        ctx.shape = matrix.shape
        # No gradient must stay none: gradcheck cannot read a sparse matrix of zeros.
        ctx.set_materialize_grads(False)
        return _values(matrix)

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> Tensor | None:
        if grad is None:
            return None
        offsets, columns = ctx.saved_tensors
        return assemble(grad.resolve_conj().contiguous(), offsets, columns, ctx.shape)


class _Assemble(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, values: Tensor, offsets: Tensor, columns: Tensor, shape: Any) -> Tensor:
        ctx.save_for_backward(offsets, columns)
        ctx.set_materialize_grads(False)
        return assemble(values.detach(), offsets, columns, shape)

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, None, None, None]:
        return None if grad is None else _sample(grad, *ctx.saved_tensors), None, None, None


def _sample(matrix: Tensor, offsets: Tensor, columns: Tensor) -> Tensor:
    """The values that a matrix of any layout has at the given entries."""
    if matrix.layout == torch.sparse_csr and all(
        ours.shape == theirs.shape and (ours.is_set_to(theirs) or ours.equal(theirs))
        for ours, theirs in ((offsets, matrix.crow_indices()), (columns, matrix.col_indices()))
    ):
        return _values(matrix)
    # Number the rows through the whole batch.
    lengths = offsets.diff().flatten()
    rows = torch.repeat_interleave(lengths, output_size=columns.numel()).long()
    flat_columns, width = columns.flatten().long(), matrix.shape[-1]
    if matrix.layout == torch.strided:
        place = torch.unravel_index(rows, matrix.shape[:-1])
        return matrix[(*place, flat_columns)].view(columns.shape)
    listed = matrix.to_sparse_coo().coalesce()
    cells = listed.indices()[0]
    for size, index in zip(matrix.shape[1:], listed.indices()[1:], strict=True):
        cells = cells * size + index
    wanted = rows * width + flat_columns
    found = torch.searchsorted(cells, wanted)
    pad = torch.nn.functional.pad
    is_there = pad(cells, (0, 1), value=-1)[found] == wanted
    return torch.where(is_there, pad(listed.values(), (0, 1))[found], 0).view(columns.shape)
