"""A run's results as charts. Only an `ok` result has figures, so no other is drawn."""

from collections.abc import Callable, Sequence

from speedgate.model import Result
from speedgate.render.figures import amount, times
from speedgate.runs.outline import Outline, charted_speedups, charted_times
from speedgate.runs.speedups import speedup_tone
from speedgate_web.charts import Chart
from speedgate_web.charts.intervals import IntervalPoint, interval_figure


def result_charts(results: Sequence[Result], whole: Outline) -> list[Chart]:
    """`results` must include the notable ones of those that `whole` outlines."""
    speedups = [
        IntervalPoint(
            each.case_id,
            best.speedup,
            best.low,
            best.high,
            speedup_tone(each, best),
            f"over {best.name}" + ", not checked" * (each.checked is False),
        )
        for each in charted_speedups(results)
        if (best := each.headline)
    ]
    timings = [
        IntervalPoint(each.title, each.value, each.low or each.value, each.high or each.value)
        for each in charted_times(results)
        if each.value
    ]
    charts = []
    if speedups:
        title = "Speedup over the fastest baseline"
        charts.append(_chart("speedups", title, speedups, whole.average.cases, times, 1))
    if timings:
        title = "Time of the cases without a baseline"
        charts.append(_chart("times", title, timings, whole.plain_times, amount))
    return charts


def _chart(
    name: str,
    title: str,
    points: list[IntervalPoint],
    total: int,
    show: Callable[[float], str],
    reference: float | None = None,
) -> Chart:
    caption = "We are 95% sure that each true value lies on its bar. The axis is logarithmic."
    if reference is not None:
        caption += f" Right of the {reference:g}× line is faster; a hollow mark may be a tie."
    if total > len(points):
        half = len(points) // 2
        caption += f" These are the {half} lowest and {half} highest of {total:,} cases."
        points.sort(key=lambda point: point.value)
    return Chart(name, title, caption, interval_figure(points, show, reference))
