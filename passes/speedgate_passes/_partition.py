"""Partitions a graph into fusion groups, in one sweep from the outputs backwards.

Every node gets a stage, and no node has a lower stage than one that depends on it. A supported node
shares its stage with a dependant only by joining its group. Every edge that leaves a group thus
leads to a lower stage, so no path can return to it, and no search for cycles is needed.
"""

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
        self.shapes = {node: _metadata.shape(node) for node in self.calls}
        # The getitems that unpack a node's outputs go wherever that node goes.
        self.outputs = {node: list(node.users) for node in self.calls if self._is_unpacked(node)}
        self.owner: dict[Node, Node] = {}
        for node, items in list(self.outputs.items()):
            owner = self.owner.get(node, node)
            self.owner.update(dict.fromkeys(items, owner))
            if owner is not node:
                self.outputs[owner] += self.outputs.pop(node)
        self.must_precede: defaultdict[Node, list[Node]] = defaultdict(list)
        for earlier, later in effects.hazards():
            if earlier not in self.owner and later not in self.owner:
                self.must_precede[earlier].append(later)
        self.stage: dict[Node, int] = {}
        self.group: dict[Node, Group] = {}
        self.expanded: set[Node] = set()
        """Members that their group computes over a larger shape than their own."""

    def place(self, node: Node, supported: bool) -> None:
        """Give a node its stage and group. All that depends on it has been placed."""
        stage = self.stage
        values = self.outputs.get(node) or [node]
        users = [user for value in values for user in value.users if user not in self.owner]
        followers = self.must_precede.get(node, [])
        if not supported:
            stage[node] = max([stage[later] for later in users + followers], default=0)
            return
        own = self.group[node] = self._singleton(node, values, followers)
        fusible = [user for user in users if user in self.group]
        apart = [user for user in users if user not in self.group] + followers
        floor = max([stage[later] + 1 for later in apart], default=0)
        stage[node] = level = max([floor] + [stage[user] for user in fusible])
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
        if spans_effect([own, *groups]):
            return "it would move past an effect that it must precede"
        expanded = any(consumer in self.expanded for consumer in consumers)
        for value in values:
            targets = {self._broadcast(value, consumer) for consumer in consumers} - {None}
            if len(targets) > 1:
                return "its output would be broadcast to more than one shape"
            expanded = expanded or bool(targets)
        if expanded and len(consumers) < uses:
            return "its output would be broadcast, and is also needed outside the group"
        if expanded and len({group.shape for group in groups}) > 1:
            return "its output would be broadcast to more than one shape"
        if shared := broadcast_conflict([own, *groups]):
            return f"the shared input {shared.name} would be broadcast to more than one shape"
        for other in (*groups[1:], own):
            merge(groups[0], other)
        if expanded:
            self.expanded.add(node)
        return None

    def _singleton(self, node: Node, values: list[Node], followers: list[Node]) -> Group:
        inputs = node.all_input_nodes
        reduces = self.calls[node].operator.reduction
        shape = self.shapes[inputs[0] if reduces and inputs else values[0]]
        return Group(
            shape=None if shape is None else _without_leading_ones(shape),
            broadcasts={value: to for value in inputs if (to := self._broadcast(value, node))},
            last=max([self.position[value] for value in values]),
            deadline=min([self.position[later] for later in followers], default=len(self.calls)),
            reduces=reduces,
        )

    def _broadcast(self, value: Node, consumer: Node) -> Shape | None:
        """The shape to which a consumer expands a value; None if it does not really expand it."""
        source = self.shapes[value]
        target = self.shapes[self.outputs[consumer][0] if consumer in self.outputs else consumer]
        if source == target or source is None or target is None:
            return None
        known = self.calls[consumer].operator
        if not (known.pointwise or known.name == "expand") or consumer not in value.users:
            return None
        padded = (1,) * (len(target) - len(source)) + source
        if any(old == 1 and new != 1 for old, new in zip(padded, target, strict=False)):
            return _without_leading_ones(target)
        return None

    def _is_unpacked(self, node: Node) -> bool:
        if self.calls[node].result is not Result.SEQUENCE or not node.users:
            return False
        # Without metadata, an unknown call may as well return a tensor that is being indexed.
        if self.calls[node].operator.opaque and _metadata.example(node) is None:
            return False
        return node.op.startswith("call_") and all(
            user.target is operator.getitem and type(user.args[1]) is int for user in node.users
        )

    def _report(self, node: Node, reason: str) -> None:
        if self.on_refusal:
            self.on_refusal(node, reason)


def _without_leading_ones(shape: Shape) -> Shape:
    while shape and shape[0] == 1:
        shape = shape[1:]
    return shape
