"""Common subexpression elimination on a traced nn.Transformer, forward and backward."""

import copy
from collections.abc import Callable, Mapping

import torch
from torch._functorch.compile_utils import fx_graph_cse
from torch.fx import Graph, GraphModule, Interpreter
from torch.fx._lazy_graph_module import _LazyGraphModule
from torch.fx.passes.dialect.common.cse_pass import CSEPass as TorchCSEPass
from torch.fx.passes.dialect.common.cse_pass import get_CSE_banned_ops

from speedgate import FullOnly, Variants, benchmark
from speedgate.suites._traces import transformer_step
from speedgate_passes import CSEPass, cse

Pass = Callable[[GraphModule], Graph]

LAYERS = [2, FullOnly(6), FullOnly(24)]


@benchmark(layers=LAYERS)
def pass_alone(layers: int) -> Variants:
    """From a graph to a graph without duplicates; neither side generates code."""

    def in_place(gm: GraphModule) -> Graph:
        cse(gm)
        return gm.graph

    baselines = {"fx_graph_cse": lambda gm: fx_graph_cse(gm.graph)}
    return _variants(layers, in_place, baselines, prepare=_editable_copy)


@benchmark(layers=LAYERS)
def new_module(layers: int) -> Variants:
    """From a module to a new, runnable one: every side copies the graph and generates code."""
    ours, theirs = CSEPass(), TorchCSEPass(get_CSE_banned_ops())
    return _variants(
        layers,
        lambda gm: ours.call(gm).graph_module.graph,
        {
            "CSEPass": lambda gm: theirs.call(gm).graph_module.graph,
            "fx_graph_cse": lambda gm: GraphModule(gm, fx_graph_cse(gm.graph)).graph,
        },
        prepare=lambda gm: gm,
    )


def _editable_copy(gm: GraphModule) -> GraphModule:
    # A lazy module generates its code only when called, which halves the wait between samples.
    return _LazyGraphModule(gm, copy.deepcopy(gm.graph))


def _variants(
    layers: int,
    candidate: Pass,
    baselines: Mapping[str, Pass],
    prepare: Callable[[GraphModule], GraphModule],
) -> Variants:
    trace = transformer_step(layers)
    original = trace.module
    outputs = original(*trace.inputs)

    def check(actual: Graph, expected: Graph) -> None:
        # Doing nothing would be fast and keep every output, so the work is checked too.
        if len(actual.nodes) > len(expected.nodes):
            raise AssertionError(
                f"{len(actual.nodes)} nodes are left, but a baseline leaves {len(expected.nodes)}"
            )
        results = Interpreter(original, graph=actual).run(*trace.inputs)
        torch.testing.assert_close(results, outputs, rtol=0, atol=0)

    return Variants(
        candidate=candidate,
        baselines=baselines,
        setup=lambda: prepare(original),
        check=check,
        counters=lambda graph: {"nodes removed": len(original.graph.nodes) - len(graph.nodes)},
    )
