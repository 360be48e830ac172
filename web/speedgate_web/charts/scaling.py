"""How a benchmark's variants grow with one numeric parameter, on logarithmic axes."""

import hashlib
import itertools
import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from speedgate._benchmark import CANDIDATE
from speedgate.model import Result
from speedgate.profiles.tables import variant_name
from speedgate.render.figures import Scale, amount, digits
from speedgate.render.tables import Tone
from speedgate_web.charts import Chart, axis_title, literal
from speedgate_web.charts.intervals import log_axis, loggable

MAX_LABELLED = 6
"""Up to this many values of the parameter, the ticks are those values."""
BASELINE_STYLES = (
    ("dash", "square-open"),
    ("dot", "diamond-open"),
    ("dashdot", "triangle-up-open"),
    ("longdash", "x-thin-open"),
    ("solid", "circle-open"),
)


@dataclass(frozen=True)
class Curve:
    """Results that differ in nothing but one parameter, by its value."""

    parameter: str
    results: dict[float, Result] = field(default_factory=dict)


def curves(results: Iterable[Result]) -> list[Curve]:
    """The curves, those with the most points first."""
    found: dict[object, Curve] = {}
    for result in results:
        if not loggable(result.value):
            continue
        for name, given in result.params.items():
            if size := _size(given):
                fixed = frozenset((k, repr(v)) for k, v in result.params.items() if k != name)
                key = (result.suite, result.name, result.metric, result.unit, name, fixed)
                found.setdefault(key, Curve(name)).results[size] = result
    drawable = [curve for curve in found.values() if len(curve.results) > 1]
    return sorted(drawable, key=lambda curve: -len(curve.results))


def _size(given: object) -> float | None:
    """Other tools write their parameters as text."""
    try:
        size = float(str(given))
    except ValueError:
        return None
    return size if loggable(size) else None


def scaling_chart(curve: Curve) -> Chart:
    sizes = sorted(curve.results)
    first = curve.results[sizes[0]]
    lines: dict[str, dict[float, float]] = {}
    for size in sizes:
        result = curve.results[size]
        values = {CANDIDATE: result.value} | {each.name: each.value for each in result.baselines}
        for name, value in values.items():
            if value and loggable(value):
                lines.setdefault(name, {})[size] = value
    every = [value for line in lines.values() for value in line.values()]
    scale = Scale.fitting(every, first.unit)
    styles = itertools.chain([("solid", "circle")], itertools.cycle(BASELINE_STYLES))
    across = log_axis(sizes[0], sizes[-1], digits, least_span=0.01)
    if len(sizes) <= MAX_LABELLED:
        across |= {"tickvals": sizes, "ticktext": [f"{size:,.12g}" for size in sizes]}
    up = log_axis(min(every) / scale.size, max(every) / scale.size, digits)
    figure = {
        "data": [
            _trace(name, line, style, curve.parameter, scale, first.unit)
            for (name, line), style in zip(lines.items(), styles, strict=False)
        ],
        "layout": {
            "xaxis": across | axis_title(curve.parameter),
            "yaxis": up | axis_title(scale.heading(first.metric)),
            "height": 280 + 20 * len(lines),
            "margin": {"l": 0, "r": 16, "t": 8, "b": 0},
            "showlegend": True,
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
            "dragmode": False,
            "hovermode": "closest",
        },
    }
    fixed = replace(first, params={k: v for k, v in first.params.items() if k != curve.parameter})
    identity = hashlib.sha256(f"{curve.parameter}\n{fixed.quantity_key}".encode()).hexdigest()
    return Chart(f"scaling-{identity[:12]}", f"{fixed.title} by {curve.parameter}", "", figure)


def _trace(
    name: str,
    line: dict[float, float],
    style: tuple[str, str],
    parameter: str,
    scale: Scale,
    unit: str,
) -> dict[str, Any]:
    dash, symbol = style
    slope = _slope(line)
    return {
        "type": "scatter",
        "mode": "lines+markers",
        "name": literal(variant_name(name) + ("" if slope is None else f", slope {slope:z.2f}")),
        "meta": Tone.PLAIN if name == CANDIDATE else Tone.MUTED,
        "x": list(line),
        "y": [value / scale.size for value in line.values()],
        "line": {"dash": dash, "width": 1.5},
        "marker": {"symbol": symbol, "size": 7},
        "hoverinfo": "text",
        "hovertext": [
            literal(f"{variant_name(name)}: {amount(value, unit)} at {parameter}={size:.12g}")
            for size, value in line.items()
        ],
    }


def _slope(line: dict[float, float]) -> float | None:
    """The power of the parameter that fits the line best."""
    across, up = list(map(math.log, line)), list(map(math.log, line.values()))
    return statistics.linear_regression(across, up).slope if len(set(across)) > 1 else None
