"""Follows writes through views, to find the order and the sharing that a pass must preserve."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator

from torch.fx import GraphModule, Node

from ._calls import bases, describe_graph
from ._schemas import Result
from ._storages import OUTSIDE, Storage, storages


class Effects:
    """The effects of a graph's nodes. Editing the graph makes it stale."""

    def __init__(self, gm: GraphModule) -> None:
        self.calls = describe_graph(gm)
        self._impure = {node: call for node, call in self.calls.items() if not call.pure}
        self._storage = storages(self.calls, (t for n in self._impure for t in self._targets(n)))
        self._reshaped = {
            self._storage[target]
            for node, call in self._impure.items()
            if call.operator.reshapes or node.kwargs  # An `out=` tensor is resized to fit.
            for target in self._targets(node)
        }
        self.hazards = list(self._hazards())
        """(earlier, later) pairs that must stay in that order, data edges aside.

        They are linear in number: the rest follow from them by transitivity.
        """

    @functools.cached_property
    def position(self) -> dict[Node, int]:
        return dict(zip(self.calls, itertools.count()))

    @functools.cached_property
    def last_hazard(self) -> dict[Node, int]:
        """The position of the latest node that each must follow, data edges aside."""
        found: dict[Node, int] = {}
        for earlier, later in self.hazards:
            found[later] = max(found.get(later, -1), self.position[earlier])
        return found

    def written(self) -> set[Node]:
        """Nodes whose result may be changed in place, itself or through a view taken of it."""
        return self._with_bases(node for call in self._impure.values() for node in call.writes)

    def returned(self) -> set[Node]:
        """Nodes whose result may share its storage with an output."""
        outputs = [node for node in self.calls if node.op == "output"]
        values = (node for output in outputs for node in output._input_nodes)
        return self._with_bases(n for n in values if self.calls[n].result is not Result.PLAIN)

    def is_settled(self, node: Node) -> bool:
        """Whether a value keeps its shape and strides, so that its metadata holds at every use."""
        return node not in self._storage or self._storage[node] not in self._reshaped

    def _targets(self, node: Node) -> list[Storage]:
        call = self.calls[node]
        targets = [OUTSIDE if target is node else target for target in call.writes]
        return [OUTSIDE, *targets] if call.operator.opaque else targets

    def _hazards(self) -> Iterator[tuple[Node, Node]]:
        if not self._impure:
            return
        barriers = {node for node, call in self._impure.items() if call.operator.opaque}
        involved = {user for value in self._storage if value is not None for user in value.users}
        involved.update(self._impure)
        barrier: Node | None = None
        stretch: list[Node] = []
        for node in self.calls:
            if node.op in ("placeholder", "output"):
                continue
            if barrier is not None:
                yield barrier, node
            if node in barriers:
                yield from self._between_barriers(stretch, involved)
                yield from ((earlier, node) for earlier in stretch)
                barrier, stretch = node, []
            else:
                stretch.append(node)
        yield from self._between_barriers(stretch, involved)

    def _between_barriers(
        self, nodes: list[Node], involved: set[Node]
    ) -> Iterator[tuple[Node, Node]]:
        writer: dict[Storage, Node] = {}
        readers: defaultdict[Storage, list[Node]] = defaultdict(list)
        last_ordered: Node | None = None
        storage_of = self._storage
        for node in [n for n in nodes if n in involved or n.op == "call_module"]:
            call = self.calls[node]
            if call.ordered:
                if last_ordered is not None:
                    yield last_ordered, node
                last_ordered = node
            # A layer reads its parameters.
            sources = (
                [OUTSIDE, *node._input_nodes] if node.op == "call_module" else node._input_nodes
            )
            writes = {storage_of[target] for target in self._targets(node)} if call.writes else ()
            for storage in {storage_of[s]: None for s in sources if s in storage_of}:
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
