"""Flame graphs: each function is a box as wide as its time, under the function that calls it."""

from collections.abc import Sequence
from dataclasses import dataclass

from speedgate.model import Breakdown, FrameChange
from speedgate.profiles.tables import variant_name
from speedgate.render.figures import amount, percent

UNCHANGED = 0.02
"""A box has not changed if it moved by less than this share of the longer call."""


@dataclass(frozen=True)
class Box:
    name: str
    depth: int
    left: float
    width: float
    """Both as shares of the graph's width."""
    change: str
    """grew, shrank or same. Empty if there is only one side."""
    label: str
    details: str


@dataclass(frozen=True)
class FlameGraph:
    title: str
    boxes: list[Box]

    @property
    def rows(self) -> int:
        return max(box.depth for box in self.boxes) + 1


def flame_graphs(breakdown: Breakdown) -> list[FlameGraph]:
    """One for each side that has sampled stacks. They share a scale, so widths can be compared."""
    frames, found = breakdown.frames, {}
    for name, side in (("before", breakdown.before), ("after", breakdown.after)):
        if side and any(getattr(frame, name) for frame in frames):
            found[name] = side
    longest = max((side.seconds for side in found.values()), default=0)
    return [
        FlameGraph(
            f"{name.capitalize()}: " * (len(found) > 1)
            + f"{variant_name(side.name)}, {amount(side.seconds)} a call",
            _boxes(frames, name, side.seconds, longest, compared=len(found) > 1),
        )
        for name, side in found.items()
    ]


def _boxes(
    frames: Sequence[FrameChange], side: str, whole: float, longest: float, *, compared: bool
) -> list[Box]:
    boxes = []
    edges = [0.0]  # The place of the next box at each depth.
    for frame in frames:
        seconds, left = getattr(frame, side), edges[frame.depth]
        edges[frame.depth :] = left + seconds / longest, left
        if not seconds:
            continue
        label, change = frame.name, ""
        details = f"{frame.name}: {amount(seconds)}, {percent(seconds / whole)} of the call."
        if compared:
            difference = frame.after - frame.before
            change = (
                "same"
                if abs(difference) < UNCHANGED * longest
                else "grew"
                if difference > 0
                else "shrank"
            )
            before, after = (
                amount(each) if each else "nothing" for each in (frame.before, frame.after)
            )
            details += f" It took {before} before, and takes {after} after."
            if change != "same":
                label = f"{'+' if difference > 0 else '-'}{amount(abs(difference))} {frame.name}"
        boxes.append(Box(frame.name, frame.depth, left, seconds / longest, change, label, details))
    return boxes
