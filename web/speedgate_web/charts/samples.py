"""One result's raw samples: the variants side by side, and each variant's processes."""

import itertools
import math
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from speedgate.model import Result, Samples
from speedgate.render.figures import Scale, amount, count, digits
from speedgate.render.tables import Tone
from speedgate_web.charts import Chart, axis_title, literal
from speedgate_web.charts.intervals import LARGEST, log_axis, loggable, row_axis

MAX_MARKS = 1500
"""The most samples drawn for each variant. The medians and the table cover every sample."""
WIDTH = 0.7
"""How much of its row or column a cloud of marks fills."""
QUIET = {"showlegend": False, "dragmode": False, "hovermode": "closest"}


def spread_chart(result: Result, variants: Mapping[str, Samples]) -> Chart | None:
    pooled = {name: [*itertools.chain(*processes)] for name, processes in variants.items()}
    every = [*itertools.chain(*pooled.values())]
    if len(pooled) < 2 or not all(map(loggable, every)):
        return None
    marks = [
        (value, row + place, f"{name}: {amount(value, result.unit)}")
        for row, (name, values) in enumerate(pooled.items())
        for place, value in _thinned(values, MAX_MARKS)
    ]
    layout = {
        "xaxis": log_axis(min(every), max(every), lambda value: amount(value, result.unit)),
        "yaxis": row_axis(list(pooled)),
        "annotations": [],
        "margin": {"l": 0, "r": 16, "t": 24, "b": 28},
        "meta": {"rows": len(pooled)},
    }
    figure = {"data": [_cloud(marks)], "layout": layout | QUIET}
    return Chart(
        "spread", "Every variant", "One mark for each sample, on a logarithmic axis.", figure
    )


def process_charts(result: Result, variants: Mapping[str, Samples]) -> list[Chart]:
    return [
        _process_chart(f"processes-{number}", name, processes, result)
        for number, (name, processes) in enumerate(variants.items())
        if all(abs(value) < LARGEST for value in itertools.chain(*processes))
    ]


def _process_chart(chart_id: str, name: str, processes: Samples, result: Result) -> Chart:
    scale = Scale.fitting(itertools.chain(*processes), result.unit)
    drawn = processes[:MAX_MARKS]
    marks = [
        (number + place, value / scale.size, f"process {number}: {amount(value, result.unit)}")
        for number, values in enumerate(drawn, 1)
        for place, value in _thinned(values, MAX_MARKS // len(drawn))
    ]
    medians = [statistics.median(values) / scale.size for values in drawn]
    bars = {
        "type": "scatter",
        "mode": "lines",
        "meta": Tone.PLAIN,
        "x": [x for at in range(1, len(drawn) + 1) for x in (at - WIDTH / 2, at + WIDTH / 2, None)],
        "y": [y for median in medians for y in (median, median, None)],
        "line": {"width": 2},
        "hoverinfo": "skip",
    }
    layout = {
        "xaxis": {
            **axis_title("process"),
            "range": [0.5, len(drawn) + 0.5],
            "dtick": math.ceil(len(drawn) / 12),
            "showgrid": False,
            "fixedrange": True,
        },
        "yaxis": axis_title(scale.heading(result.metric)) | {"fixedrange": True},
        "height": 240,
        "margin": {"l": 0, "r": 16, "t": 24, "b": 0},
    }
    total = sum(map(len, processes))
    caption = count(total, "sample")
    if len(marks) < total:
        caption += f", of which {len(marks):,} are drawn"
    if len(medians) > 1:
        caption += f"; medians from {digits(min(medians))} to {digits(max(medians))} {scale.name}"
    return Chart(chart_id, name, caption, {"data": [_cloud(marks), bars], "layout": layout | QUIET})


def _thinned(values: Sequence[float], most: int) -> list[tuple[float, float]]:
    """A selection of the values, each with its position. The extremes are always kept."""
    kept = {*range(0, len(values), math.ceil(len(values) / most))}
    kept |= {values.index(min(values)), values.index(max(values))}
    return [(round(WIDTH * ((at + 0.5) / len(values) - 0.5), 4), values[at]) for at in sorted(kept)]


def _cloud(marks: Sequence[tuple[float, float, str]]) -> dict[str, Any]:
    across, up, texts = zip(*marks, strict=True)
    return {
        "type": "scatter",
        "mode": "markers",
        "meta": Tone.MUTED,
        "x": across,
        "y": up,
        "marker": {"size": 5, "opacity": 0.65},
        "hoverinfo": "text",
        "hovertext": list(map(literal, texts)),
    }
