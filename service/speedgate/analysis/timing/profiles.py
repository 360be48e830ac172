"""Condense a variant's turns into a profile, and line two variants' profiles up."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from speedgate._benchmark import OUTSIDE
from speedgate.model import Entry, Frame, FrameChange, Line, Profile, Profiler, Usage, View

MAX_ENTRIES = 50
REST = "(the rest)"
MAX_FRAMES = 400
NARROWEST = 0.002
"""A frame with a smaller share of the call is counted as its caller's own time."""

Turn = Mapping[str, Sequence[float]]
"""For each name, its own seconds and its calls in one call of the variant.

A sampled stack is named by its functions, outermost first, each on a line of its own.
"""
Stack = tuple[str, ...]


def condensed(profiler: Profiler, turns: Sequence[Turn]) -> Profile:
    """The mean of the faster half of the turns.

    The slower half holds the cold turns and the disturbed ones. A median for each name would drop
    those too, but its entries would not add up to any call.
    """
    ranked = sorted(turns, key=lambda turn: sum(seconds for seconds, _ in turn.values()))
    kept = ranked[: (len(ranked) + 1) // 2]
    figures: dict[str, list[Sequence[float]]] = defaultdict(list)
    totals: dict[Stack, float] = defaultdict(float)
    for key, (seconds, calls) in (each for turn in kept for each in turn.items()):
        stack = tuple(key.split("\n"))
        figures[stack[-1]].append((seconds, calls))
        for depth in range(len(stack)):
            totals[stack[: depth + 1]] += seconds / len(kept)
    frames = _frames(totals) if profiler is Profiler.PYTHON else ()
    return Profile(profiler=profiler, entries=_entries(figures, len(kept)), frames=frames)


def _entries(by_name: Mapping[str, list[Sequence[float]]], turns: int) -> tuple[Entry, ...]:
    """Costliest first."""

    def entry(name: str, members: Sequence[str]) -> Entry:
        figures = [each for member in members for each in by_name[member]]
        seconds, calls = (sum(column) / turns for column in zip(*figures, strict=True))
        return Entry(name=name, seconds=float(f"{seconds:.4g}"), calls=round(calls, 6))

    entries = sorted((entry(name, [name]) for name in by_name), key=lambda each: -each.seconds)
    if len(entries) > MAX_ENTRIES:
        entries[MAX_ENTRIES - 1 :] = [entry(REST, [e.name for e in entries[MAX_ENTRIES - 1 :]])]
    return tuple(entries)


def _frames(totals: Mapping[Stack, float]) -> tuple[Frame, ...]:
    """The widest stacks. A caller is never narrower than what it calls, so they form a tree."""
    whole = sum(seconds for stack, seconds in totals.items() if len(stack) == 1)
    widest = sorted(totals, key=lambda stack: (-totals[stack], len(stack)))[:MAX_FRAMES]
    return tuple(
        Frame(depth=len(stack) - 1, name=stack[-1], seconds=float(f"{totals[stack]:.5g}"))
        for stack in sorted(widest)
        if totals[stack] > NARROWEST * whole
    )


def scaled(profiles: Sequence[Profile], seconds: float) -> list[Profile]:
    """Make each profile add up to the timed median, which no profiler slowed down.

    A profile without stacks was recorded by hooks that weigh on each call. Scaling would not take
    that bias away, so it keeps the profiler's own figures.
    """
    if not any(each.frames for each in profiles):
        return list(profiles)
    found = []
    for each in profiles:
        factor = seconds / (math.fsum(entry.seconds for entry in each.entries) or math.inf)
        entries = tuple(replace(entry, seconds=entry.seconds * factor) for entry in each.entries)
        frames = tuple(replace(frame, seconds=frame.seconds * factor) for frame in each.frames)
        found.append(replace(each, entries=entries, frames=frames))
    return found


def frame_changes(before: Sequence[Profile], after: Sequence[Profile]) -> tuple[FrameChange, ...]:
    old, new = _stacks(before), _stacks(after)
    return tuple(
        FrameChange(
            depth=len(stack) - 1, name=stack[-1], before=old.get(stack, 0), after=new.get(stack, 0)
        )
        for stack in sorted(old | new)
    )


def _stacks(profiles: Sequence[Profile]) -> dict[Stack, float]:
    found: dict[Stack, float] = {}
    stack: Stack = ()
    for frame in (frame for each in profiles for frame in each.frames):
        stack = (*stack[: frame.depth], frame.name)
        found[stack] = frame.seconds
    return found


def views(before: Sequence[Profile], after: Sequence[Profile]) -> tuple[View, ...]:
    """One view for each profiler that saw either side, the most informative first.

    Operators come first if they take most of a side's time. A graph pass runs a few operators to
    learn shapes, but its time is in Python functions.
    """
    found = [_view(kind, _usages(before, kind), _usages(after, kind)) for kind in Profiler]
    operators = [_usages(side, Profiler.OPERATORS) for side in (before, after)]
    inside = [sum(side[name].share for name in side.keys() - {OUTSIDE}) for side in operators]
    ordered = found if max(inside) >= 0.5 else found[::-1]
    # A view with only one side comes last, since it compares nothing.
    ordered.sort(key=lambda view: None in (view.before, view.after))
    return tuple(view for view in ordered if view.lines)


def _usages(profiles: Sequence[Profile], profiler: Profiler) -> dict[str, Usage]:
    entries = [entry for each in profiles if each.profiler is profiler for entry in each.entries]
    whole = math.fsum(entry.seconds for entry in entries) or 1.0
    return {
        entry.name: Usage(share=entry.seconds / whole, seconds=entry.seconds, calls=entry.calls)
        for entry in entries
    }


def _view(profiler: Profiler, before: dict[str, Usage], after: dict[str, Usage]) -> View:
    def seconds(side: dict[str, Usage], name: str) -> float:
        return side[name].seconds if name in side else 0.0

    def whole(side: dict[str, Usage]) -> float | None:
        return math.fsum(usage.seconds for usage in side.values()) if side else None

    lines = [
        Line(
            name=name,
            before=before.get(name),
            after=after.get(name),
            difference=seconds(after, name) - seconds(before, name),
        )
        for name in before | after
    ]
    lines.sort(key=lambda line: (line.name == REST, -abs(line.difference), line.name))
    return View(profiler=profiler, before=whole(before), after=whole(after), lines=tuple(lines))
