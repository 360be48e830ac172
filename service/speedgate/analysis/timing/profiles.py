"""Condense a variant's turns into a profile, and line two variants' profiles up."""

import math
from collections.abc import Mapping, Sequence

from speedgate._benchmark import OUTSIDE
from speedgate.model import Entry, Line, Profile, Profiler, Usage, View

MAX_ENTRIES = 50
REST = "(the rest)"

Turn = Mapping[str, Sequence[float]]
"""For each name, its own seconds and its calls in one call of the variant."""


def condensed(turns: Sequence[Turn]) -> tuple[Entry, ...]:
    """The mean of the faster half of the turns, costliest entry first.

    The slower half holds the cold turns and the disturbed ones. A median for each name would drop
    those too, but its entries would not add up to any call.
    """
    ranked = sorted(turns, key=lambda turn: sum(seconds for seconds, _ in turn.values()))
    kept = ranked[: (len(ranked) + 1) // 2]

    def entry(name: str, members: Sequence[str]) -> Entry:
        figures = [turn[member] for turn in kept for member in members if member in turn]
        seconds, calls = (sum(column) / len(kept) for column in zip(*figures, strict=True))
        return Entry(name=name, seconds=float(f"{seconds:.4g}"), calls=round(calls, 6))

    names = dict.fromkeys(name for turn in kept for name in turn)
    entries = sorted((entry(name, [name]) for name in names), key=lambda each: -each.seconds)
    if len(entries) > MAX_ENTRIES:
        entries[MAX_ENTRIES - 1 :] = [entry(REST, [e.name for e in entries[MAX_ENTRIES - 1 :]])]
    return tuple(entries)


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
