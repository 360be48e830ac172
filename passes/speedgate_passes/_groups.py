"""Fusion groups as disjoint sets, with what the merging rules need to know about each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from torch.fx import Node

from ._metadata import Shape


@dataclass(eq=False, slots=True)
class Group:
    """Once merged, only the root's fields are kept up to date."""

    shape: Shape | None
    """The shape that its loop nest runs over; None if unknown."""
    broadcasts: dict[Node, Shape]
    """The one shape to which members expand each value that they broadcast."""
    last: int
    """The position of its last member."""
    deadline: int
    """The position of the first effect that one of its members must precede."""
    reduces: bool
    parent: Group | None = None

    def root(self) -> Group:
        group = self
        while group.parent is not None:
            group.parent = group.parent.parent or group.parent
            group = group.parent
        return group


def spans_effect(groups: Sequence[Group]) -> bool:
    """Whether running them all where the last one ends would delay a member past an effect."""
    return max([group.last for group in groups]) >= min([group.deadline for group in groups])


def broadcast_conflict(groups: Sequence[Group]) -> Node | None:
    """A value that the groups, between them, broadcast to more than one shape."""
    tables = [group.broadcasts for group in groups if group.broadcasts]
    if len(tables) < 2:
        return None
    # The largest table is only probed, which keeps a long run of merges near-linear.
    *smaller, largest = sorted(tables, key=len)
    seen: dict[Node, Shape] = {}
    for broadcasts in smaller:
        for value, shape in broadcasts.items():
            if largest.get(value, shape) != shape or seen.setdefault(value, shape) != shape:
                return value
    return None


def merge(root: Group, other: Group) -> None:
    if len(root.broadcasts) < len(other.broadcasts):
        root.broadcasts, other.broadcasts = other.broadcasts, root.broadcasts
    root.broadcasts.update(other.broadcasts)
    root.last = max(root.last, other.last)
    root.deadline = min(root.deadline, other.deadline)
    root.reduces |= other.reduces
    other.parent = root
