"""Replaces the fusion groups of a graph with calls of compiled code."""

import copy
import heapq
import inspect
import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.fx import Graph, GraphModule, Node, Tracer

from . import launch, toolchain
from .group import FusedGroup, Selector, warn_unfused
from .program import Program, link
from .regions import Region, can_gain, dead_inputs, find_regions
from .survey import Survey, are_fake, plain_eager, stand_in

GroupCompiler = Callable[[GraphModule, list[Any]], launch.Launcher | None]


def fuse(
    gm: GraphModule, example_inputs: Sequence[Any], *, compiler: GroupCompiler | None = None
) -> GraphModule:
    """Return a module that runs each fusion group of `gm` as compiled code.

    It shares `gm`'s parameters and submodules. A group runs unfused whenever its inputs need
    gradients or are laid out otherwise than for `example_inputs`, on copies of which the graph is
    run once. With fake examples, nothing is run and the groups adapt to the inputs that they get.

    `compiler(group, example_inputs)` replaces the C++ generator. It returns a callable that does
    what the GraphModule `group` does, or None to leave that group alone.
    """
    if not isinstance(gm, GraphModule):
        remedy = "pass its .module()" if isinstance(gm, ExportedProgram) else "trace it first"
        raise TypeError(f"fuse takes a torch.fx.GraphModule, not {type(gm).__name__}: {remedy}")
    if not isinstance(example_inputs, list | tuple):
        kind = type(example_inputs).__name__
        raise TypeError(f"example_inputs must be a list or tuple of arguments, not {kind}")
    if compiler is not None and not callable(compiler):
        raise TypeError(f"compiler must be a function of a group and its inputs, not {compiler!r}")
    return rewrite(gm, None if are_fake(example_inputs) else example_inputs, compiler)


def rewrite(
    gm: GraphModule,
    examples: Sequence[Any] | None,
    compiler: GroupCompiler | None = None,
    reuses_memory: bool = False,
) -> GraphModule:
    """`fuse`, which goes by the graph's metadata if there are no examples.

    `reuses_memory` lets outputs overwrite dead values, in an ATen graph that runs without autograd.
    """
    fused = _twin(gm)
    survey = Survey(fused)
    if examples is None:
        survey.read_metadata()
    else:
        _check_arity(fused, examples)
        try:
            survey.run_examples(examples)
        except Exception as error:
            error.add_note("fuse was running the graph on example_inputs, without grad or autocast")
            raise
    adapts = examples is None
    regions, hazards = find_regions(fused, survey, adapts, foreign=compiler is not None)
    if compiler is None:
        code: dict[Region, Any] = _build(regions, survey)
    else:
        code = {r: made for r in regions if (made := _delegate(compiler, fused, r)) is not None}
    _gather(fused.graph, list(code), hazards)
    modules, position = {}, {node: index for index, node in enumerate(fused.graph.nodes)}
    for region, compiled in code.items():
        dead = dead_inputs(region, survey.calls, position) if reuses_memory else []
        example = tuple(region.inputs.values())
        selector = Selector(example, compiled, adapts and compiler is None, dead)
        modules[region] = FusedGroup(_extract(fused, region), selector)
    _substitute(fused, modules)
    fused.recompile()
    return fused


def _twin(gm: GraphModule) -> GraphModule:
    # Unpickling traces the code again with this class, and make_fx's would dissolve the groups.
    tracer = gm.graph._tracer_cls
    graph = Graph(
        tracer_cls=tracer if tracer and tracer.call_module is Tracer.call_module else None
    )
    graph.set_codegen(copy.copy(gm.graph._codegen))
    twins: dict[Node, Node] = {}
    for node in gm.graph.nodes:
        twins[node] = graph.node_copy(node, twins.__getitem__)
    twin = GraphModule(gm, graph, type(gm).__name__)
    twin.meta.update(gm.meta)
    return twin


