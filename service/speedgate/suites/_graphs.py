"""The graphs that the kernels are measured on: generated from a seed, or read from a file."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from speedgate.suites._edge_lists import read_edges

GENERATED = {
    "small": (2_700, 10_500),
    "medium": (20_000, 90_000),
    "large": (170_000, 1_200_000),
}
"""Nodes and edges, near those of Cora, PubMed and ogbn-arxiv."""


@dataclass(frozen=True)
class Graph:
    """Edge i runs from `edge_index[0, i]` to `edge_index[1, i]`; both are less than `nodes`."""

    edge_index: Tensor
    nodes: int


@lru_cache(maxsize=len(GENERATED))
def load_graph(name: str) -> Graph:
    """Generate the graph of that name, or else read the edge list at that path."""
    if name in GENERATED:
        return power_law(*GENERATED[name])
    path = Path(name).expanduser()
    if not path.exists():
        raise FileNotFoundError(
            f"graph={name} is neither a file nor a generated graph ({', '.join(GENERATED)})"
        )
    edges = read_edges(path)
    return Graph(torch.from_numpy(edges), int(edges.max()) + 1)


def power_law(nodes: int, edges: int) -> Graph:
    """Draw each end of each edge by Zipf's law: a few hubs, and many nodes with little or none."""
    generator = np.random.default_rng(0)
    # Weights of rank ** -a give degrees with an exponent of 1 + 1/a: here 2.5, as in citations.
    weights = np.arange(1, nodes + 1) ** (-2 / 3)
    degrees = generator.multinomial(edges, weights / weights.sum(), size=2)
    # Shuffling nodes and edges leaves no locality that a real edge list might lack.
    ends = [generator.permutation(generator.permutation(nodes).repeat(row)) for row in degrees]
    return Graph(torch.from_numpy(np.stack(ends).astype(np.int64)), nodes)
