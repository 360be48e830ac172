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
    """The shape that its loop nest runs over, without leading ones; None if unknown."""
    broadcasts: dict[Node, Shape]
    """The one shape to which members expand each value that they broadcast."""
    reduces: bool
    last: int = 0
    """The segment of its last member, which is where it runs."""
    deadline: int = 0
    """The latest segment in which it may run; last <= deadline."""
    parent: Group | None = None

    def root(self) -> Group:
        group = self
        while group.parent is not None:
            group.parent = group.parent.parent or group.parent
            group = group.parent
        return group

    def absorb(self, other: Group) -> None:
        if other.broadcasts:
            if len(self.broadcasts) < len(other.broadcasts):
                self.broadcasts, other.broadcasts = other.broadcasts, self.broadcasts
            self.broadcasts.update(other.broadcasts)
        if other.last > self.last:
            self.last = other.last
        if other.deadline < self.deadline:
            self.deadline = other.deadline
        self.reduces |= other.reduces
        other.parent = self


def spans_effect(groups: Sequence[Group]) -> bool:
    """Whether running them all where the last one ends would be too late for one of them."""
    return max([group.last for group in groups]) > min([group.deadline for group in groups])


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
