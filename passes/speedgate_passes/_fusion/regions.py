"""Chooses the sets of nodes that each become one call of compiled code."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import torch
from torch.fx import GraphModule, Node

from .. import _metadata
from .._calls import Call, bases
from .._effects import Effects
from .._partition import partition
from .program import Concat, Layout, Pointwise, Program, Reduce
from .schedule import cost
from .survey import Survey, plain_eager

_MOST_MEMBERS = 96
"""A larger group is cut: compile time grows faster than the code, and registers run out anyway."""
_FEWEST_FOR_ONE_CALL = 1 << 15
"""On fewer elements, what a kernel saves on a single operator is less than the cost of its call."""
_FAST_ALONE = {"_softmax_backward_data", "native_layer_norm_backward"}
"""Eager's kernels for these already make one pass, and are faster than ours."""
_RESHAPES = {"view", "_unsafe_view", "t", "transpose", "permute", "squeeze", "unsqueeze"}


@dataclass(frozen=True, eq=False)
class Region:
    members: list[Node]
    inputs: dict[Node, Layout]
    outputs: list[Node]
    views: set[Node]
    """Members that alias another value and are needed outside. They also stay in the graph."""


def find_regions(
    gm: GraphModule, survey: Survey, adapts: bool, foreign: bool
) -> tuple[list[Region], list[tuple[Node, Node]]]:
    """The regions, and the pairs of nodes that effects keep in order."""
    supported = _for_caller(survey) if foreign else _for_kernels(survey, adapts)
    # The partitioner reads shapes from metadata, which may be missing or describe other inputs.
    own_metadata = {node: node.meta for node in gm.graph.nodes}
    if not adapts:
        with plain_eager():
            for node in own_metadata:
                node.meta = {}
                if (layout := survey.results.get(node)) and layout.device:
                    node.meta["val"] = torch.empty(layout.shape, dtype=layout.dtype, device="meta")
    groups = partition(gm, supported.__contains__, row_reductions=True)
    hazards = list(Effects(gm).hazards)
    for node, metadata in own_metadata.items():
        node.meta = metadata
    found = (_region(members, survey) for group in groups for members in _cut(group, survey))
    return [region for region in found if region], hazards


def _for_caller(survey: Survey) -> set[Node]:
    """The nodes to give to the caller's own compiler: all that are pointwise."""

    def is_pointwise(node: Node, call: Call) -> bool:
        if program := survey.programs.get(node):
            return set(map(type, program.steps)) == {Pointwise}
        known = survey.results.get(node) and all(survey.operands[node])
        return bool(known and call.pure and call.operator.pointwise)

    return {node for node, call in survey.calls.items() if is_pointwise(node, call)}


def _for_kernels(survey: Survey, adapts: bool) -> set[Node]:
    # A view or a concatenation ties a kernel to exact sizes, and each new one costs an eager run.
    varies = adapts and any(map(_metadata.has_symbolic_sizes, survey.calls))
    supported = {
        node
        for node, program in survey.programs.items()
        # Whether a call returns its input unchanged may depend on the input's exact sizes.
        if (program.steps or not adapts) and (program.is_resizable() or not varies)
    }
    supported.update(pick for pick in survey.picks if pick.all_input_nodes[0] in supported)
    # A view is only worth taking in between two nodes that compute.
    views = [node for node in survey.calls if node in supported and _is_view(node, survey)]
    for node in views:
        if supported.isdisjoint(node.all_input_nodes):
            supported.remove(node)
    for node in reversed(views):
        if supported.isdisjoint(node.users):
            supported.discard(node)
    return supported


def _is_view(node: Node, survey: Survey) -> bool:
    program = survey.programs.get(node.all_input_nodes[0] if node in survey.picks else node)
    return program is not None and program.returns_alias()


def _cut(group: list[Node], survey: Survey) -> Iterator[list[Node]]:
    """Pieces of about equal length. A call's outputs are unpacked in the call's own piece."""
    calls = [node for node in group if node not in survey.picks]
    pieces = -(-len(calls) // _MOST_MEMBERS)
    for piece in range(pieces):
        own = set(calls[len(calls) * piece // pieces : len(calls) * (piece + 1) // pieces])
        yield [n for n in group if (n.all_input_nodes[0] if n in survey.picks else n) in own]


def _region(members: list[Node], survey: Survey) -> Region | None:
    replaced: set[Node] = set()
    views, outputs = set[Node](), list[Node]()
    for node in reversed(members):
        needed = not replaced.issuperset(node.users)
        if needed and _is_view(node, survey):
            views.add(node)
            continue
        replaced.add(node)
        if needed:
            outputs.insert(0, node)
    inside = set(members)
    inputs = {
        source: layout
        for node in members
        for source, layout in zip(node.all_input_nodes, survey.operands[node], strict=True)
        if source not in inside and layout
    }
    # An effect may have kept a call apart from the nodes that unpack its outputs.
    if not outputs or any(map(survey.is_unpacked, outputs)):
        return None
    return Region(members, inputs, outputs, views)


def can_gain(region: Region, survey: Survey) -> bool:
    """Whether a kernel can be faster than eager, by saving passes over memory or calls."""
    working = [
        node
        for node in region.members
        if node in survey.programs and node not in region.views and _passes(survey.programs[node])
    ]
    if len(working) != 1:
        return len(working) > 1
    program = survey.programs[working[0]]
    if max(layout.elements for layout in program.layouts) < _FEWEST_FOR_ONE_CALL:
        return False
    if survey.calls[working[0]].operator.name in _FAST_ALONE:
        return False
    costs = [cost(step) for step in program.steps if isinstance(step, Pointwise)]
    return _passes(program) > 1 or sum(costs) > len(costs)


def _passes(program: Program) -> int:
    """How many steps read or write elements. A concatenation's copies count as one."""
    pieces = sum(len(step.operands) for step in program.steps if isinstance(step, Concat))
    return sum(isinstance(step, Pointwise | Reduce | Concat) for step in program.steps) - pieces


def dead_inputs(
    region: Region, calls: Mapping[Node, Call], position: Mapping[Node, int]
) -> list[int]:
    """The indexes of the inputs whose memory the graph allocated, and never reads again.

    The graph must be of ATen operators and run without autograd, which could save any tensor.
    """
    inside, start = set(region.members) - region.views, position[region.members[0]]
    dead = []
    for index, node in enumerate(region.inputs):
        if (allocation := _allocation(node, calls)) is None:
            continue
        aliases = [allocation]
        for alias in aliases:
            aliases += [user for user in alias.users if alias in bases(user, calls[user])]
        readers = {user for alias in aliases for user in alias.users} - inside
        if len(region.inputs.keys() & aliases) == 1 and all(
            position[reader] < start and _is_plain(reader, calls) for reader in readers
        ):
            dead.append(index)
    return dead


def _allocation(node: Node, calls: Mapping[Node, Call]) -> Node | None:
    """The call that made a value's memory, if the value covers all of that memory."""
    while calls[node].operator.name in _RESHAPES:
        node = node.all_input_nodes[0]
    if node.target is operator.getitem:
        node = node.all_input_nodes[0]
    return node if _is_plain(node, calls) and not calls[node].operator.aliases else None


def _is_plain(node: Node, calls: Mapping[Node, Call]) -> bool:
    """Whether it is a call that writes nothing, and has finished with its inputs on returning."""
    call = calls[node]
    return bool(call.operator.name or node.target is operator.getitem) and not call.writes
