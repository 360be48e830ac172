"""Partitions a graph into fusion groups, in one sweep from the outputs backwards.

Every node gets a stage, odd if it is supported and even if not, and none has a lower stage than a
node that depends on it. A supported node shares its stage with a dependant only by joining its
group. Every edge that leaves a group thus leads to a lower stage, so no path can return to it, and
no search for cycles is needed.

Effects cut the graph's order into segments. A group runs where its last member stood, which must
not be in a later segment than anything that needs it. Whatever then has to wait for the group
waits within its own segment, so a caller that only follows data edges cannot cross an effect.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence

from torch.fx import GraphModule, Node

from . import _metadata
from ._calls import Call
from ._effects import Effects
from ._groups import Group, broadcast_conflict, spans_effect
from ._loops import Loops
from ._schemas import Result

_CALLS = frozenset(("call_function", "call_method", "call_module"))


def partition(
    gm: GraphModule,
    is_supported: Callable[[Node], bool] | None = None,
    *,
    on_refusal: Callable[[Node, str], object] | None = None,
    row_reductions: bool = False,
) -> list[list[Node]]:
    """Group the supported nodes so that each group can run as one step. The graph is not changed.

    By default, pure pointwise operators and reductions are supported. Each group lists its nodes in
    the graph's order, and comes after the groups that it depends on. `on_refusal(node, reason)` is
    called for each supported node that is kept apart from a supported consumer.

    A reduction ends its group. With `row_reductions`, one over the last dimensions does not, so a
    group can hold a whole norm or softmax.
    """
    if is_supported is not None and not callable(is_supported):
        raise TypeError(
            f"is_supported must be a function of one node, but is {type(is_supported).__name__}"
        )
    sweep = _Sweep(Effects(gm), row_reductions, explains=on_refusal is not None)
    calls = sweep.calls
    sweep.run(is_supported or (lambda node: _is_fusible(calls[node])))
    if row_reductions:
        sweep.join_producers()
    sweep.join_siblings()
    if on_refusal:
        sweep.report(on_refusal)
    return sweep.groups()


def _is_fusible(call: Call) -> bool:
    loops = call.operator.pointwise or call.operator.reduction
    return loops and call.pure and call.result is not Result.PLAIN


class _Sweep:
    def __init__(self, effects: Effects, row_reductions: bool, explains: bool) -> None:
        self.calls = effects.calls
        self.explains = explains
        self.refusals: dict[Node, str] = {}
        self.segment = _segments(effects)
        self.owner: dict[Node, Node] = {}
        """The call that each unpacking node takes an output from, and goes along with."""
        self.outputs: dict[Node, list[Node]] = {}
        sequence = Result.SEQUENCE
        for node in [node for node, call in self.calls.items() if call.result is sequence]:
            if self._is_unpacked(node):
                owner = self.owner.get(node, node)
                self.owner.update(dict.fromkeys(node.users, owner))
                self.outputs.setdefault(owner, []).extend(node.users)
        self.must_precede: defaultdict[Node, list[Node]] = defaultdict(list)
        for earlier, later in effects.hazards:
            first, second = self.owner.get(earlier, earlier), self.owner.get(later, later)
            if first is not second:
                self.must_precede[first].append(second)
        self.loops = Loops(self.calls, row_reductions)
        self.stage: dict[Node, int] = {}
        self.group: dict[Node, Group] = {}

    def run(self, is_supported: Callable[[Node], bool]) -> None:
        stage, owner, outputs = self.stage, self.owner, self.outputs
        must_precede = self.must_precede
        for node in reversed(self.calls):
            if node.op not in _CALLS:
                stage[node] = 0
                continue
            if node in owner:
                continue
            users: Collection[Node] = node.users
            if node in outputs:
                users = self._users(node)
            level = 0
            for user in users:
                if stage[user] > level:
                    level = stage[user]
            if node in must_precede:
                level = max(level, *[_even(stage[later]) for later in must_precede[node]])
            if is_supported(node):
                self._place(node, level | 1, users)
            else:
                stage[node] = level + level % 2

    def join_producers(self) -> None:
        """Move each group that only waits for one other into it, if it reduces that group's result.

        The sweep runs everything as late as it can. The sum for a bias's gradient, which only the
        outputs need, would then read the whole tensor again long after it has left the cache.
        """
        if self.segment or not any(group.reduces for group in self.group.values()):
            return
        stage, members = self.stage, self._members()
        for group, nodes in sorted(members.items(), key=lambda item: -stage[item[1][0]]):
            if group.reduces and (producer := self._sole_producer(group, nodes)):
                stage.update(dict.fromkeys(nodes, stage[members[producer][0]]))
                producer.absorb(group)

    def join_siblings(self) -> None:
        """Merge independent groups that can share a loop nest: no path links two of one stage."""
        open_groups: dict[Hashable, Group] = {}
        for node, group in self.group.items():
            if group.parent is not None or group.reduces:
                continue
            result = self.outputs.get(node, (node,))[0]
            key = self.stage[node], group.shape, _metadata.device(result)
            pair = (open_groups.get(key, group), group)
            if pair[0] is group or spans_effect(pair) or broadcast_conflict(pair):
                open_groups[key] = group
            else:
                pair[0].absorb(group)

    def groups(self) -> list[list[Node]]:
        group = self.group
        group.update({item: group[call] for item, call in self.owner.items() if call in group})
        return sorted(self._members().values(), key=lambda nodes: -self.stage[nodes[0]])

    def report(self, on_refusal: Callable[[Node, str], object]) -> None:
        for node, reason in self.refusals.items():
            groups = {self.group[user].root() for user in self._users(node) if user in self.group}
            if groups - {self.group[node].root()}:
                on_refusal(node, reason)

    def _members(self) -> dict[Group, list[Node]]:
        members: defaultdict[Group, list[Node]] = defaultdict(list)
        for node in filter(self.group.__contains__, self.calls):
            members[self.group[node].root()].append(node)
        return members

    def _users(self, node: Node) -> Collection[Node]:
        if node not in self.outputs:
            return node.users
        return [u for item in self.outputs[node] for u in item.users if u not in self.owner]

    def _sole_producer(self, group: Group, nodes: list[Node]) -> Group | None:
        """The one group that is last to make an input of this one, if their loops can be shared."""
        inside = set(nodes)
        values = {value for node in nodes for value in node._input_nodes if value.op in _CALLS}
        makers = {v: maker for v in values if (maker := self.owner.get(v, v)) not in inside}
        level = min([self.stage[maker] for maker in makers.values()], default=0)
        last = [value for value, maker in makers.items() if self.stage[maker] == level]
        if level % 2 == 0 or len({self.group[makers[value]].root() for value in last}) > 1:
            return None
        producer, loops = self.group[makers[last[0]]].root(), self.loops
        rows = [value for value in last if value not in loops.per_row]
        if not rows or group.shape is None or broadcast_conflict((producer, group)):
            return None
        fits = all(loops.shape(v) == group.shape and not self._ends_group(makers[v]) for v in rows)
        return producer if fits else None

    def _ends_group(self, node: Node) -> bool:
        """Whether its result is complete only when the whole loop nest is."""
        return self.calls[node].operator.reduction and node not in self.loops.row_reductions

    def _place(self, node: Node, level: int, users: Collection[Node]) -> None:
        """Give a supported node its stage and group. All that depends on it has been placed."""
        stage, group = self.stage, self.group
        values = self.outputs.get(node, (node,))
        own = group[node] = self.loops.singleton(node, self.calls[node].operator, values[0])
        consumers = [user for user in users if stage[user] == level]
        reason = self._join(node, values, consumers, users) if consumers else None
        if reason or not consumers:
            self._set_deadline(node, own, users)
        stage[node] = level + 2 if reason else level
        if self.explains and (reason := reason or self._left_behind(node, users)):
            self.refusals[node] = reason

    def _join(
        self, node: Node, values: Sequence[Node], consumers: list[Node], users: Collection[Node]
    ) -> str | None:
        """Merge a node with the groups of its nearest consumers, or say why it cannot be."""
        own = self.group[node]
        if own.reduces and self._ends_group(node):
            return "it holds a reduction"
        if len(consumers) == 1:
            groups = [self.group[consumers[0]].root(), own]
        else:
            groups = [*{self.group[consumer].root(): None for consumer in consumers}, own]
        if self.segment:
            self._set_deadline(node, own, set(users).difference(consumers))
            if spans_effect(groups):
                return "it, or a node that waits for it, would move past an effect"
        if reason := self.loops.admit(node, values, groups, consumers, users):
            return reason
        root = groups[0]
        for other in groups[1:]:
            root.absorb(other)
        return None

    def _set_deadline(self, node: Node, own: Group, outsiders: Collection[Node]) -> None:
        if not (segment := self.segment):
            return
        limits = [segment[later] - 1 for later in self.must_precede.get(node, ())]
        for user in outsiders:
            limits.append(self.group[user].root().last if user in self.group else segment[user])
        own.last, own.deadline = segment[node], min(limits, default=2 * len(segment))

    def _left_behind(self, node: Node, users: Collection[Node]) -> str | None:
        """Why a node that broke no rule is not with all of its supported consumers."""
        stage = self.stage
        apart = [user for user in users if user in self.group and stage[user] != stage[node]]
        if not apart:
            return None
        user = max(users, key=stage.__getitem__)
        if stage[user] | 1 == stage[node]:
            return f"{user.name} needs it at an earlier step than {apart[0].name}"
        effect = max(self.must_precede[node], key=stage.__getitem__)
        return f"an effect orders it before {effect.name}, and so before {apart[0].name}'s step"

    def _is_unpacked(self, node: Node) -> bool:
        """Whether a call's only users pick out its outputs, with no effect in between."""
        if node.op not in _CALLS or not node.users or None in map(picked_output, node.users):
            return False
        # An unknown call may as well return a tensor that is being indexed: only metadata can tell.
        value = _metadata.example(node)
        if self.calls[node].operator.opaque and (value is None or _metadata.is_tensor(value)):
            return False
        segment = self.segment
        return not segment or all(segment[user] <= _even(segment[node]) for user in node.users)


def picked_output(node: Node) -> int | None:
    """Which output a node takes, if it unpacks one: `[1]` and `.indices` both take output 1."""
    if node.target is getattr:
        return {"values": 0, "indices": 1}.get(str(node.args[1]))
    index = node.args[1] if node.target is operator.getitem else None
    return index if type(index) is int else None


def _segments(effects: Effects) -> dict[Node, int]:
    """Number the stretches between effects evenly, and the effects oddly. Empty if none matters."""
    if not effects.hazards:
        return {}
    involved = {node for pair in effects.hazards for node in pair}
    segment, current = {}, 0
    for node, call in effects.calls.items():
        is_effect = not call.pure and node in involved
        segment[node] = current + is_effect
        current += 2 * is_effect
    return segment


def _even(number: int) -> int:
    return number + number % 2
