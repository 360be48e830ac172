"""Parameters as columns, a paired run's table, and what is spread across columns."""

import csv
import io
import math
from dataclasses import replace

import pytest

from speedgate.gate.run_report import run_document, run_spreadsheet
from speedgate.gate.service import gate, preview
from speedgate.gate.tables import gate_document
from speedgate.model import Base, Direction, Policy, Rule, Status
from speedgate.render.markdown import markdown
from speedgate.render.spreadsheet import spreadsheet
from speedgate.render.terminal import terminal
from speedgate.runs.flat import flat_run
from speedgate.runs.schemas import ResultFilter
from tests.records import paired, run_of, stored, timing, untimed
from tests.support import only_sqlite

COUNTED = {"metric": "instructions", "unit": "valgrind instructions"}


def titles(table):
    return [": ".join(filter(None, (each.group, each.title))) for each in table.columns]


def texts(table):
    return [[cell.text for cell in row] for row in table.rows]


def tables(*results, across=None, **fields):
    return run_document(run_of(*results, **fields), ResultFilter(across=across)).tables


def test_benchmarks_share_a_table_only_while_it_stays_narrow():
    first, second = tables(
        timing(1, "a", params={"n": 1}),
        timing(1, "wide", params={"rows": 2, "width": 3, "dtype": "f32"}),
        timing(1, "b", params={"kind": "", "n": None}),
        timing(1, "c"),
    )
    assert titles(first)[:3] == ["case", "n", "kind"]
    assert [row[:3] for row in texts(first)] == [["a", "1", ""], ["b", "None", '""'], ["c", "", ""]]
    assert titles(second)[:4] == ["case", "rows", "width", "dtype"]


def test_of_very_many_parameters_those_that_never_vary_are_written_once():
    fixed = {f"p{number}": number for number in range(6)}
    run = run_of(*(timing(1, params=fixed | {"n": n}) for n in (1, 2)))
    assert titles(run_document(run).tables[0])[:3] == ["case", "n", "time (s)"]
    for render in (markdown, terminal):
        assert "In every row: p0=0, p1=1," in render(run_document(run))


def test_a_parameter_named_like_a_column_says_what_it_is():
    result = timing(1, params={"case": "x", "rsd": 2})
    assert titles(tables(result)[0])[:3] == ["case", "case (parameter)", "rsd (parameter)"]
    (row,) = csv.DictReader(io.StringIO(spreadsheet(flat_run(run_of(result)))))
    assert (row["case"], row["param:case"]) == ("work[case=x,rsd=2]", "x")


def test_parameters_stay_text():
    run = run_of(timing(1, params={"<a>|": "=1|<b>"}))
    for across in (None, "<a>|"):
        text = markdown(run_document(run, ResultFilter(across=across)))
        assert r"\<a\>\|" in text
        assert r"=1\|\<b\>" in text
    assert spreadsheet(flat_run(run)).endswith(",'=1|<b>\r\n")


def test_a_paired_run_has_old_against_new_and_then_its_baselines():
    main, baselines = tables(
        paired(0.0023, 0.001, "add", params={"n": 5}, baseline=0.004),
        paired(0.002, 0.002, "sum", params={"n": 5}),
        paired=True,
    )
    assert titles(main) == ["case", "n", "old (ms)", "RSD", "new (ms)", "RSD", "speedup", "verdict"]
    assert texts(main) == [
        ["add", "5", "2.30", "3.0%", "1.00", "2.0%", "2.30×", "improved"],
        ["sum", "5", "2.00", "3.0%", "2.00", "2.0%", "1.00×", "unchanged"],
    ]
    assert [(row[0], row[-2]) for row in texts(baselines)] == [("add", "4.00×")]


def test_code_that_may_be_wrong_has_no_speedup_in_any_metric():
    other = paired(2, 1, "other")
    other = replace(other, base=replace(other.base, output_differs=True))
    wrong = replace(untimed("incorrect", "wrong"), base=Base(status=Status.OK))
    (table,) = tables(other, paired(2000, 1000, "other", **COUNTED), wrong, paired=True)
    shown = markdown(run_document(run_of(other, wrong, paired=True)))
    assert not any("×" in text for row in texts(table) for text in row)
    assert "output differs" in shown
    assert "**incorrect**" in shown


def test_a_higher_rate_is_a_ratio_above_one():
    rate = paired(100, 200, metric="rate", unit="ops/s", direction=Direction.HIGHER)
    assert texts(tables(rate, paired=True)[0])[0][-2:] == ["2.00×", "improved"]


