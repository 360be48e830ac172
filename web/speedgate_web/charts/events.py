"""The lanes above a history: steps, runs without a value, and other changes.

They have an axis of their own, so that none can be read as a value.
"""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from speedgate.history.tables import EventKind, SeriesEvent
from speedgate.model import SeriesHistory, Status
from speedgate.render.figures import change
from speedgate.render.tables import Tone
from speedgate.runs.speedups import TONES
from speedgate_web.charts import literal
from speedgate_web.charts.curves import MOST_MARKERS, ChartLine, Trace
from speedgate_web.charts.timeline import Entry, Timeline, origin

AXIS = "y3"
MOST_GUIDES = 20
CONTEXT, GAPS, STEPS = range(3)
GAP_SYMBOLS = {Status.INCORRECT: "x", Status.FAILED: "circle-x-open", Status.SKIPPED: "circle-open"}
CONTEXT_LOOKS = {
    EventKind.SOURCE: ("benchmark changed", "hourglass"),
    EventKind.VERSIONS: ("version change", "diamond-open"),
}


@dataclass(frozen=True)
class EventGroup:
    """Events that look alike."""

    lane: int
    name: str
    """Empty to stay out of the legend."""
    symbol: str | list[str]
    tone: str
    events: Sequence[tuple[Entry, str]]


def event_traces(
    lines: Sequence[ChartLine], changes: Sequence[SeriesEvent], timeline: Timeline
) -> tuple[list[Trace], int]:
    """The events' traces, and how many lanes they need."""
    groups = [each for each in (*_changes(lines[0].history, changes), *_gaps(lines)) if each.events]
    lanes = sorted({group.lane for group in groups})
    traces = [
        {
            "x": [timeline[entry.run] for entry, _ in group.events],
            "y": [lanes.index(group.lane)] * len(group.events),
            "yaxis": AXIS,
            "mode": "markers",
            "marker": {"symbol": group.symbol, "size": 8, "maxdisplayed": MOST_MARKERS},
            "meta": group.tone,
            "name": group.name,
            "showlegend": bool(group.name),
            "customdata": [entry.run for entry, _ in group.events],
            "hoverinfo": "text",
            "hovertext": [f"{_wrapped(text)}<br>{origin(entry)}" for entry, text in group.events],
        }
        for group in groups
    ]
    return traces, len(lanes)


def step_labels(history: SeriesHistory, timeline: Timeline) -> list[dict[str, Any]]:
    """Largest first: the script shows as many as there is room for."""
    steps = sorted(history.steps, key=lambda step: -abs(step.change or math.inf))
    return [{"x": timeline[step.run], "text": literal(change(step.change))} for step in steps]


def guides(changes: Sequence[SeriesEvent], timeline: Timeline) -> list[dict[str, Any]]:
    """Vertical lines at changes that may explain a step, unless there are too many."""
    places = [timeline[each.entry.run] for each in changes if each.kind is not EventKind.STEP]
    line = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "opacity": 0.6}
    line |= {"line": {"dash": "dot"}}
    return [line | {"x0": x, "x1": x} for x in places] if len(places) <= MOST_GUIDES else []


def _changes(history: SeriesHistory, changes: Sequence[SeriesEvent]) -> Iterator[EventGroup]:
    rises = {step.run for step in history.steps if step.after > step.before}
    for name, tone in (("step: worse", Tone.BAD), ("step: better", Tone.GOOD)):
        own = [each for each in changes if each.kind is EventKind.STEP and each.tone is tone]
        symbols = ["triangle-up" if each.entry.run in rises else "triangle-down" for each in own]
        yield EventGroup(STEPS, name, symbols, tone, [(each.entry, each.text) for each in own])
    for kind, look in CONTEXT_LOOKS.items():
        events = [(each.entry, each.text) for each in changes if each.kind is kind]
        yield EventGroup(CONTEXT, *look, Tone.MUTED, events)


def _gaps(lines: Sequence[ChartLine]) -> Iterator[EventGroup]:
    for line in lines:
        for status, symbol in GAP_SYMBOLS.items():
            events = [
                (gap, ": ".join(filter(None, (line.name, status, gap.message))))
                for gap in line.history.gaps
                if gap.status is status
            ]
            if line is lines[0]:
                yield EventGroup(GAPS, status, symbol, TONES[status], events)
            else:
                yield EventGroup(GAPS, "", symbol, line.style.tone, events)


def _wrapped(text: str) -> str:
    short = len(text) <= 48
    return "<br>".join(map(literal, [text] if short else textwrap.wrap(text, 48, max_lines=6)))
