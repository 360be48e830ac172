"""What the graph operators have in common: each moves rows along edges, and reduces them."""

import operator
from typing import NamedTuple

import torch
from torch import Tensor

INDEX_TYPES = (torch.int64, torch.int32)


class Edges(NamedTuple):
    """Edge i runs from row `sources[i]` to row `targets[i]`; where either is None, row i."""

    sources: Tensor | None
    targets: Tensor | None
    compressed: bool = False
    """If so, `targets` holds offsets: row r has the edges from `targets[r]` to `targets[r + 1]`."""
    order: Tensor | None = None
    """If given, edge i has weight `order[i]`."""


class Wording(NamedTuple):
    """What an operator's caller knows things as, for errors."""

    sources: str = ""
    source_rows: str = ""
    targets: str = ""
    target_rows: str = ""


class Problem(NamedTuple):
    """Reduce the rows of `x`, times the weights, along the edges into a new tensor."""

    x: Tensor
    weights: Tensor | None
    edges: Edges
    rows: int
    reduce: str
    """A key of `_reduction.KINDS`."""
    wording: Wording
    empty: float | None = None
    """The result for a row that no edge reaches, if not 0, or 1 for a product."""
    reversal: Edges | None = None
    """The reversed edges, compressed, if they are at hand."""


def one_per_row(index: Tensor) -> Tensor | None:
    """The first column of an index that is expanded from it; or None."""
    for size, stride in zip(index.shape[1:], index.stride()[1:], strict=True):
        if size == 0 or (size != 1 and stride != 0):
            return None
    while index.dim() > 1:
        index = index.select(1, 0)
    return index


def check_index(name: str, index: Tensor, x: Tensor) -> None:
    """Refuse what cannot be an index for `x`, without reading it."""
    if not isinstance(index, Tensor) or index.dtype not in INDEX_TYPES:
        found = index.dtype if isinstance(index, Tensor) else type(index).__name__
        raise TypeError(f"{name} must be a tensor of int32 or int64, not {found}")
    if not (index.is_cpu and x.is_cpu) and index.device != x.device:
        raise ValueError(f"{name} is on {index.device}, but the values are on {x.device}")


def check_list(name: str, index: Tensor, x: Tensor) -> None:
    check_index(name, index, x)
    if index.dim() != 1:
        raise ValueError(f"{name} has shape {tuple(index.shape)}, but must have one dimension")


def check_weights(name: str, weights: Tensor, shape: tuple[int, ...], x: Tensor) -> None:
    if weights.shape != shape:
        raise ValueError(f"{name} has shape {tuple(weights.shape)}, but must have shape {shape}")
    if weights.dtype != x.dtype:
        raise TypeError(f"{name} holds {weights.dtype}, but must hold {x.dtype}")
    if weights.device != x.device:
        raise ValueError(f"{name} is on {weights.device}, but must be on {x.device}")


def as_size(dim_size: int) -> int:
    """A caller's `dim_size`, which may be one of numpy's integers or a tensor that holds one."""
    if not isinstance(dim_size, (int, torch.SymInt)):
        try:
            dim_size = operator.index(dim_size)
        except TypeError:
            raise TypeError(f"dim_size must be an integer, not {type(dim_size).__name__}") from None
    check_size(dim_size)
    return dim_size


def check_size(dim_size: int) -> None:
    if dim_size < 0:
        raise ValueError(f"dim_size is {dim_size}, but cannot be negative")


def check_entries(problem: Problem) -> None:
    """Read every index and offset, and raise an error that names the first bad one."""
    x, _, (sources, targets, compressed, _), rows, _, wording, *_ = problem
    if sources is not None:
        check_range(wording.sources, sources, wording.source_rows, len(x))
    if targets is not None and not compressed:
        check_range(wording.targets, targets, wording.target_rows, rows)
    elif targets is not None:
        size = len(x if sources is None else sources)
        _check_offsets(wording.targets, targets, size, whole=sources is not None)


def check_range(name: str, index: Tensor, bound: str, rows: int) -> None:
    outside = ((index < 0) | (index.long() >= rows)).nonzero()
    if len(outside):
        place = outside[0].tolist()
        raise IndexError(
            f"{name}{place} is {int(index[tuple(place)])}, but must be at least 0 and less than "
            f"{bound}, which is {rows}"
        ) from None


def _check_offsets(name: str, offsets: Tensor, size: int, whole: bool) -> None:
    first, last = int(offsets[0]), int(offsets[-1])
    falls = (offsets[1:] < offsets[:-1]).nonzero()
    if len(falls):
        at = int(falls[0])
        fault = f"fall from {int(offsets[at])} to {int(offsets[at + 1])} at position {at + 1}"
    elif whole and (first, last) != (0, size):
        fault = f"run from {first} to {last}, but must run from 0 to the number of values, {size}"
    elif first < 0 or last > size:
        fault = f"run from {first} to {last}, but must stay between 0 and {size}"
    else:
        return
    raise ValueError(f"{name} {fault}") from None