def _check_arity(gm: GraphModule, examples: Sequence[Any]) -> None:
    try:
        inspect.signature(gm.forward).bind(*examples)
    except TypeError as error:
        raise TypeError(f"example_inputs do not fit the graph's inputs: {error}") from None


def _build(regions: list[Region], survey: Survey) -> dict[Region, Program]:
    programs = {
        region: link(region.members, survey.programs, survey.picks, region.inputs, region.outputs)
        for region in regions
        if can_gain(region, survey)
    }
    sources = {region: launch.sources(program) for region, program in programs.items()}
    errors = toolchain.prefetch(source for pair in sources.values() for source in pair)
    if errors:
        warn_unfused(next(iter(errors.values())))
    return {r: program for r, program in programs.items() if errors.keys().isdisjoint(sources[r])}


def _delegate(compiler: GroupCompiler, gm: GraphModule, region: Region) -> launch.Launcher | None:
    with plain_eager():
        examples = [stand_in(layout) for layout in region.inputs.values()]
        for example in examples:
            if isinstance(example, Tensor):
                example.fill_(1)
        made = compiler(_extract(gm, region), examples)
    if made is not None and not callable(made):
        raise TypeError(
            f"the group compiler must return a callable or None, not {type(made).__name__}"
        )
    return made


def _extract(gm: GraphModule, region: Region) -> GraphModule:
    graph = Graph()
    twins = {node: graph.placeholder(f"input_{n}") for n, node in enumerate(region.inputs)}
    layers: dict[str, torch.nn.Module] = {}
    for node in region.members:
        twin = twins[node] = graph.node_copy(node, twins.__getitem__)
        twin.meta = {}
        if node.op == "call_module":
            # A kernel holds the layer's settings as they are now, so the fallback must too.
            twin.target = f"layer_{len(layers)}"
            layers[twin.target] = copy.deepcopy(gm.get_submodule(str(node.target)))
    graph.output(tuple(twins[node] for node in region.outputs))
    return GraphModule(layers, graph)


def _gather(graph: Graph, regions: list[Region], hazards: list[tuple[Node, Node]]) -> None:
    """Make each region's members adjacent, delaying only the nodes that must wait for one."""
    nodes = list(graph.nodes)
    position = {node: index for index, node in enumerate(nodes)}
    units = {position[region.members[-1]]: region.members for region in regions}
    position.update({node: last for last, members in units.items() for node in members})
    edges = [(source, node) for node in nodes for source in node.all_input_nodes] + hazards
    followers: defaultdict[int, list[int]] = defaultdict(list)
    waits: Counter[int] = Counter()
    for earlier, later in edges:
        if position[earlier] != position[later]:
            followers[position[earlier]].append(position[later])
            waits[position[later]] += 1
    output = nodes[-1]
    ready = sorted(set(position.values()) - waits.keys())
    while ready:
        unit = heapq.heappop(ready)
        for node in units.get(unit, [nodes[unit]]):
            if node is not output:
                output.prepend(node)
        for follower in followers[unit]:
            waits[follower] -= 1
            if not waits[follower]:
                heapq.heappush(ready, follower)
    if any(waits.values()):
        raise AssertionError("the fusion groups form a cycle")


def _substitute(gm: GraphModule, modules: dict[Region, FusedGroup]) -> None:
    graph = gm.graph
    names = (name for n in range(1 << 62) if not hasattr(gm, name := f"fused_{n}"))
    replaced: dict[Node, Node] = {}
    for (region, module), name in zip(modules.items(), names, strict=False):
        gm.add_module(name, module)
        # Found here, it spares each call the detour through Module.__getattr__.
        vars(gm)[name] = module
        with graph.inserting_before(region.members[0]):
            call = graph.call_module(name, tuple(replaced.get(n, n) for n in region.inputs))
            for index, output in enumerate(region.outputs):
                item = replaced[output] = graph.call_function(operator.getitem, (call, index))
                output.replace_all_uses_with(item, propagate_meta=True)
        for node in reversed(region.members):
            if node not in region.views:
                graph.erase_node(node)
