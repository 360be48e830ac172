"""A series' history: its value, and under that its speedup over one baseline."""

import re
from collections.abc import Sequence
from typing import Any

from speedgate.history.tables import baseline_names, baseline_of, changes
from speedgate.model import Direction, Landmark, Point, SeriesHistory
from speedgate.render.figures import scale_of, times
from speedgate_web.charts import Chart, events, literal
from speedgate_web.charts.curves import (
    LONGEST_NAME,
    STYLES,
    ChartLine,
    ChartPanel,
    CurvePoint,
    curve,
    levels,
    shortened,
)
from speedgate_web.charts.timeline import Axis, Timeline

MOST_OVERLAYS = len(STYLES) - 1
PANEL_HEIGHTS = (250, 150)
TITLE_HEIGHT, LANE_HEIGHT = 30, 16
MARGIN = {"l": 48, "r": 24, "t": 22, "b": 64}


def history_chart(
    history: SeriesHistory,
    *,
    highlights: Sequence[tuple[Landmark, Landmark]] = (),
    overlays: Sequence[SeriesHistory] = (),
    baseline: str | None = None,
    axis: Axis = Axis.COMMIT,
    log: bool = False,
    title: str | None = None,
) -> Chart | None:
    """None if there is no run to show. `highlights` are commit ranges, from good to bad."""
    lines = named_lines(history, overlays)
    timeline = Timeline([history, *overlays], axis)
    if not (runs := timeline.runs()):
        return None
    panels = _panels(lines, baseline or next(iter(baseline_names(history)), None), log)
    found = changes(history)
    marks, lanes = events.event_traces(lines, found, timeline)
    data = [levels(history, panels[0], timeline)] if history.steps else []
    data += [trace for panel in panels for line in lines for trace in curve(line, panel, timeline)]
    shades = [shade for each in highlights if (shade := _shade(history, *each, timeline))]
    layout = _axes(panels, lanes) | {
        "xaxis": {
            "type": "date" if axis is Axis.DATE else "linear",
            "anchor": panels[-1].axis,
            "showgrid": False,
            "zeroline": False,
            "tickangle": 0,
        },
        "shapes": [*shades, *events.guides(found, timeline), *_parity(panels)],
        "legend": {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom"}
        | {"x": 0, "itemclick": False, "itemdoubleclick": False, "traceorder": "grouped"}
        | {"tracegroupgap": 0},
        "showlegend": True,
        "hovermode": "closest",
        "margin": MARGIN,
        "meta": {"runs": runs, "labels": events.step_labels(history, timeline)},
    }
    caption = _caption(lines, data, shaded=bool(shades), linear=log and not panels[0].log)
    # The legend gives its entries one width, unless each is a group.
    traces = [trace | {"legendgroup": str(at)} for at, trace in enumerate(data + marks)]
    figure = {"data": traces, "layout": layout}
    return Chart(f"series-{history.id}", title or history.title, caption, figure, "history.js")


def named_lines(history: SeriesHistory, overlays: Sequence[SeriesHistory]) -> list[ChartLine]:
    """Name each line by what distinguishes it from the others."""
    every = [history, *overlays]
    branches = len({each.branch for each in every}) > 1
    machines = _distinguishing_words({each.testbed for each in every})
    names = ([each.branch] * branches + machines.get(each.testbed, []) for each in every)
    return [
        ChartLine(each, ", ".join(name), style)
        for each, name, style in zip(every, names, STYLES, strict=False)
    ]


def _distinguishing_words(testbeds: set[str]) -> dict[str, list[str]]:
    """A legend cuts a long name short, so leave out the words that all the machines share."""
    words = {name: re.findall(r"[^\s,]+", name) for name in testbeds}
    shared = set.intersection(*map(set, words.values()))
    short = {
        name: " ".join(w for w in own if w not in shared) or name for name, own in words.items()
    }
    distinct = len(set(short.values())) == len(testbeds) and max(map(len, testbeds)) > LONGEST_NAME
    return {name: [short[name] if distinct else name] for name in testbeds if len(testbeds) > 1}


def _panels(lines: Sequence[ChartLine], baseline: str | None, log: bool) -> list[ChartPanel]:
    history = lines[0].history
    points = [point for line in lines[::-1] for point in line.history.points]
    scale = scale_of((point.value for point in points), history.unit)
    direction = points[-1].direction if points else Direction.LOWER
    exact, unit = bool(points) and points[-1].exact, literal(shortened(scale.name))

    def speedup(point: Point) -> CurvePoint | None:
        found = baseline_of(point, baseline)
        return CurvePoint(found.speedup, found.low, found.high) if found else None

    value = ChartPanel(
        "y",
        f"{shortened(scale.heading(history.metric))}, {direction} is better",
        lambda point: CurvePoint(point.value, point.low, point.high),
        scale.size,
        lambda number: f"{scale.show(number, exact=exact)} {unit}".rstrip(),
        log and all(point.value > 0 for point in points),
    )
    if baseline is None or not any(map(speedup, points)):
        return [value]
    return [
        value,
        ChartPanel("y2", f"speedup over {shortened(baseline)} (×)", speedup, 1, times, log),
    ]


def _axes(panels: Sequence[ChartPanel], lanes: int) -> dict[str, Any]:
    """The lanes and the panels from top to bottom, each panel under its title."""
    heights = PANEL_HEIGHTS[: len(panels)]
    total = lanes * LANE_HEIGHT + sum(TITLE_HEIGHT + height for height in heights)
    top = total - lanes * LANE_HEIGHT
    layout: dict[str, Any] = {"height": total + MARGIN["t"] + MARGIN["b"], "annotations": []}
    if lanes:
        extent = {"domain": [top / total, 1], "range": [-0.5, lanes - 0.5]}
        layout["yaxis3"] = extent | {"visible": False, "fixedrange": True}
    for panel, height in zip(panels, heights, strict=True):
        top -= TITLE_HEIGHT
        layout[panel.axis.replace("y", "yaxis")] = {
            "domain": [(top - height) / total, top / total],
            "type": "log" if panel.log else "linear",
            "tickformat": ",.12~g",
            "ticklabelstandoff": 6,
            "fixedrange": True,
        }
        layout["annotations"].append(
            {"xref": "paper", "x": 0, "xanchor": "left", "text": literal(panel.title)}
            | {"yref": "paper", "y": top / total, "yanchor": "bottom", "showarrow": False}
        )
        top -= height
    return layout


def _shade(
    history: SeriesHistory, good: Landmark, bad: Landmark, timeline: Timeline
) -> dict[str, Any] | None:
    """Shade the part of a commit range that lies within the history."""
    inside = [
        timeline[each.run]
        for each in history.entries
        if (good.date, good.run) <= (each.date, each.run) <= (bad.date, bad.run)
    ]
    if len(inside) < 2:
        return None
    look = {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "layer": "below"}
    return look | {"x0": inside[0], "x1": inside[-1], "line": {"width": 0}}


def _parity(panels: Sequence[ChartPanel]) -> list[dict[str, Any]]:
    line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": 1, "y1": 1, "layer": "below"}
    return [line | {"yref": panel.axis} for panel in panels[1:]]


def _caption(
    lines: Sequence[ChartLine], data: Sequence[dict[str, Any]], *, shaded: bool, linear: bool
) -> str:
    notes = (
        ["We are 95% sure that each run's true value lies in the band."]
        if any("fill" in trace for trace in data)
        else []
    )
    if shaded:
        notes.append("The shaded commits raised an alert.")
    if linear:
        notes.append("The scale is linear, since not every value is positive.")
    for line in lines[1:]:
        if line.history.earlier:
            notes.append(f"{line.name} shows only its latest {len(line.history.entries):,} runs.")
        elif not line.history.entries:
            notes.append(f"{line.name} has no run in this range.")
    return " ".join(notes)
