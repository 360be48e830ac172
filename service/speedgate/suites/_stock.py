"""The graph operators as torch's own compose them, each in its fastest form."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from speedgate import Skip
from speedgate.suites._graphs import offsets_of

LINEAR = ("sum", "mean")
"""The reductions that `embedding_bag` is good at. Its max is slower than the other baselines."""


def torch_name(reduce: str) -> str:
    return {"max": "amax", "min": "amin"}.get(reduce, reduce)


def require_sparse_mm(reduce: str) -> None:
    if torch_name(reduce) not in (*LINEAR, "amax", "amin"):
        raise Skip(f"torch.sparse.mm, a baseline, has no reduce={reduce}")


def along_rows(values: Tensor, like: Tensor) -> Tensor:
    """Expanded, not repeated: that takes torch's own sorted and threaded paths."""
    shape = (len(values), *like.shape[1:])
    return values if like.dim() == 1 else values.unsqueeze(1).expand(shape)


def scatter_name(reduce: str) -> str:
    return "scatter_add_" if reduce == "sum" else "scatter_reduce_"


def scatter(src: Tensor, index: Tensor, size: int, reduce: str) -> Tensor:
    out = src.new_full((size, *src.shape[1:]), 1 if reduce == "prod" else 0)
    index = along_rows(index, src)
    if reduce == "sum":
        return out.scatter_add_(0, index, src)
    return out.scatter_reduce_(0, index, src, torch_name(reduce), include_self=False)


def index_add(src: Tensor, index: Tensor, size: int, reduce: str) -> Tensor:
    out = src.new_zeros(size, *src.shape[1:]).index_add_(0, index, src)
    if reduce == "mean":
        out /= along_rows(index.bincount(minlength=size).clamp_(min=1), out)
    return out


@dataclass(frozen=True)
class Bags:
    """Bag i holds the rows `members[offsets[i]:offsets[i + 1]]`: a CSR matrix, in effect."""

    offsets: Tensor
    members: Tensor
    weights: Tensor | None = None

    @classmethod
    def sort(
        cls, index: Tensor, size: int, members: Tensor | None = None, weights: Tensor | None = None
    ) -> "Bags":
        """Put `members[i]`, or else i, into bag `index[i]`."""
        # torch's radix sort has half as many passes to make over int32.
        order = index.int().argsort()
        return cls(
            offsets_of(index, size),
            order if members is None else members.index_select(0, order),
            None if weights is None else weights.index_select(0, order),
        )

    def embedding_bag(self, x: Tensor, reduce: str = "sum") -> Tensor:
        out = embedding_bag(
            self.members,
            x.view(len(x), -1),
            self.offsets,
            mode=reduce if self.weights is None else "sum",
            per_sample_weights=self.weights,
            include_last_offset=True,
        )
        if reduce == "mean" and self.weights is not None:
            out /= self.offsets.diff().clamp_(min=1).unsqueeze(1)
        return out if x.dim() == 2 else out.squeeze(1)

    def csr(self, columns: int) -> Tensor:
        values = torch.ones(len(self.members)) if self.weights is None else self.weights
        shape = (len(self.offsets) - 1, columns)
        return torch.sparse_csr_tensor(
            self.offsets, self.members, values, shape, check_invariants=False
        )


def sum_both_ways(x: Tensor, bags: Bags, reversed_bags: Callable[[], Bags]) -> Tensor:
    """Sum with `embedding_bag`, and again on the reversed edges: faster than its own backward."""
    out: Tensor = _BothWays.apply(x, bags, reversed_bags)  # type: ignore[no-untyped-call]
    return out


class _BothWays(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, bags: Bags, reversed_bags: Callable[[], Bags]) -> Tensor:
        ctx.reversed_bags = reversed_bags
        return bags.embedding_bag(x.detach())

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return ctx.reversed_bags().embedding_bag(grad), None, None
