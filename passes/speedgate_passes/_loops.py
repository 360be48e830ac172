"""The broadcast rules of fusion: one loop nest serves one shape."""

from collections.abc import Collection, Sequence

from torch.fx import Node

from ._groups import Group, broadcast_conflict
from ._metadata import Shape, shape
from ._schemas import Operator

_BROADCASTING_VIEWS = ("aten::expand", "aten::broadcast_to", "prims::broadcast_in_dim")


class Loops:
    """Follows which values are broadcast, while groups grow from the outputs backwards."""

    def __init__(self) -> None:
        self._shapes = _Shapes()
        self._broadcast: set[Node] = set()
        """Values that some supported node broadcasts."""
        self._expanded: set[Node] = set()
        """Members that their group computes over a larger shape than their own."""

    def singleton(self, node: Node, known: Operator, result: Node) -> Group:
        """The group of one node. `result` is the node, or else one of its outputs."""
        shapes, inputs = self._shapes, node._input_nodes
        # A reduction loops over what it reduces, and broadcasts the rest, such as a norm's weight.
        loop = shapes[next(iter(inputs), result) if known.reduction else result]
        broadcasts = {}
        if loop is not None and (known.pointwise or known.reduction or _is_expand(known)):
            for value in inputs:
                sizes = shapes[value]
                if sizes != loop and sizes is not None and _extent(sizes) < _extent(loop):
                    broadcasts[value] = loop
                    self._broadcast.add(value)
        return Group(loop, broadcasts, known.reduction)

    def admit(
        self,
        node: Node,
        values: Sequence[Node],
        groups: Sequence[Group],
        consumers: Collection[Node],
        users: Collection[Node],
    ) -> str | None:
        """Let a node join its consumers, or say which rule forbids it.

        `values` are its outputs. `groups` are those of the consumers, and then its own.
        """
        if not self._broadcast:
            return None
        if (len(groups) > 2 or groups[-1].broadcasts) and (conflict := broadcast_conflict(groups)):
            what = "its output" if conflict in values else f"the shared input {conflict.name}"
            return f"{what} would be broadcast to more than one shape"
        direct = not self._broadcast.isdisjoint(values) and any(
            value in group.broadcasts for group in groups for value in values
        )
        if not direct and self._expanded.isdisjoint(consumers):
            return None
        if len(consumers) < len(users):
            return "its output would be broadcast, and is also needed outside the group"
        if len({group.shape for group in groups[:-1]}) > 1:
            return "its output would be broadcast to more than one shape"
        self._expanded.add(node)
        return None


class _Shapes(dict[Node, Shape | None]):
    """Each node's shape, without the leading ones that make no difference to a loop."""

    def __missing__(self, node: Node) -> Shape | None:
        sizes = shape(node)
        while sizes and sizes[0] == 1:
            sizes = sizes[1:]
        self[node] = sizes
        return sizes


def _extent(sizes: Shape) -> int:
    """A broadcast raises this count only if it repeats elements: a one that stays one does not."""
    return len(sizes) - sizes.count(1)


def _is_expand(known: Operator) -> bool:
    return known.packet is not None and known.packet._qualified_op_name in _BROADCASTING_VIEWS
