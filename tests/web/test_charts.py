import math

import pytest

from speedgate.runs.outline import MOST_CHARTED, Outline
from speedgate_web.charts.results import result_charts
from speedgate_web.charts.samples import MAX_MARKS, process_charts, spread_chart
from speedgate_web.charts.scaling import curves, scaling_chart
from tests.web.samples import broken, timed


def charted(results):
    return result_charts(results, Outline.of(results))


def labels(chart):
    return chart.figure["layout"]["yaxis"]["ticktext"]


def test_each_correct_case_is_in_one_chart_and_an_incorrect_one_in_none():
    speedups, times = charted([timed("fast", 4), broken("wrong", "no"), timed("bare")])
    assert labels(speedups) == ["s/fast"]
    assert labels(times) == ["s/bare"]
    assert charted([broken("wrong", "no")]) == []


def test_error_bars_span_the_interval():
    (chart,) = charted([timed("fast", 4)])
    (trace,) = chart.figure["data"]
    assert trace["x"] == [4]
    assert 4 + trace["error_x"]["array"][0] == pytest.approx(4 * 1.1)
    assert 4 - trace["error_x"]["arrayminus"][0] == pytest.approx(4 / 1.1)


def test_gains_losses_and_ties_differ_in_shape_as_well_as_colour():
    (chart,) = charted([timed("gain", 4), timed("loss", 0.5), timed("tie", 1.01)])
    assert len({trace["marker"]["symbol"] for trace in chart.figure["data"]}) == 3


@pytest.mark.parametrize("speedup", [1e-30, 0.02, 1, 1.3, 7, 45, 900, 1e30])
def test_the_axis_holds_the_reference_line_and_a_readable_number_of_ticks(speedup):
    (chart,) = charted([timed("case", speedup)])
    axis = chart.figure["layout"]["xaxis"]
    low, high = axis["range"]
    assert axis["type"] == "log"
    assert low < min(0, math.log10(speedup)) <= max(0, math.log10(speedup)) < high
    assert "1×" in axis["ticktext"]
    assert 2 <= len(axis["ticktext"]) <= 9


def test_a_large_run_is_charted_by_its_extremes_and_says_so():
    (chart,) = charted([timed(f"case{n}", n) for n in range(1, 5001)])
    assert len(labels(chart)) == MOST_CHARTED
    assert {"s/case1", "s/case5000"} <= set(labels(chart))
    assert "5,000 cases" in chart.caption


def test_a_ratio_of_memory_is_no_speedup():
    assert charted([timed("heap", 4, metric="peak_memory", unit="bytes")]) == []


def test_a_curve_has_a_line_for_each_variant_and_one_numeric_parameter():
    results = [
        timed("sort", n, value=n * 1e-3, params={"n": written, "kind": kind})
        for kind in ("a", "b")
        for n, written in ((1000, "1e3"), (10, "10"), (100, 100))
    ]
    first, second = map(scaling_chart, curves(results))
    assert first.title == "s/sort[kind=a] by n"
    assert second.title == "s/sort[kind=b] by n"
    ours, theirs = first.figure["data"]
    assert ours["name"] == "your code, slope 1.00"
    assert theirs["name"] == "plain, slope 2.00"
    assert ours["x"] == [10, 100, 1000]
    assert ours["y"] == pytest.approx([10, 100, 1000])
    assert ours["line"]["dash"] != theirs["line"]["dash"]
    layout = first.figure["layout"]
    assert layout["xaxis"]["type"] == "log"
    assert layout["yaxis"]["type"] == "log"
    assert layout["yaxis"]["title"]["text"] == "time (ms)"


@pytest.mark.parametrize("size", [0, -1, True, None, "big", "nan", "inf", 10**400, "4"])
def test_a_curve_needs_two_different_positive_numbers(size):
    assert curves([timed("sort", params={"n": n}) for n in (4, size)]) == []


def test_samples_are_drawn_by_process_with_their_medians():
    (chart,) = process_charts(timed("a"), {"candidate": ((1.0, 3.0, 2.0), (5.0,))})
    cloud, medians = chart.figure["data"]
    assert [round(x) for x in cloud["x"]] == [1, 1, 1, 2]
    assert cloud["y"] == (1, 3, 2, 5)
    assert medians["y"] == [2, 2, None, 5, 5, None]


def test_many_samples_are_thinned_but_keep_their_outlier():
    values = [1.0] * 100_000
    values[777] = 9.0
    (chart,) = process_charts(timed("a"), {"candidate": (tuple(values),)})
    drawn = chart.figure["data"][0]["y"]
    assert len(drawn) <= MAX_MARKS + 2
    assert max(drawn) == 9
    assert "100,000 samples, of which" in chart.caption


def test_samples_that_a_logarithmic_axis_cannot_hold_are_drawn_by_process_only():
    variants = {"candidate": ((0.0, -1.0),), "plain": ((1.0,),), "absurd": ((1e308, 1e308),)}
    assert spread_chart(timed("a"), variants) is None
    assert [each.title for each in process_charts(timed("a"), variants)] == ["candidate", "plain"]
