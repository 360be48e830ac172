"""Partitions a graph into fusion groups, in one sweep from the outputs backwards.

Every node gets a stage, and no node has a lower stage than one that depends on it. A supported node
shares its stage with a dependant only by joining its group. Every edge that leaves a group thus
leads to a lower stage, so no path can return to it, and no search for cycles is needed.
"""

import functools
import operator
from collections import defaultdict
from collections.abc import Callable, Hashable

from torch.fx import GraphModule, Node

from . import _metadata
from ._calls import Call
from ._effects import Effects
from ._groups import Group, broadcast_conflict, merge, spans_effect
from ._metadata import Shape
from ._schemas import Result


def partition(
    gm: GraphModule,
    is_supported: Callable[[Node], bool] | None = None,
    *,
    on_refusal: Callable[[Node, str], object] | None = None,
) -> list[list[Node]]:
    """Group the supported nodes so that each group can run as one step. The graph is not changed.

    By default, pure pointwise operators and reductions are supported. Each group lists its nodes in
    the graph's order, and comes after the groups that it depends on. `on_refusal(node, reason)` is
    called for each supported node that is kept apart from a supported consumer.
    """
    sweep = _Sweep(Effects(gm), on_refusal)
    for node, call in reversed(sweep.calls.items()):
        if node in sweep.owner:
            continue
        is_call = node.op.startswith("call_")
        sweep.place(node, is_call and (is_supported(node) if is_supported else _is_fusible(call)))
    sweep.join_siblings()
    return sweep.groups()


def _is_fusible(call: Call) -> bool:
    loops = call.operator.pointwise or call.operator.reduction
    return loops and call.pure and call.result is not Result.PLAIN


