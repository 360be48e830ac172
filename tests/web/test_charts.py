import math

import pytest

from speedgate_web.charts.results import MAX_ROWS, result_charts
from tests.web.samples import broken, timed


def labels(chart):
    return chart.figure["layout"]["yaxis"]["ticktext"]


def test_each_correct_case_is_in_one_chart_and_an_incorrect_one_in_none():
    speedups, times = result_charts([timed("fast", 4), broken("wrong", "no"), timed("bare")])
    assert (labels(speedups), labels(times)) == (["s/fast"], ["s/bare"])
    assert result_charts([broken("wrong", "no")]) == []


def test_error_bars_span_the_interval():
    (chart,) = result_charts([timed("fast", 4)])
    (trace,) = chart.figure["data"]
    assert trace["x"] == [4]
    assert 4 + trace["error_x"]["array"][0] == pytest.approx(4 * 1.1)
    assert 4 - trace["error_x"]["arrayminus"][0] == pytest.approx(4 / 1.1)


def test_gains_losses_and_ties_differ_in_shape_as_well_as_colour():
    (chart,) = result_charts([timed("gain", 4), timed("loss", 0.5), timed("tie", 1.01)])
    assert len({trace["marker"]["symbol"] for trace in chart.figure["data"]}) == 3


@pytest.mark.parametrize("speedup", [1e-30, 0.02, 1, 1.3, 7, 45, 900, 1e30])
def test_the_axis_holds_the_reference_line_and_a_readable_number_of_ticks(speedup):
    (chart,) = result_charts([timed("case", speedup)])
    axis = chart.figure["layout"]["xaxis"]
    low, high = axis["range"]
    assert axis["type"] == "log"
    assert low < min(0, math.log10(speedup)) <= max(0, math.log10(speedup)) < high
    assert "1×" in axis["ticktext"]
    assert 2 <= len(axis["ticktext"]) <= 9


def test_a_large_run_is_charted_by_its_extremes_and_says_so():
    (chart,) = result_charts([timed(f"case{n}", n) for n in range(1, 5001)])
    assert len(labels(chart)) == MAX_ROWS
    assert {"s/case1", "s/case5000"} <= set(labels(chart))
    assert "5,000 cases" in chart.caption
