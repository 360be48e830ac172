"""Partitioning a graph into fusion groups of pointwise operators."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

import torch
from torch.fx import GraphModule, Node
from torch.fx.passes.infra.partitioner import CapabilityBasedPartitioner
from torch.fx.passes.operator_support import OperatorSupportBase

from speedgate import FullOnly, Variants, benchmark
from speedgate.suites._fusion import cold_compile, fused_chain  # noqa: F401
from speedgate.suites._models import whole_model  # noqa: F401
from speedgate.suites._traces import random_network, transformer_step
from speedgate_passes import partition

Groups = list[list[Node]]


@benchmark(layers=[1, FullOnly(2), FullOnly(4)])
def transformer(layers: int) -> Variants:
    """An nn.Transformer's forward and backward, its layer norms written out as for a fuser."""
    return _variants(transformer_step(layers, decompose_norms=True).module)


@benchmark(nodes=[300, FullOnly(1000)])
def network(nodes: int) -> Variants:
    """A random graph of pointwise operators and matrix products, all of one shape."""
    gm = random_network(nodes)

    def check(groups: Groups, expected: Groups) -> None:
        _check(gm, groups)
        if len(groups) > 1.1 * len(expected):
            raise AssertionError(f"{len(groups)} groups, but a baseline finds {len(expected)}")

    return replace(_variants(gm), check=check)


@benchmark(nodes=[FullOnly(1_000), FullOnly(5_000), FullOnly(20_000)])
def scaling(nodes: int) -> Variants:
    """The same network at sizes that are out of the baselines' reach."""
    return replace(_variants(random_network(nodes)), baselines={})


def _is_pointwise(node: Node) -> bool:
    return torch.Tag.pointwise in getattr(node.target, "tags", ())


class _Pointwise(OperatorSupportBase):
    def is_node_supported(self, submodules: Mapping[str, torch.nn.Module], node: Node) -> bool:
        return _is_pointwise(node)


def _variants(gm: GraphModule) -> Variants:
    return Variants(
        candidate=lambda: partition(gm, _is_pointwise),
        baselines={
            "CapabilityBasedPartitioner": _capability_based(gm, skip_horizontal_fusion=False),
            "skip_horizontal_fusion": _capability_based(gm, skip_horizontal_fusion=True),
        },
        check=lambda groups: _check(gm, groups),
        counters=lambda groups: {"groups": len(groups)},
    )


def _capability_based(gm: GraphModule, skip_horizontal_fusion: bool) -> Callable[[], Groups]:
    def propose() -> Groups:
        partitioner = CapabilityBasedPartitioner(
            gm,
            _Pointwise(),
            allows_single_node_partition=True,
            skip_horizontal_fusion=skip_horizontal_fusion,
        )
        return [list(found.nodes) for found in partitioner.propose_partitions()]

    return propose


def _check(gm: GraphModule, groups: Groups) -> None:
    """Many partitions are valid, so this tests their properties and not a baseline's answer."""
    supported = [node for node in gm.graph.nodes if _is_pointwise(node)]
    if not all(groups) or Counter(n for group in groups for n in group) != Counter(supported):
        raise AssertionError("the groups must hold each supported node once, and no other node")
    leader = {node: group[0] for group in groups for node in group}
    contracted: TopologicalSorter[Node] = TopologicalSorter()
    for node in gm.graph.nodes:
        unit = leader.get(node, node)
        contracted.add(unit, *{leader.get(n, n) for n in node.all_input_nodes} - {unit})
    try:
        contracted.prepare()
    except CycleError as error:
        raise AssertionError(f"the groups form a cycle through {error.args[1]}") from None
    # A group for each node would be valid, and very quick to find.
    for node in supported:
        if len(node.users) == 1 and (user := next(iter(node.users))) in leader:
            apart = leader[user] is not leader[node]
            if apart and _shape(user) == _shape(node):
                raise AssertionError(f"{node} is not fused with {user}, its only consumer")


def _shape(node: Node) -> torch.Size | None:
    return getattr(node.meta.get("val"), "shape", None)
