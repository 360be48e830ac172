"""Measure what `aggregate` gains when a graph's nodes are numbered so that neighbours are close.

    python benchmarks/node_order.py communities edges.csv

A graph is a file, one of the suite's generated graphs, or `communities`. A plan could use an order
only to choose when it visits each target. Renumbering the nodes also moves the rows of x.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
import torch
from scipy.sparse import coo_array
from scipy.sparse.csgraph import reverse_cuthill_mckee
from torch import Tensor

from speedgate.suites._graphs import load_graph
from speedgate_kernels import AggregationPlan, aggregate

WIDTHS = (16, 128, 512)


def communities(nodes: int = 170_000, size: int = 500, degree: int = 7) -> Tensor:
    """Nine edges in ten stay within a community. The nodes are shuffled."""
    generator = torch.Generator().manual_seed(0)
    sources, anywhere = torch.randint(nodes, (2, nodes * degree), generator=generator)
    stays = torch.rand(len(sources), generator=generator) < 0.9
    targets = torch.where(stays, sources // size * size + anywhere % size, anywhere)
    return torch.randperm(nodes, generator=generator)[torch.stack([sources, targets])]


def cuthill_mckee(edge_index: Tensor, nodes: int) -> Tensor:
    """Each node's new number."""
    matrix = coo_array((np.ones(edge_index.shape[1]), tuple(edge_index.numpy())), (nodes, nodes))
    return torch.from_numpy(np.argsort(reverse_cuthill_mckee(matrix.tocsr())))


def label_propagation(edge_index: Tensor, nodes: int, rounds: int = 12) -> Tensor:
    """Each node's new number, after it has repeatedly taken its neighbours' commonest label."""
    sources, targets = torch.cat([edge_index, edge_index.flip(0)], dim=1)
    labels = torch.arange(nodes)
    for _ in range(rounds):
        pairs, votes = (targets * nodes + labels[sources]).unique(return_counts=True)
        # The largest of these holds the most votes, and breaks a tie by the label.
        ranked = votes * nodes + pairs % nodes
        labels = labels.scatter_reduce(0, pairs // nodes, ranked, "amax") % nodes
    return labels.argsort(stable=True).argsort()


def median_seconds(*calls: Callable[[], object]) -> list[float]:
    samples: list[list[float]] = [[] for _ in calls]
    for _ in range(9):
        for call, taken in zip(calls, samples, strict=True):
            call()
            start = time.perf_counter()
            call()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in samples]


def main(names: list[str]) -> None:
    print("| Graph | Order | Its cost | Width | Call | In a plan | Break-even | Renumbered |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name, order in product(names, (cuthill_mckee, label_propagation)):
        edges = communities() if name == "communities" else load_graph(name).edge_index
        nodes = int(edges.max()) + 1
        start = time.perf_counter()
        renumbered = order(edges, nodes)[edges]
        cost = time.perf_counter() - start
        forms = (edges, torch.stack([edges[0], renumbered[1]]), renumbered)
        plans = [AggregationPlan(each, nodes) for each in forms]
        for width in WIDTHS:
            x = torch.randn(nodes, width)
            given, visited, moved = median_seconds(*(partial(aggregate, x, each) for each in plans))
            calls = f"{cost / (given - visited):,.0f} calls" if visited < given else "never"
            print(
                f"| {name} | {order.__name__} | {cost * 1e3:,.0f} ms | {width} "
                f"| {given * 1e3:.3g} ms | {given / visited:.2f}× | {calls} "
                f"| {given / moved:.2f}× |"
            )


if __name__ == "__main__":
    main(sys.argv[1:] or ["communities"])