@only_sqlite
def test_the_verdicts_follow_the_runs_threshold_and_then_its_latest_report(api, database):
    results = paired(1, 1.03, "small"), paired(1, 2, "ignored")
    run = stored(database, *results, paired=True, threshold=0.02)

    def report():
        return api.http.get(f"/api/v1/runs/{run}/report").text

    assert "**0.971×** | **regressed**" in report()
    gate(database, run, Policy(threshold=0.1, rules=(Rule(match="ignored", ignore=True),)))
    assert "0.971× | unchanged" in report()
    assert "0.500× | not judged" in report()


def test_a_parameter_is_spread_across_the_columns_in_order():
    spread, rest = tables(
        timing(0.001, baseline=0.004, params={"n": 1, "threads": 10}),
        timing(0.002, baseline=0.004, params={"threads": 2, "n": 1}),
        replace(untimed("failed"), params={"n": 2, "threads": 10}),
        timing(1, "plain"),
        across="threads",
    )
    assert titles(spread)[1:5] == [
        "n",
        "threads=2: time (ms)",
        "threads=2: RSD",
        "threads=2: speedup over stock",
    ]
    assert texts(spread) == [
        ["work", "1", "2.00", "", "2.00×", "1.00", "", "4.00×"],
        ["work", "2", "", "", "", "failed", "", ""],
    ]
    assert texts(rest)[0][0] == "plain"


def test_columns_that_do_not_fit_a_terminal_go_below_the_others():
    run = run_of(*(paired(2, 1, params={"threads": n}) for n in (1, 2, 4, 8)), paired=True)
    lines = terminal(run_document(run, ResultFilter(across="threads")), width=90).splitlines()
    rows = [line for line in lines if line.startswith("work")]
    assert [row.count("2.00×") for row in rows] == [2, 2]
    assert max(map(len, rows)) <= 90


@only_sqlite
@pytest.mark.parametrize("path", ["/api/v1/runs/{}/report", "/runs/{}"])
def test_an_unknown_parameter_is_refused_with_the_known_ones(api, database, path):
    run = stored(database, timing(1, params={"n": 1, "threads": 2}))
    answer = api.http.get(path.format(run), params={"across": "thread"})
    assert answer.is_client_error
    assert "Did you mean threads? Known: n, threads." in answer.text


@only_sqlite
def test_one_cases_metrics_stand_side_by_side_and_a_small_count_is_legible(database):
    results = (
        paired(2_000_000, 2_010_000, noise=1e-5, **COUNTED),
        paired(0.001, 0.001, metric="cpu-time"),
        paired(0.002, 0.002),
    )
    run = stored(database, *results, paired=True)
    (judged,) = gate_document(preview(database, run, Policy(threshold=0.004))).tables
    (row,) = (dict(zip(titles(judged), each, strict=True)) for each in texts(judged))
    assert (row["time: head (ms)"], row["cpu-time: head (ms)"]) == ("2.00", "1.00")
    assert row["valgrind instructions: head"] == "2,010,000"
    assert row["valgrind instructions: change"] == "+0.50%"
    assert [each.text for each in judged.remarks] == ["regressed (default: threshold 0.4%)"]
    (table,) = tables(*results, paired=True)
    (row,) = (dict(zip(titles(table), each, strict=True)) for each in texts(table))
    assert (row["time: speedup"], row["valgrind instructions: ratio"]) == ("1.00×", "0.9950×")


@only_sqlite
def test_time_and_cpu_time_in_one_table_are_named(database):
    run = stored(database, paired(1, 2, "a"), paired(1, 3, "b", metric="cpu-time"), paired=True)
    (table,) = gate_document(preview(database, run, Policy())).tables
    assert [row[:2] for row in texts(table)] == [["suite/b", "cpu-time"], ["suite/a", "time"]]


def test_a_run_says_under_which_conditions_it_was_measured():
    fields = {"threads": (1, 2), "budget": 30.0, "python": "new", "base_python": "old"}
    lead = run_document(run_of(timing(1), load=math.pi, **fields)).lead
    assert lead[-1].endswith(
        "box; threads 1, 2; budget 30 s; python new; base python old; load average up to 3.1"
    )


def test_a_paired_runs_spreadsheet_has_the_old_figure_and_the_verdict():
    run = run_of(paired(2.0, 1.0), paired=True)
    (row,) = csv.DictReader(io.StringIO(spreadsheet(run_spreadsheet(run, run.results, None))))
    figures = [float(row[name]) for name in ("base_value", "value", "speedup_over_base")]
    assert (figures, row["verdict"]) == (pytest.approx([2, 1, 2], rel=0.02), "improved")
