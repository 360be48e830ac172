"""`segment_reduce`: reduce runs of consecutive rows."""

import math

import torch
from torch import Tensor
from torch.compiler import is_compiling

from speedgate_kernels import _bridge, _native, _propagation, _reduction
from speedgate_kernels._edges import Edges, Problem, Wording, check_list
from speedgate_kernels._native import propagate_shortcut
from speedgate_kernels._reduction import REDUCERS

_WORDING = Wording(targets="offsets")
_EMPTY = {"mean": math.nan, "max": -math.inf, "min": math.inf}


def segment_reduce(
    data: Tensor, reduce: str, *, lengths: Tensor | None = None, offsets: Tensor | None = None
) -> Tensor:
    """As `torch.segment_reduce`: reduce each segment of `data`, along dimension 0, to one row.

    Give either the segments' `lengths`, which add up to `len(data)`, or their `offsets`: segment i
    is `data[offsets[i]:offsets[i + 1]]`. An empty segment gives 0 for "sum", NaN for "mean", -inf
    for "max", inf for "min" and 1 for "prod".

    Raises ValueError for lengths or offsets that do not fit `data`.
    """
    reduce = _reduction.canonical(reduce)
    if lengths is not None and offsets is None:
        check_list("lengths", lengths, data)
        offsets = _offsets_of(lengths, _rows(data))
    elif offsets is None or lengths is not None:
        raise ValueError("give either lengths or offsets")
    if not is_compiling():
        kind, usual = REDUCERS[reduce]
        empty = _EMPTY.get(reduce, usual)
        out = propagate_shortcut(data, None, None, offsets, True, None, None, kind, empty)
        if out is not None:
            return out
    check_list("offsets", offsets, data)
    return _reduce_segments(_propagation.in_one_dtype(data, None, reduce)[0], offsets, reduce)


def _rows(data: Tensor) -> int:
    if not data.dim():
        raise ValueError("data has no dimension to reduce along")
    return data.shape[0]


@_propagation.operator("segment_reduce(Tensor data, Tensor offsets, str reduce) -> Tensor")
def _reduce_segments(data: Tensor, offsets: Tensor, reduce: str) -> Problem:
    check_list("offsets", offsets, data)
    _rows(data)
    if not offsets.shape[0]:
        raise ValueError("offsets is empty, but needs one entry more than there are segments")
    reduce = _reduction.canonical(reduce)
    empty = _EMPTY.get(reduce)
    if reduce in ("max", "min") and not data.is_floating_point():
        empty = _extreme_integer(data.dtype, lowest=reduce == "max")
    edges = Edges(None, offsets, True)
    return Problem(data, None, edges, offsets.shape[0] - 1, reduce, _WORDING, empty)


def _extreme_integer(dtype: torch.dtype, lowest: bool) -> int:
    if dtype == torch.bool:
        return not lowest
    return torch.iinfo(dtype).min if lowest else torch.iinfo(dtype).max


def _allocate_offsets(lengths: Tensor, total: int) -> Tensor:
    check_list("lengths", lengths, lengths)
    return lengths.new_empty(lengths.shape[0] + 1, dtype=torch.int64)


def _offsets_on_cpu(lengths: Tensor, total: int) -> Tensor:
    offsets = _allocate_offsets(lengths, total)
    if _native.lengths_to_offsets(lengths.contiguous(), total, offsets):
        return offsets
    values = lengths.tolist()
    if values and (least := min(values)) < 0:
        raise ValueError(f"lengths[{values.index(least)}] is {least}, but cannot be negative")
    raise ValueError(f"lengths add up to {sum(values)}, but data has {total} rows")


def _stock_offsets(lengths: Tensor, total: int) -> Tensor:
    offsets = torch.nn.functional.pad(lengths.cumsum(0), (1, 0))
    # Asynchronous, so that an accelerator need not stop for it.
    torch._assert_async(
        (offsets[-1] == total) & (lengths >= 0).all(),
        "lengths cannot be negative, and must add up to the rows of data",
    )
    return offsets


_offsets_of = _bridge.define(
    "lengths_to_offsets(Tensor lengths, SymInt total) -> Tensor",
    cpu=_offsets_on_cpu,
    stock=_stock_offsets,
    fake=_allocate_offsets,
)
