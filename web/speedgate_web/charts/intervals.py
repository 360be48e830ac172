"""A chart with one row for each estimate: a mark and its interval, on a log axis."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from speedgate.render.tables import Tone
from speedgate_web.charts import literal

MAX_TICKS = 7
LARGEST = 1e100
TRAILING_ZEROS = re.compile(r"\.0+(?!\d)|(?<=\.\d)0+(?!\d)")
SYMBOLS = {Tone.GOOD: "circle", Tone.BAD: "diamond", Tone.PLAIN: "circle-open", Tone.WARN: "x"}


@dataclass(frozen=True)
class IntervalPoint:
    """0 < low <= value <= high."""

    label: str
    value: float
    low: float
    high: float
    tone: Tone = Tone.PLAIN
    detail: str = ""
    """Follows the value in the tooltip."""


def interval_figure(
    points: Sequence[IntervalPoint], show: Callable[[float], str], reference: float | None = None
) -> dict[str, Any]:
    """`show` writes a value with its unit; `reference` gets a line."""
    references = [] if reference is None else [reference]
    ends = [*references, *(end for point in points for end in (point.low, point.high))]
    line = {"type": "line", "yref": "paper", "y0": 0, "y1": 1}
    column = {"xref": "paper", "x": 1, "xanchor": "right", "xshift": 64, "showarrow": False}
    return {
        "data": [
            _trace(tone, rows, show)
            for tone in SYMBOLS
            if (rows := {row: point for row, point in enumerate(points) if point.tone is tone})
        ],
        "layout": {
            "xaxis": log_axis(min(ends), max(ends), show),
            "yaxis": row_axis([point.label for point in points]),
            "shapes": [line | {"x0": x, "x1": x} for x in references],
            "annotations": [
                column | {"y": row, "text": show(point.value)} for row, point in enumerate(points)
            ],
            "margin": {"l": 0, "r": 68, "t": 24, "b": 28},
            "showlegend": False,
            "dragmode": False,
            "hovermode": "closest",
            "meta": {"rows": len(points)},
        },
    }


def row_axis(labels: Sequence[str]) -> dict[str, Any]:
    """An axis of numbered rows.

    Labels cannot be the keys, since two may shorten to the same text.
    """
    return {
        "range": [len(labels) - 0.5, -0.7],
        "tickvals": list(range(len(labels))),
        "ticktext": list(map(literal, labels)),
        "fixedrange": True,
        "zeroline": False,
    }


def _trace(
    tone: Tone, rows: dict[int, IntervalPoint], show: Callable[[float], str]
) -> dict[str, Any]:
    points = rows.values()
    return {
        "type": "scatter",
        "mode": "markers",
        "meta": tone,
        "x": [point.value for point in points],
        "y": list(rows),
        "marker": {"symbol": SYMBOLS[tone], "size": 7},
        "error_x": {
            "array": [point.high - point.value for point in points],
            "arrayminus": [point.value - point.low for point in points],
            "thickness": 1.25,
            "width": 4,
        },
        "hoverinfo": "text",
        "hovertext": [_tooltip(point, show) for point in points],
    }


def _tooltip(point: IntervalPoint, show: Callable[[float], str]) -> str:
    lines = [point.label, f"{show(point.value)} {point.detail}"]
    if point.low < point.high:
        lines.append(f"95% interval {show(point.low)} to {show(point.high)}")
    return "<br>".join(map(literal, lines))


def loggable(value: float | None) -> bool:
    return value is not None and 1 / LARGEST < value < LARGEST


def log_axis(
    least: float, most: float, show: Callable[[float], str], least_span: float = 0.7
) -> dict[str, Any]:
    """A log axis of at least `least_span` decades, so that a tie does not look like a gap."""
    low, high = math.log10(least), math.log10(most)
    margin = max(0.05 * (high - low), (least_span - (high - low)) / 2)
    low, high = low - margin, high + margin
    powers = range(math.floor(low), math.ceil(high) + 1)
    ticks = [step * 10.0**power for power in powers for step in (1, 2, 5)]
    ticks = [tick for tick in ticks if low <= math.log10(tick) <= high]
    if len(ticks) > MAX_TICKS:
        stride = math.ceil((high - low) / MAX_TICKS)
        ticks = [10.0**power for power in powers if power % stride == 0]
    return {
        "type": "log",
        "range": [low, high],
        "tickvals": ticks,
        "ticktext": [TRAILING_ZEROS.sub("", show(tick)) for tick in ticks],
        "fixedrange": True,
    }
