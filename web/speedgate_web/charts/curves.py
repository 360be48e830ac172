"""A history's line, with its interval band and its levels."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from speedgate.analysis.changes.levels import comparable
from speedgate.model import Point, SeriesHistory
from speedgate_web.charts import literal
from speedgate_web.charts.timeline import Timeline, origin

MOST_MARKERS = 250
"""Above this many points, draw no markers: a browser draws each one separately, and slowly."""
LONGEST_NAME = 44

Trace = dict[str, Any]


class CurvePoint(NamedTuple):
    value: float
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Style:
    tone: str
    dash: str
    symbol: str


STYLES = (
    Style("plain", "solid", "circle"),
    Style("overlay-1", "dash", "square"),
    Style("overlay-2", "dot", "diamond"),
    Style("overlay-3", "dashdot", "star"),
    Style("overlay-4", "longdash", "hexagram"),
)


@dataclass(frozen=True)
class ChartLine:
    history: SeriesHistory
    name: str
    """Empty if there is no other line to tell it from."""
    style: Style


@dataclass(frozen=True)
class ChartPanel:
    """One vertical axis, and how to read its value from a point."""

    axis: str
    title: str
    read: Callable[[Point], CurvePoint | None]
    size: float
    """What 1 on the axis stands for."""
    show: Callable[[float], str]
    log: bool


Stretch = list[tuple[Point, CurvePoint]]


def curve(line: ChartLine, panel: ChartPanel, timeline: Timeline) -> list[Trace]:
    stretches = list(_stretches(line.history, panel))
    traces = [_band(stretches, panel, timeline), _marks(stretches, line, panel, timeline)]
    traces[1] |= {
        "mode": "lines+markers",
        "line": {"width": 1.25, "dash": line.style.dash},
        "name": literal(shortened(line.name)),
        "showlegend": bool(line.name) and panel.axis == "y",
    }
    lone = [stretch for stretch in stretches if len(stretch) == 1]
    if lone and len(traces[1]["x"]) > MOST_MARKERS:  # Without a marker, nothing would show.
        traces.append(_marks(lone, line, panel, timeline) | {"mode": "markers"})
    shared = {"meta": line.style.tone, "yaxis": panel.axis, "showlegend": False}
    return [shared | trace for trace in traces if trace["x"]]


def levels(history: SeriesHistory, panel: ChartPanel, timeline: Timeline) -> Trace:
    steps = {step.run: step for step in history.steps}
    pieces = []
    for stretch in comparable(history.points):
        if own := [steps[point.run] for point in stretch if point.run in steps]:
            start = stretch[0].run
            for step in own:
                pieces.append([(start, step.before), (step.previous, step.before)])
                start = step.run
            pieces.append([(start, own[-1].after), (stretch[-1].run, own[-1].after)])
    return _path(pieces, panel, timeline) | {
        "name": "usual value",
        "meta": "muted",
        "line": {"width": 3},
        "opacity": 0.55,
    }


def shortened(text: str, most: int = LONGEST_NAME) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def _stretches(history: SeriesHistory, panel: ChartPanel) -> Iterator[Stretch]:
    """Split a line at missing values, and wherever the benchmark's source changed."""
    stretch: Stretch = []
    for entry in history.entries:
        reading = panel.read(entry) if isinstance(entry, Point) else None
        if stretch and (reading is None or getattr(entry, "source", None) != stretch[0][0].source):
            yield stretch
            stretch = []
        if reading is not None and isinstance(entry, Point):
            stretch.append((entry, reading))
    if stretch:
        yield stretch


def _marks(
    stretches: Sequence[Stretch], line: ChartLine, panel: ChartPanel, timeline: Timeline
) -> Trace:
    pieces = [[(point.run, reading.value) for point, reading in each] for each in stretches]
    heading = f"{literal(shortened(line.name))}<br>" if line.name else ""
    tooltips = [
        [f"{heading}{_figures(reading, panel)}<br>{origin(point)}" for point, reading in each]
        for each in stretches
    ]
    return _path(pieces, panel, timeline) | {
        "marker": {"symbol": line.style.symbol, "size": 4, "maxdisplayed": MOST_MARKERS},
        "customdata": _joined([run for run, _ in piece] for piece in pieces),
        "hoverinfo": "text",
        "hovertext": _joined(tooltips),
    }


def _figures(reading: CurvePoint, panel: ChartPanel) -> str:
    value, low, high = reading
    text = panel.show(value)
    if low is not None and high is not None and low < high:
        text += f" ({panel.show(low)} to {panel.show(high)})"
    return text


def _band(stretches: Sequence[Stretch], panel: ChartPanel, timeline: Timeline) -> Trace:
    outlines = []
    for stretch in stretches:
        for bounded, group in itertools.groupby(stretch, lambda each: _bounded(each[1], panel)):
            if bounded and (part := list(group)):
                top = [(point.run, reading.high) for point, reading in part]
                outlines.append(top + [(point.run, reading.low) for point, reading in part[::-1]])
    # For an isolated point, only the band's outline is visible.
    look = {"fill": "toself", "line": {"width": 0.25}}
    return _path(outlines, panel, timeline) | look


def _bounded(reading: CurvePoint, panel: ChartPanel) -> bool:
    _, low, high = reading
    return low is not None and high is not None and (low > 0 or not panel.log)


def _path(
    pieces: Sequence[Sequence[tuple[int, float | None]]], panel: ChartPanel, timeline: Timeline
) -> Trace:
    """A trace through the runs and values of each piece."""
    return {
        "x": _joined([timeline[run] for run, _ in piece] for piece in pieces),
        "y": _joined([value and value / panel.size for _, value in piece] for piece in pieces),
        "mode": "lines",
        "hoverinfo": "skip",
    }


def _joined(pieces: Iterable[Sequence[object]]) -> list[object]:
    """Join the pieces with nulls, at which Plotly breaks the line."""
    return [each for piece in pieces for each in (None, *piece)][1:]
