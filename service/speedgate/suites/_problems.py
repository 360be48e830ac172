"""One graph operator on given inputs, as a case with or without its backward pass."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from speedgate import Variants
from speedgate.suites._graphs import Graph, load_graph
from speedgate.suites._operands import assert_agree, require_memory, rows

Call = Callable[..., Tensor]


def graph_for(name: str, width: int) -> Graph:
    """The graph, if rows of this width fit in memory for all its edges and nodes."""
    if width < 1:
        raise ValueError(f"width is {width}, but must be at least 1")
    graph = load_graph(name)
    require_memory(max(graph.edges, graph.sources, graph.targets) * width)
    return graph


@dataclass(frozen=True, kw_only=True)
class Problem:
    graph: Graph
    inputs: tuple[Tensor, ...]
    """The arguments of every call: those that have a gradient."""
    ours: Call
    stock: Mapping[str, Call]
    shape: tuple[int, ...]
    """Of the output."""
    read: int
    """Bytes. A row that is looked up by an edge counts once for each edge."""
    backward_passes: int = 1
    """How many times the backward pass moves as much as the forward."""

    def forward(self) -> Variants:
        return self._variants(lambda call: call(*self.inputs), passes=1)

    def with_backward(self) -> Variants:
        inputs = [each.requires_grad_() for each in self.inputs]
        upstream = rows(self.shape[0], math.prod(self.shape[1:]), seed=1).view(self.shape)

        def step(call: Call) -> tuple[Tensor, ...]:
            out = call(*inputs)
            return out.detach(), *torch.autograd.grad(out, inputs, upstream)

        return self._variants(step, passes=1 + self.backward_passes)

    def _variants(self, run: Callable[[Call], object], passes: int) -> Variants:
        terms = max(self.graph.largest_degree, *self.inputs[0].shape[1:], 1)
        moved = passes * (self.read + 4 * math.prod(self.shape))
        return Variants(
            candidate=partial(run, self.ours),
            baselines={name: partial(run, call) for name, call in self.stock.items()},
            check=partial(assert_agree, terms=terms),
            counters=lambda _: {"bytes": moved},
        )
