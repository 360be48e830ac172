"""Random graph problems, a plain reference for them, and each operator posed as one."""

import math
from dataclasses import dataclass, replace

import torch
from hypothesis import strategies as st

import speedgate_kernels as kernels
from tests.kernels.common import FLOATS

FOLDS = {
    "sum": torch.sum,
    "mean": torch.mean,
    "max": torch.amax,
    "min": torch.amin,
    "prod": torch.prod,
}


def plain_scatter(src, index, dim_size, reduce):
    """A loop over the rows of the result, in float64."""
    out = torch.full((dim_size, *src.shape[1:]), float(reduce == "prod"), dtype=torch.float64)
    for row in set(index.tolist()):
        out[row] = FOLDS[reduce](src[index == row].double(), 0)
    return out.to(src.dtype)


@dataclass(frozen=True)
class Graph:
    x: torch.Tensor
    weights: torch.Tensor | None
    edge_index: torch.Tensor
    rows: int

    def to(self, dtype):
        weights = None if self.weights is None else self.weights.to(dtype)
        return replace(self, x=self.x.to(dtype), weights=weights)

    def offsets(self):
        sizes = self.edge_index[1].bincount(minlength=self.rows)
        return torch.nn.functional.pad(sizes.cumsum(0), (1, 0)).to(self.edge_index.dtype)

    def order(self):
        return self.edge_index[1].argsort(stable=True)

    def messages(self):
        rows = kernels.gather(
            self.x, 0, self.edge_index[0].unsqueeze(1).expand(-1, self.x.shape[1])
        )
        return rows if self.weights is None else rows * self.weights.unsqueeze(1)


def random_graph(sources, rows, edges, width, *, weighted=True, dtype=torch.float64):
    # Cubing makes hubs of the first rows, and leaves the last one empty.
    targets = (torch.rand(edges) ** 3 * (rows - 1)).long()
    edge_index = torch.stack([torch.randint(sources, (edges,)), targets])
    x = 1 + (torch.rand(sources, width, dtype=torch.float64) - 0.5) / 8
    weights = 1 + (torch.rand(edges, dtype=torch.float64) - 0.5) / 8 if weighted else None
    return Graph(x, weights, edge_index, rows).to(dtype)


@st.composite
def graphs(draw, specials=(math.nan, math.inf, -math.inf)):
    """Values are 0 or small powers of two, so that ties are common and products are exact."""
    sources, rows = draw(st.integers(1, 9)), draw(st.integers(1, 7))
    ends = st.tuples(st.integers(0, sources - 1), st.integers(0, rows - 1))
    pairs = draw(st.lists(ends, max_size=24))
    index_type = draw(st.sampled_from([torch.int32, torch.int64]))
    edge_index = torch.tensor(pairs, dtype=index_type).view(-1, 2).T
    generator = torch.Generator().manual_seed(draw(st.integers(0, 99)))
    choices = torch.tensor([-2, -1, -0.5, 0, 0.5, 1, 2])

    def values(*shape):
        return choices[torch.randint(len(choices), shape, generator=generator)]

    x = values(sources, draw(st.one_of(st.integers(0, 20), st.integers(0, 300))))
    for special in draw(st.lists(st.sampled_from(specials), max_size=2)) if specials else ():
        x[torch.rand(x.shape, generator=generator) < 0.02] = special
    weights = values(len(pairs)) if draw(st.booleans()) else None
    return Graph(x, weights, edge_index, rows).to(draw(st.sampled_from(FLOATS)))


def plain(graph, reduce):
    messages = graph.x.double()[graph.edge_index[0]]
    if graph.weights is not None:
        messages = messages * graph.weights.double().unsqueeze(1)
    # The empty sum ties the result to the inputs even when there is no edge.
    out = plain_scatter(messages, graph.edge_index[1], graph.rows, reduce) + messages[:0].sum()
    return out.to(graph.x.dtype)


def by_aggregate(graph, reduce):
    x, edges = graph.x, graph.edge_index
    return kernels.aggregate(x, edges, graph.rows, reduce, edge_weight=graph.weights)


def by_plan(graph, reduce):
    plan = kernels.AggregationPlan(graph.edge_index, graph.rows)
    return kernels.aggregate(graph.x, plan, reduce=reduce, edge_weight=graph.weights)


def by_spmm(graph, reduce):
    order = graph.order()
    values = graph.x.new_ones(len(order)) if graph.weights is None else graph.weights[order]
    # torch's own constructor would mix up the gradients of repeated entries.
    matrix = kernels._csr.assemble(
        values, graph.offsets(), graph.edge_index[0, order], (graph.rows, len(graph.x))
    )
    return kernels.spmm(matrix, graph.x, reduce)


def by_scatter(graph, reduce):
    return kernels.scatter(graph.messages(), graph.edge_index[1], 0, graph.rows, reduce)


def by_segments(graph, reduce):
    lengths = graph.offsets().diff()
    out = kernels.segment_reduce(graph.messages()[graph.order()], reduce, lengths=lengths)
    return out.masked_fill((lengths == 0).unsqueeze(1), float(reduce == "prod"))


FUSED = [by_aggregate, by_plan, by_spmm]
WAYS = [*FUSED, by_scatter, by_segments]


def with_gradients(way, graph, reduce, create_graph=False):
    """The result, then the gradients of x and of any weights."""
    x = graph.x.clone().requires_grad_()
    weights = None if graph.weights is None else graph.weights.clone().requires_grad_()
    out = way(replace(graph, x=x, weights=weights), reduce)
    upstream = (torch.arange(out.numel()) % 5 - 2).view(out.shape).to(out.dtype)
    inputs = [x] if weights is None else [x, weights]
    return out, *torch.autograd.grad(out, inputs, upstream, create_graph=create_graph)