class _Sweep:
    def __init__(self, effects: Effects, on_refusal: Callable[[Node, str], object] | None) -> None:
        self.calls, self.position = effects.calls, effects.position
        self.on_refusal = on_refusal
        self.shape = functools.cache(_metadata.shape)
        # The getitems that unpack a node's outputs go wherever that node goes.
        self.outputs = {
            node: list(node.users)
            for node, call in self.calls.items()
            if call.result is Result.SEQUENCE and _is_unpacked(node, effects)
        }
        self.owner: dict[Node, Node] = {}
        for node, items in list(self.outputs.items()):
            owner = self.owner.get(node, node)
            self.owner.update(dict.fromkeys(items, owner))
            if owner is not node:
                self.outputs[owner] += self.outputs.pop(node)
        self.must_precede: defaultdict[Node, list[Node]] = defaultdict(list)
        for earlier, later in effects.hazards:
            first, second = self.owner.get(earlier, earlier), self.owner.get(later, later)
            if first is not second:
                self.must_precede[first].append(second)
        self.stage: dict[Node, int] = {}
        self.group: dict[Node, Group] = {}
        self.broadcasts_seen = False
        self.expanded: set[Node] = set()
        """Members that their group computes over a larger shape than their own."""

    def place(self, node: Node, supported: bool) -> None:
        """Give a node its stage and group. All that depends on it has been placed."""
        stage = self.stage
        if values := self.outputs.get(node):
            users = [user for value in values for user in value.users if user not in self.owner]
        else:
            values, users = [node], list(node.users)
        followers = self.must_precede.get(node, [])
        if not supported:
            stage[node] = max((0, *map(stage.__getitem__, users + followers)))
            return
        own = self.group[node] = self._singleton(node, values, followers)
        level = 1 + max(map(stage.__getitem__, followers)) if followers else 0
        fusible = []
        for user in users:
            if user in self.group:
                fusible.append(user)
                level = max(level, stage[user])
            else:
                level = max(level, stage[user] + 1)
        stage[node] = level
        consumers = [user for user in fusible if stage[user] == level]
        if consumers and (reason := self._join(node, own, values, consumers, len(users))):
            stage[node] += 1
            self._report(node, reason)
        elif len(consumers) < len(fusible):
            self._report(node, "an effect or a node outside the group must run in between")

    def join_siblings(self) -> None:
        """Merge independent groups that can share a loop nest: no path links two of one stage."""
        open_groups: dict[Hashable, Group] = {}
        for node, group in self.group.items():
            if group.parent is not None or group.reduces:
                continue
            key = self.stage[node], group.shape, _metadata.device(node)
            pair = (open_groups.get(key, group), group)
            if pair[0] is group or spans_effect(pair) or broadcast_conflict(pair):
                open_groups[key] = group
            else:
                merge(*pair)

    def groups(self) -> list[list[Node]]:
        members: defaultdict[Group, list[Node]] = defaultdict(list)
        for node in self.calls:
            if group := self.group.get(self.owner.get(node, node)):
                members[group.root()].append(node)
        return sorted(members.values(), key=lambda nodes: -self.stage[nodes[0]])

    def _join(
        self, node: Node, own: Group, values: list[Node], consumers: list[Node], uses: int
    ) -> str | None:
        """Merge a node with the groups of its nearest consumers, or say why it cannot be."""
        if own.reduces:
            return "it holds a reduction"
        groups = list({self.group[consumer].root(): None for consumer in consumers})
        groups.append(own)
        if self.must_precede and spans_effect(groups):
            return "it would move past an effect that it must precede"
        if self.broadcasts_seen and (
            reason := self._breaks_loop(node, values, groups, consumers, uses)
        ):
            return reason
        for other in groups[1:]:
            merge(groups[0], other)
        return None

    def _breaks_loop(
        self, node: Node, values: list[Node], groups: list[Group], consumers: list[Node], uses: int
    ) -> str | None:
        """Apply the broadcast rules. The node's own group comes last in `groups`."""
        if conflict := broadcast_conflict(groups):
            what = "its output" if conflict in values else f"the shared input {conflict.name}"
            return f"{what} would be broadcast to more than one shape"
        direct = any(value in group.broadcasts for group in groups for value in values)
        if not direct and self.expanded.isdisjoint(consumers):
            return None
        if len(consumers) < uses:
            return "its output would be broadcast, and is also needed outside the group"
        if len({group.shape for group in groups[:-1]}) > 1:
            return "its output would be broadcast to more than one shape"
        self.expanded.add(node)
        return None

    def _singleton(self, node: Node, values: list[Node], followers: list[Node]) -> Group:
        known = self.calls[node].operator
        shape = self.shape(values[0])
        broadcasts = {}
        if known.reduction and node.all_input_nodes:
            shape = self.shape(node.all_input_nodes[0])
        elif shape is not None and (known.pointwise or known.name == "expand"):
            for value in node.all_input_nodes:
                if _expands(self.shape(value), shape):
                    broadcasts[value] = _without_leading_ones(shape)
                    self.broadcasts_seen = True
        position = self.position.__getitem__
        return Group(
            shape and _without_leading_ones(shape),
            broadcasts,
            max(map(position, values)),
            min(map(position, followers)) if followers else len(self.calls),
            known.reduction,
        )

    def _report(self, node: Node, reason: str) -> None:
        if self.on_refusal:
            self.on_refusal(node, reason)


def _is_unpacked(node: Node, effects: Effects) -> bool:
    """Whether a node's only users pick out its outputs, with no effect to wait for in between."""
    # An unknown call may as well return a tensor that is being indexed: only metadata can tell.
    value = _metadata.example(node)
    if effects.calls[node].operator.opaque and (value is None or _metadata.is_tensor(value)):
        return False
    return node.op.startswith("call_") and all(
        user.target is operator.getitem
        and type(user.args[1]) is int
        and effects.last_hazard.get(user, -1) <= effects.position[node]
        for user in node.users
    )


def _expands(source: Shape | None, target: Shape) -> bool:
    """Whether a broadcast repeats elements: a dimension of one that stays one does not count."""
    if source is None or source == target:
        return False
    padded = (1,) * (len(target) - len(source)) + source
    return any(old == 1 and new != 1 for old, new in zip(padded, target, strict=False))


def _without_leading_ones(shape: Shape) -> Shape:
    while shape and shape[0] == 1:
        shape = shape[1:]
    return shape
