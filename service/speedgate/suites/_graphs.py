"""The graphs that the kernels are measured on: generated from a seed, or read from a file."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from speedgate.suites._graph_files.edge_lists import parse_edge_list
from speedgate.suites._graph_files.matrix_market import has_banner, parse_matrix_market
from speedgate.suites._graph_files.text import GraphFileError, read_text


@dataclass(frozen=True)
class Graph:
    """Edge i runs from `edge_index[0, i]` < `sources` to `edge_index[1, i]` < `targets`."""

    edge_index: Tensor
    sources: int
    targets: int
    features: int = 128
    """The width of a node's features in the data set that the graph resembles."""

    @property
    def edges(self) -> int:
        return self.edge_index.shape[1]

    @cached_property
    def largest_degree(self) -> int:
        """The most edges that leave or reach one node."""
        return max(int(ends.bincount().max()) for ends in self.edge_index)

    @cached_property
    def distinct(self) -> "Graph":
        """Without repeated edges, which a CSR tensor may not have; the others keep their order."""
        _, first = np.unique(self._cells().numpy(), return_index=True)
        return replace(self, edge_index=self.edge_index[:, np.sort(first)].contiguous())

    @cached_property
    def by_target(self) -> "Graph":
        """With its edges sorted by target, then by source."""
        return replace(self, edge_index=self.edge_index[:, self._cells().argsort()].contiguous())

    def offsets(self) -> Tensor:
        """Where each target's edges start in `by_target`, and where the last one's end."""
        return offsets_of(self.edge_index[1], self.targets)

    def _cells(self) -> Tensor:
        return self.edge_index[1] * self.sources + self.edge_index[0]


def offsets_of(index: Tensor, size: int) -> Tensor:
    return torch.nn.functional.pad(index.bincount(minlength=size).cumsum(0), (1, 0))


def power_law(nodes: int, edges: int) -> Graph:
    """Draw each end of each edge by Zipf's law: a few hubs, and many nodes with little or none."""
    generator = np.random.default_rng(0)
    degrees = generator.multinomial(edges, _zipf(nodes, 2 / 3), size=2)
    # Shuffling nodes and edges leaves no locality that a real edge list might lack.
    ends = [generator.permutation(generator.permutation(nodes).repeat(row)) for row in degrees]
    return Graph(torch.from_numpy(np.stack(ends).astype(np.int64)), nodes, nodes)


def mini_batch(sources: int, targets: int, fan_out: int) -> Graph:
    """Sample neighbours for one target after another, as a loader does; some are popular."""
    generator = np.random.default_rng(0)
    # A batch holds only the nodes that were sampled, so each source has at least one edge.
    degrees = 1 + generator.multinomial(targets * fan_out - sources, _zipf(sources, 1 / 2))
    sampled = generator.permutation(generator.permutation(sources).repeat(degrees))
    ends = np.stack([sampled, np.arange(targets).repeat(fan_out)]).astype(np.int64)
    return Graph(torch.from_numpy(ends), sources, targets)


def _zipf(nodes: int, power: float) -> NDArray[np.float64]:
    # Weights of rank ** -a give degrees with an exponent of 1 + 1/a: 2.5 is that of citations.
    weights = np.arange(1, nodes + 1, dtype=np.float64) ** -power
    return weights / float(weights.sum())


GENERATED: dict[str, Callable[[], Graph]] = {
    "small": lambda: power_law(2_700, 10_500),
    "medium": lambda: power_law(20_000, 90_000),
    "large": lambda: power_law(170_000, 1_200_000),
    "reddit": lambda: replace(mini_batch(100_000, 20_000, fan_out=10), features=602),
    "products": lambda: replace(power_law(40_000, 2_000_000), features=100),
}
"""Near Cora, PubMed, ogbn-arxiv, a batch of Reddit's outer layer and 1/60 of ogbn-products."""


@lru_cache(maxsize=len(GENERATED))
def load_graph(name: str) -> Graph:
    """Generate the graph of that name, or else read the file at that path."""
    if name in GENERATED:
        return GENERATED[name]()
    path = Path(name).expanduser()
    if not path.exists():
        raise FileNotFoundError(
            f"graph={name} is neither a file nor a generated graph ({', '.join(GENERATED)})"
        )
    return read_graph(path)


def read_graph(path: Path) -> Graph:
    """Read an edge list, or a Matrix Market file whose rows are the sources."""
    try:
        text = read_text(path)
        # Read as an edge list, a matrix that lost its banner would gain its sizes as an edge.
        if has_banner(text) or path.name.lower().endswith((".mtx", ".mtx.gz")):
            edges, (sources, targets) = parse_matrix_market(text)
        else:
            edges = parse_edge_list(text)
            sources = targets = int(edges.max()) + 1
    except GraphFileError as error:
        raise GraphFileError(f"{path}: {error}") from None
    return Graph(torch.from_numpy(edges), sources, targets)
