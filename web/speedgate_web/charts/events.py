"""The lanes above a history: steps, runs without a value, and other changes.

They have an axis of their own, so that none can be read as a value.
"""

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from speedgate.model import SeriesHistory, Status
from speedgate.report.figures import change
from speedgate.report.runs import TONES
from speedgate.report.series import Change, Kind
from speedgate.report.tables import Tone
from speedgate_web.charts import literal
from speedgate_web.charts.curves import MOST_MARKERS, Line, Trace
from speedgate_web.charts.timeline import Entry, Timeline, origin

AXIS = "y3"
MOST_GUIDES = 20
CONTEXT, GAPS, STEPS = range(3)
GAP_SYMBOLS = {Status.INCORRECT: "x", Status.FAILED: "circle-x-open", Status.SKIPPED: "circle-open"}
CONTEXT_LOOKS = {
    Kind.SOURCE: ("benchmark changed", "hourglass"),
    Kind.VERSIONS: ("version change", "diamond-open"),
}


@dataclass(frozen=True)
class Group:
    """Events that look alike."""

    lane: int
    name: str
    """Empty to stay out of the legend."""
    symbol: str | list[str]
    tone: str
    events: Sequence[tuple[Entry, str]]


def event_traces(
    lines: Sequence[Line], changes: Sequence[Change], timeline: Timeline
) -> tuple[list[Trace], int]:
    """With the number of lanes that they take."""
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


def guides(changes: Sequence[Change], timeline: Timeline) -> list[dict[str, Any]]:
    """Lines down from the changes that may explain a step, unless they would hide the chart."""
    places = [timeline[each.entry.run] for each in changes if each.kind is not Kind.STEP]
    line = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "layer": "below", "opacity": 0.6}
    line |= {"line": {"dash": "dot"}}
    return [line | {"x0": x, "x1": x} for x in places] if len(places) <= MOST_GUIDES else []


def _changes(history: SeriesHistory, changes: Sequence[Change]) -> Iterator[Group]:
    rises = {step.run for step in history.steps if step.after > step.before}
    for name, tone in (("step: worse", Tone.BAD), ("step: better", Tone.GOOD)):
        own = [each for each in changes if each.kind is Kind.STEP and each.tone is tone]
        symbols = ["triangle-up" if each.entry.run in rises else "triangle-down" for each in own]
        yield Group(STEPS, name, symbols, tone, [(each.entry, each.text) for each in own])
    for kind, look in CONTEXT_LOOKS.items():
        events = [(each.entry, each.text) for each in changes if each.kind is kind]
        yield Group(CONTEXT, *look, Tone.MUTED, events)


def _gaps(lines: Sequence[Line]) -> Iterator[Group]:
    for line in lines:
        for status, symbol in GAP_SYMBOLS.items():
            events = [
                (gap, ": ".join(filter(None, (line.name, status, gap.message))))
                for gap in line.history.gaps
                if gap.status is status
            ]
            if line is lines[0]:
                yield Group(GAPS, status, symbol, TONES[status], events)
            else:
                yield Group(GAPS, "", symbol, line.style.tone, events)


def _wrapped(text: str) -> str:
    short = len(text) <= 48
    return "<br>".join(map(literal, [text] if short else textwrap.wrap(text, 48, max_lines=6)))
