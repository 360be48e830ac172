"""Finds the values that may share a storage that some node writes."""

import functools
from collections.abc import Iterable, Mapping

from torch.fx import Node

from ._calls import Call, bases
from ._schemas import Result

OUTSIDE = None
"""Stands for all storage that the graph did not allocate: any two inputs may overlap."""

Storage = Node | None


def storages(calls: Mapping[Node, Call], written: Iterable[Storage]) -> dict[Storage, Storage]:
    """Map each value that may overlap a written one to the first written value of its storage.

    The search spreads from the writes, so the parts of a graph that none reaches cost nothing.
    """
    bases_of = functools.cache(lambda node: frozenset(bases(node, calls[node])))

    def neighbours(value: Storage) -> list[Storage]:
        if value is None:
            return [node for node, call in calls.items() if _is_given(node, call)]
        found: list[Storage] = [*bases_of(value)]
        found += [u for u in value.users if calls[u].operator.aliases and value in bases_of(u)]
        return [*found, OUTSIDE] if _is_given(value, calls[value]) else found

    storage: dict[Storage, Storage] = {}
    for first in written:
        pending = [first]
        while pending:
            if (value := pending.pop()) not in storage:
                storage[value] = first
                pending += neighbours(value)
    return storage


def _is_given(node: Node, call: Call) -> bool:
    if node.op in ("placeholder", "get_attr"):
        return call.result is not Result.PLAIN
    return call.operator.opaque
