"""A run's results as charts. Only an `ok` result has figures, so no other is drawn."""

from collections.abc import Callable, Sequence

from speedgate.model import SECONDS, Result
from speedgate.render.figures import amount, times
from speedgate.runs.speedups import speedup_tone
from speedgate_web.charts import Chart
from speedgate_web.charts.intervals import IntervalPoint, interval_figure

MAX_ROWS = 60


def result_charts(results: Sequence[Result]) -> list[Chart]:
    speedups = [
        IntervalPoint(
            each.case_id,
            best.speedup,
            best.low,
            best.high,
            speedup_tone(each, best),
            f"over {best.name}" + ", not checked" * (each.checked is False),
        )
        for each in results
        if each.speedup and (best := each.headline)
    ]
    timings = [
        IntervalPoint(each.title, each.value, each.low or each.value, each.high or each.value)
        for each in results
        if each.value and each.unit == SECONDS and not each.baselines
    ]
    charts = []
    if speedups:
        charts.append(_chart("speedups", "Speedup over the fastest baseline", speedups, times, 1))
    if timings:
        charts.append(_chart("times", "Time of the cases without a baseline", timings, amount))
    return charts


def _chart(
    name: str,
    title: str,
    points: Sequence[IntervalPoint],
    show: Callable[[float], str],
    reference: float | None = None,
) -> Chart:
    caption = "We are 95% sure that each true value lies on its bar. The axis is logarithmic."
    if reference is not None:
        caption += f" Right of the {reference:g}× line is faster; a hollow mark may be a tie."
    if len(points) > MAX_ROWS:
        half = MAX_ROWS // 2
        caption += f" These are the {half} lowest and {half} highest of {len(points):,} cases."
        ranked = sorted(points, key=lambda point: point.value)
        points = ranked[:half] + ranked[-half:]
    return Chart(name, title, caption, interval_figure(points, show, reference))
