"""The broadcast rules of fusion: one loop nest serves one shape, and the reductions of its rows."""

from collections.abc import Collection, Mapping, Sequence

from torch.fx import Node

from ._calls import Call, attribute, option
from ._groups import Group, broadcast_conflict
from ._metadata import Shape, shape
from ._schemas import Operator

_BROADCASTING_VIEWS = ("aten::expand", "aten::broadcast_to", "prims::broadcast_in_dim")
_NORMS_OF_ROWS = ("layer_norm", "rms_norm")


class Loops:
    """Follows which values are broadcast, while groups grow from the outputs backwards."""

    def __init__(self, calls: Mapping[Node, Call], row_reductions: bool) -> None:
        self._shapes = _Shapes()
        self.row_reductions = {
            node
            for node, call in (calls.items() if row_reductions else ())
            if call.operator.reduction and _reduces_rows(node, call.operator)
        }
        self.per_row = self._per_row_values(calls) if self.row_reductions else set()
        """Values with one element for each row: a row's mean, say, and what is computed from it."""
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
        if node in self.per_row or node in self.row_reductions:
            # It is computed once for each row, and kept while the loop nest is on that row.
            return None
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

    def shape(self, node: Node) -> Shape | None:
        return self._shapes[node]

    def _per_row_values(self, calls: Mapping[Node, Call]) -> set[Node]:
        extents: dict[Node, int] = {}
        for node in calls:
            sizes, sources = self._shapes[node], node._input_nodes
            if node in self.row_reductions:
                most = _extent(self._shapes[next(iter(sources))] or ()) - 1
            else:
                most = max([extents.get(source, -1) for source in sources], default=-1)
            # A call with several outputs has no shape, and passes the limit on to them.
            if most >= 0 and (sizes is None or _extent(sizes) <= most):
                extents[node] = most if sizes is None else _extent(sizes)
        return set(extents)


def _reduces_rows(node: Node, known: Operator) -> bool:
    """Whether metadata shows that a reduction runs over the last dimensions, and not over all."""
    sizes = shape(next(iter(node._input_nodes))) if node._input_nodes else None
    if not sizes or known.name.startswith("cum"):
        return False
    if any(norm in known.name for norm in _NORMS_OF_ROWS):
        return True
    if node.op == "call_module" and (gm := node.graph.owning_module):
        dims = getattr(attribute(gm, node), "dim", None)
    elif (dims := option(node, known, "dim")) is None and len(node.args) > 1:
        # Overloads disagree on the name of the second argument, as those of `max` and `var` do.
        dims = node.args[1] if "norm" not in known.name else None
    dims = dims if isinstance(dims, list | tuple) else [dims]
    if not dims or any(type(dim) is not int for dim in dims):
        return False
    trailing = range(len(sizes) - len(dims), len(sizes))
    return len(dims) < len(sizes) and sorted(dim % len(sizes) for dim in dims) == list(trailing)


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
