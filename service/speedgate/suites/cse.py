"""Common subexpression elimination: how long the pass takes, and what it saves."""

import copy
from collections.abc import Callable, Mapping

import torch

# The first call of fx_graph_cse would import this, in one process after another.
import torch._inductor.pattern_matcher
from torch._functorch.compile_utils import fx_graph_cse
from torch.fx import Graph, GraphModule, Interpreter
from torch.fx._lazy_graph_module import _LazyGraphModule
from torch.fx.passes.dialect.common.cse_pass import CSEPass as TorchCSEPass
from torch.fx.passes.dialect.common.cse_pass import get_CSE_banned_ops

from speedgate import FullOnly, Variants, benchmark
from speedgate.suites._traces import Trace, decoder, decoder_of_size, transformer_step
from speedgate_passes import CSEPass, cse

Pass = Callable[[GraphModule], Graph]
Run = tuple[torch.Tensor, int]
"""A graph's output, and how many nodes had been removed from it."""

LAYERS = [2, FullOnly(6), FullOnly(24)]


@benchmark(layers=LAYERS)
def pass_alone(layers: int) -> Variants:
    """From a graph to a graph without duplicates; neither side generates code."""
    return _pass_alone(transformer_step(layers))


@benchmark(nodes=[FullOnly(2_000), FullOnly(10_000), FullOnly(50_000)])
def scaling(nodes: int) -> Variants:
    """The pass alone on ever deeper decoders, in which about one node in seven is a duplicate."""
    return _pass_alone(decoder_of_size(nodes))


@benchmark(layers=LAYERS)
def new_module(layers: int) -> Variants:
    """From a module to a new, runnable one: every side copies the graph and generates code."""
    ours, theirs = CSEPass(), TorchCSEPass(get_CSE_banned_ops())
    return _variants(
        transformer_step(layers),
        lambda gm: ours.call(gm).graph_module.graph,
        {
            "CSEPass": lambda gm: theirs.call(gm).graph_module.graph,
            "fx_graph_cse": FullOnly(lambda gm: GraphModule(gm, fx_graph_cse(gm.graph)).graph),
        },
        prepare=lambda gm: gm,
    )


@benchmark(tokens=[32, FullOnly(256)])
def run_time(tokens: int) -> Variants:
    """Runs a decoder whose eight layers each recompute the rotary tables and the causal mask."""
    trace = decoder(layers=8, tokens=tokens, width=128)
    original = trace.module

    def runner(graph: Graph) -> Callable[[], Run]:
        module, removed = GraphModule(original, graph), len(original.graph.nodes) - len(graph.nodes)
        return lambda: (module(*trace.inputs), removed)

    def check(actual: Run, expected: Run) -> None:
        if actual[1] < expected[1]:
            raise AssertionError(f"{actual[1]} nodes went, but a baseline removes {expected[1]}")
        torch.testing.assert_close(actual[0], expected[0], rtol=0, atol=0)

    return Variants(
        candidate=runner(_in_place(_editable_copy(original))),
        baselines={
            "untouched": runner(copy.deepcopy(original.graph)),
            "fx_graph_cse": runner(fx_graph_cse(original.graph)),
        },
        check=check,
        counters=lambda run: {"nodes removed": run[1]},
    )


def _pass_alone(trace: Trace) -> Variants:
    baselines = {"fx_graph_cse": lambda gm: fx_graph_cse(gm.graph)}
    return _variants(trace, _in_place, baselines, prepare=_editable_copy)


def _in_place(gm: GraphModule) -> Graph:
    cse(gm)
    return gm.graph


def _editable_copy(gm: GraphModule) -> GraphModule:
    # A lazy module generates its code only when called, which halves the wait between samples.
    return _LazyGraphModule(gm, copy.deepcopy(gm.graph))


def _variants(
    trace: Trace,
    candidate: Pass,
    baselines: Mapping[str, Pass | FullOnly],
    prepare: Callable[[GraphModule], GraphModule],
) -> Variants:
    original = trace.module
    outputs = Interpreter(original).run(*trace.inputs)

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
