"""Follows writes through views, to find the order and the sharing that a pass must preserve."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator

from torch.fx import GraphModule, Node

from ._calls import bases, describe_graph
from ._schemas import Result

_OUTSIDE = None
"""Stands for all storage that the graph did not allocate: any two inputs may overlap."""

Storage = Node | None


class Effects:
    """The effects of a graph's nodes. Editing the graph makes it stale."""

    def __init__(self, gm: GraphModule) -> None:
        self.calls = describe_graph(gm)
        self._impure = {node: call for node, call in self.calls.items() if not call.pure}
        self._parent: dict[Storage, Storage] = {}
        self._reshaped: set[Storage] = set()
        self.hazards: list[tuple[Node, Node]] = []
        """(earlier, later) pairs that must stay in that order, data edges aside.

        They are linear in number: the rest follow from them by transitivity.
        """
        self.last_hazard: dict[Node, int] = {}
        """The position of the latest node that each must follow, data edges aside."""
        if not self._impure:
            return
        self._join_aliases()
        self._reshaped.update(self._reshaped_storages())
        self.hazards += self._hazards()
        for earlier, later in self.hazards:
            self.last_hazard[later] = max(self.last_hazard.get(later, -1), self.position[earlier])

    @functools.cached_property
    def position(self) -> dict[Node, int]:
        return dict(zip(self.calls, itertools.count()))

    def written(self) -> set[Node]:
        """Nodes whose result may be changed in place, itself or through a view taken of it."""
        return self._with_bases(node for call in self._impure.values() for node in call.writes)

    def returned(self) -> set[Node]:
        """Nodes whose result may share its storage with an output."""
        outputs = [node for node in self.calls if node.op == "output"]
        return self._with_bases(node for output in outputs for node in self._stored(output))

    def is_settled(self, node: Node) -> bool:
        """Whether a value keeps its shape and strides, so that its metadata holds at every use."""
        return not self._reshaped or self._storage(node) not in self._reshaped

    def _stored(self, node: Node) -> list[Node]:
        return [n for n in node._input_nodes if self.calls[n].result is not Result.PLAIN]

    def _reshaped_storages(self) -> Iterator[Storage]:
        for node, call in self._impure.items():
            if call.operator.opaque:
                yield self._storage(_OUTSIDE)
            # An `out=` tensor is resized to fit.
            elif call.operator.reshapes or node.kwargs:
                yield from map(self._storage, call.writes)

    def _hazards(self) -> Iterator[tuple[Node, Node]]:
        barrier: Node | None = None
        stretch: list[Node] = []
        for node, call in self.calls.items():
            if node.op in ("placeholder", "output"):
                continue
            if barrier is not None:
                yield barrier, node
            if call.operator.opaque:
                yield from self._between_barriers(stretch)
                yield from ((earlier, node) for earlier in stretch)
                barrier, stretch = node, []
            else:
                stretch.append(node)
        yield from self._between_barriers(stretch)

    def _between_barriers(self, nodes: list[Node]) -> Iterator[tuple[Node, Node]]:
        writer: dict[Storage, Node] = {}
        readers: defaultdict[Storage, list[Node]] = defaultdict(list)
        last_ordered: Node | None = None
        for node in nodes:
            call = self.calls[node]
            if call.ordered:
                if last_ordered is not None:
                    yield last_ordered, node
                last_ordered = node
            reads = set(map(self._storage, node._input_nodes))
            if node.op == "call_module":
                reads.add(self._storage(_OUTSIDE))
            writes = {self._storage(_OUTSIDE if w is node else w) for w in call.writes}
            for storage in reads:
                if storage in writer:
                    yield writer[storage], node
                if storage in writes:
                    yield from ((reader, node) for reader in readers.pop(storage, ()))
                    writer[storage] = node
                else:
                    readers[storage].append(node)

    def _with_bases(self, nodes: Iterable[Node]) -> set[Node]:
        found = set(nodes)
        pending = list(found)
        while pending:
            node = pending.pop()
            for base in bases(node, self.calls[node]):
                if base not in found:
                    found.add(base)
                    pending.append(base)
        return found

    def _join_aliases(self) -> None:
        for node, call in self.calls.items():
            shared: list[Storage] = [*bases(node, call)]
            given = node.op in ("placeholder", "get_attr") and call.result is not Result.PLAIN
            if given or call.operator.opaque:
                shared.append(_OUTSIDE)
            for base in shared:
                own, other = self._storage(node), self._storage(base)
                if own is not other:
                    self._parent[own] = other

    def _storage(self, value: Storage) -> Storage:
        parent = self._parent
        root = value
        while root in parent:
            root = parent[root]
        while value is not root:
            parent[value], value = root, parent[value]
        return root
