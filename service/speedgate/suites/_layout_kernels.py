"""Native conversions between dense and compressed sparse tensors, against torch's.

A case is named by its input and its layout. Every variant allocates its result, and the stock
compositions skip every check.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

import speedgate_kernels
from speedgate import FullOnly, Variants, benchmark
from speedgate.suites._graphs import load_graph
from speedgate.suites._traffic import traffic


@dataclass(frozen=True)
class _Matrix:
    """`density` of the cells are filled. A cell is a block, if any, by the dense dimensions."""

    shape: tuple[int, ...]
    density: float
    block: tuple[int, int] | None = None
    dense_dim: int = 0


_MATRICES = {
    # Cora's bags of words.
    "features": _Matrix((2_708, 1_433), 0.013),
    "half_full": _Matrix((2_048, 2_048), 0.5),
    "hybrid": _Matrix((512, 512, 16), 0.05, dense_dim=1),
    "blocks4": _Matrix((2_048, 2_048), 0.05, (4, 4)),
    "blocks32": _Matrix((2_048, 2_048), 0.1, (32, 32)),
    "full_blocks": _Matrix((2_048, 2_048), 0.9, (4, 4)),
    "batched": _Matrix((16, 512, 512), 0.05, (8, 8)),
}
_LAYOUTS = {
    "csr": torch.sparse_csr,
    "csc": torch.sparse_csc,
    "bsr": torch.sparse_bsr,
    "bsc": torch.sparse_bsc,
}


@benchmark(
    case=[
        FullOnly("adjacency-csr"),
        FullOnly("features-csr"),
        FullOnly("features-csc"),
        FullOnly("half_full-csr"),
        FullOnly("half_full-csc"),
        FullOnly("hybrid-csr"),
        "blocks4-bsr",
        FullOnly("blocks32-bsc"),
        FullOnly("full_blocks-bsr"),
        FullOnly("batched-bsr"),
    ]
)
def to_sparse(case: str) -> Variants:
    """From dense to the layout."""
    dense, matrix, layout = _load(case)
    method, arguments = f"to_sparse_{layout}", _arguments(matrix)
    baselines: dict[str, Callable[[], Tensor] | FullOnly] = {
        method: partial(getattr(dense, method), *arguments),
        "nonzero + index": partial(_by_nonzero, dense, matrix, layout),
    }
    if dense.dim() == 2:
        baselines["through COO"] = FullOnly(
            lambda: getattr(dense.to_sparse(), method)(*arguments[:-1])
        )
    return Variants(
        candidate=partial(getattr(speedgate_kernels, method), dense, *arguments),
        baselines=baselines,
        counters=traffic(dense),
    )


@benchmark(
    case=[
        FullOnly("adjacency-csr"),
        FullOnly("features-csr"),
        FullOnly("half_full-csc"),
        FullOnly("hybrid-csr"),
        FullOnly("blocks4-bsr"),
        FullOnly("batched-bsr"),
    ]
)
def to_dense(case: str) -> Variants:
    """From the layout to dense."""
    dense, matrix, layout = _load(case)
    sparse = getattr(dense, f"to_sparse_{layout}")(*_arguments(matrix))
    baselines = {
        "to_dense": sparse.to_dense,
        "zeros + index_put_": partial(_by_index_put, sparse, matrix, layout),
    }
    if dense.dim() == 2:
        baselines["through COO"] = lambda: sparse.to_sparse_coo().to_dense()
    return Variants(
        candidate=partial(speedgate_kernels.to_dense, sparse),
        baselines=baselines,
        counters=traffic(sparse),
    )


def _load(case: str) -> tuple[Tensor, _Matrix, str]:
    name, _, layout = case.rpartition("-")
    if name not in ("adjacency", *_MATRICES) or layout not in _LAYOUTS:
        raise ValueError(
            f"case={case} must join one of adjacency, {', '.join(_MATRICES)} to one of "
            f"{', '.join(_LAYOUTS)}, as in features-csr"
        )
    if name == "adjacency":
        dense = torch.zeros(2_708, 2_708)
        dense[tuple(load_graph("small").edge_index)] = 1
        matrix = _Matrix(dense.shape, 0)
    else:
        matrix = _MATRICES[name]
        dense = _generate(matrix)
    block = (matrix.block or (1, 1)) if layout.startswith("b") else None
    return dense, replace(matrix, block=block), layout


def _generate(matrix: _Matrix) -> Tensor:
    generator = torch.Generator().manual_seed(0)
    dense = torch.zeros(matrix.shape)
    for cells in _cells(dense, matrix, "bsr"):
        rows, columns, *cell = cells.shape
        # Every batch needs the same count.
        count = round(matrix.density * rows * columns)
        chosen = torch.randperm(rows * columns, generator=generator)[:count]
        values = torch.rand(count, *cell, generator=generator) + 0.5
        cells[chosen // columns, chosen % columns] = values
    return dense


def _arguments(matrix: _Matrix) -> tuple[object, ...]:
    return (matrix.block, matrix.dense_dim) if matrix.block else (matrix.dense_dim,)


def _cells(dense: Tensor, matrix: _Matrix, layout: str) -> Tensor:
    """A view by batch, compressed index and plain index, and then by cell."""
    cells = dense if dense.dim() > 2 + matrix.dense_dim else dense.unsqueeze(0)
    if matrix.block:
        height, width = matrix.block
        cells = cells.unflatten(2, (-1, width)).unflatten(1, (-1, height)).transpose(2, 3)
    return cells.transpose(1, 2) if layout.endswith("c") else cells


def _by_nonzero(dense: Tensor, matrix: _Matrix, layout: str) -> Tensor:
    cells = stored = _cells(dense, matrix, layout)
    if cells.dim() > 3:
        # Of `any`, `count_nonzero` and the like, this is the one that torch has vectorised.
        stored = cells.abs().amax(dim=tuple(range(3, cells.dim())))
    batches, lines = cells.shape[:2]
    batch = dense.shape[: -2 - matrix.dense_dim]
    if batch:
        which, line, plain = stored.nonzero(as_tuple=True)
        values = cells[which, line, plain]
        counts = (which * lines + line).bincount(minlength=batches * lines).view(batches, lines)
        compressed = torch.nn.functional.pad(counts.cumsum(1), (1, 0))
        plain, values = plain.view(batches, -1), values.unflatten(0, (batches, -1))
    else:
        line, plain = stored[0].nonzero(as_tuple=True)
        values = cells[0][line, plain]
        compressed = torch._convert_indices_from_coo_to_csr(line, lines)
    return torch.sparse_compressed_tensor(
        compressed,
        plain.contiguous(),
        values,
        dense.shape,
        layout=_LAYOUTS[layout],
        check_invariants=False,
    )


def _by_index_put(sparse: Tensor, matrix: _Matrix, layout: str) -> Tensor:
    """Right only where no two entries share a place, which spares it the sum."""
    if layout.endswith("c"):
        compressed, plain = sparse.ccol_indices(), sparse.row_indices()
    else:
        compressed, plain = sparse.crow_indices(), sparse.col_indices()
    dense = torch.zeros(sparse.shape)
    cells = _cells(dense, matrix, layout)
    if compressed.dim() == 1:
        line, plain = torch._convert_indices_from_csr_to_coo(compressed, plain)
        cells[0][line, plain] = sparse.values()
    else:
        line = torch.repeat_interleave(compressed.diff().flatten()).view_as(plain) % cells.shape[1]
        cells[torch.arange(len(cells)).unsqueeze(1), line, plain] = sparse.values()
    return dense
