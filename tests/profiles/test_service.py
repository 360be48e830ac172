"""Breakdowns of stored profiles: the use case, the API and the page."""

import math
from dataclasses import replace

import pytest

from speedgate.analysis.timing.profiles import condensed, views
from speedgate.gate.service import gate
from speedgate.gate.tables import gate_document
from speedgate.model import Base, Entry, NotFound, Policy, Profile, Profiler, Refused, Status
from speedgate.profiles.service import explain, profiled_cases
from speedgate.profiles.tables import shortened, why_document
from speedgate.render.markdown import markdown
from speedgate.runs.serialization import digest, write_export
from speedgate.runs.service import read_run
from tests.records import run_of, stored, timing, untimed
from tests.support import only_sqlite

OUTSIDE = "(outside operators)"


def seen(milliseconds, profiler=Profiler.OPERATORS):
    entries = (Entry(name=name, seconds=ms / 1e3, calls=2) for name, ms in milliseconds.items())
    return Profile(profiler=profiler, entries=tuple(entries))


STOCK = seen({"mm": 30, "scatter_add": 50, "relu": 20})
OURS = seen({"mm": 30, "fused": 4, "relu": 26})


def profiled(name="work", ours=OURS, **fields):
    profiles = {"candidate": (ours,), "stock": (STOCK,)}
    return timing(0.06, name, baseline=0.1, **{"profiles": profiles} | fields)


def paired(name, slowdown):
    base = Base(status=Status.OK, log_ratios=(math.log(slowdown),) * 6)
    profiles = {"candidate": (STOCK,), "(base)": (OURS,), "stock": (STOCK,)}
    return timing(0.1, name, baseline=0.1, base=base, profiles=profiles)


def differences(breakdown):
    return [(line.name, round(line.difference * 1e3)) for line in breakdown.views[0].lines]


def test_disturbed_turns_are_left_out_and_a_rare_entry_is_averaged():
    turns = [{"a": (1, 1)}, {"a": (90, 1)}, {"a": (1, 1), "rare": (0.5, 1)}, {"a": (9, 1)}]
    assert condensed(Profiler.PYTHON, turns).entries == (
        Entry(name="a", seconds=1, calls=1),
        Entry(name="rare", seconds=0.25, calls=0.5),
    )


@pytest.mark.parametrize(("outside", "first"), [(1, "operators"), (99, "python")])
def test_operators_come_first_only_where_they_take_most_of_the_time(outside, first):
    side = [seen({"mm": 10, OUTSIDE: outside}), seen({"f": 5}, Profiler.PYTHON)]
    assert views(side, side)[0].profiler == first


def test_a_view_of_both_sides_comes_before_a_view_of_one():
    python = seen({"f": 5}, Profiler.PYTHON)
    found = views([STOCK, python], [python])
    assert [(view.profiler, view.after) for view in found] == [
        ("python", 0.005),
        ("operators", None),
    ]


def test_the_largest_difference_comes_first(database):
    run_id = stored(database, profiled(), timing(1, "plain"), profile=True)
    (breakdown,) = explain(database, run_id).breakdowns
    assert differences(breakdown) == [("scatter_add", -50), ("relu", 6), ("fused", 4), ("mm", 0)]
    scatter = breakdown.views[0].lines[0]
    assert scatter.before.share == pytest.approx(0.5)
    assert scatter.after is None
    assert differences(shortened(breakdown, 1)) == [("scatter_add", -50), ("(3 others)", 10)]
    assert profiled_cases(database, run_id) == ["suite/work"]


def test_profiles_are_read_only_with_the_samples_and_survive_an_export(database):
    run_id = stored(database, profiled(), profile=True)
    assert read_run(database, run_id).results[0].profiles == {}
    whole = read_run(database, run_id, samples=True)
    assert whole.results[0].profiles == profiled().profiles
    assert digest(whole) == digest(whole.without_samples())
    with pytest.raises(NotFound):
        explain(database.within("other"), run_id)


@only_sqlite
def test_the_markdown_has_the_columns_of_a_profiler(database):
    text = markdown(why_document(explain(database, stored(database, profiled(), profile=True))))
    assert "### suite/work: stock (100 ms) → your code (60.0 ms)" in text
    assert "| operator | before: self CPU % | self CPU (ms) | average (ms) | calls | after" in text
    assert "| relu | 20.0% | 20.0 | 10.0 | 2 | 43.3% | 26.0 | 13.0 | 2 | +6.00 |" in text
    assert "| total |  | 100 |  |  |  | 60.0 |  |  | -40.0 |" in text


@only_sqlite
def test_every_baseline_is_broken_down_unless_one_is_chosen(api, database):
    one = profiled()
    faster = replace(one.baselines[0], name="csr", value=0.08)
    profiles = one.profiles | {"csr": (seen({"spmm": 80}),)}
    both = replace(one, baselines=(faster, *one.baselines), profiles=profiles)
    run_id = stored(database, both, profile=True)
    assert [each.before.name for each in explain(database, run_id).breakdowns] == ["csr", "stock"]
    for query, expected in [("", ["spmm", "scatter"]), ("baseline=csr", ["spmm"])]:
        for path in (f"/runs/{run_id}/why?", f"/api/v1/runs/{run_id}/why?format=markdown&"):
            said = api.http.get(path + query).text
            assert [name for name in ("spmm", "scatter") if name in said] == expected


@only_sqlite
def test_a_paired_run_sets_head_against_its_base_unless_told_otherwise(database):
    run_id = stored(database, paired("work", 2), profile=True, paired=True)
    (breakdown,) = explain(database, run_id).breakdowns
    assert breakdown.before.name == "base"
    assert breakdown.after.name == "head"
    assert breakdown.before.seconds == pytest.approx(0.05)
    assert differences(breakdown)[0] == ("scatter_add", 50)
    assert explain(database, run_id, baseline="stock").breakdowns[0].before.name == "stock"
    with pytest.raises(Refused, match=r"choose from \(base\), stock"):
        explain(database, run_id, baseline="stokc")


@only_sqlite
def test_the_gate_explains_only_the_rows_that_regressed(database):
    run_id = stored(database, paired("same", 1), paired("slow", 2), profile=True, paired=True)
    report = gate(database, run_id, Policy())
    assert [each.name for each in report.breakdowns] == ["slow"]
    assert "| scatter_add |  |  |  |  | 50.0% | 50.0 |" in markdown(gate_document(report))


def test_one_run_against_another(database):
    old = stored(database, profiled(ours=STOCK), untimed("incorrect", "b"), profile=True)
    new = stored(database, profiled(), profiled("b"), profile=True, testbed="other")
    both, alone = explain(database, new, against=old).breakdowns
    assert differences(both)[0] == ("scatter_add", -50)
    assert both.notes == ("The machines differ: box → other.",)
    assert alone.before is None
    assert alone.views[0].before is None
    assert f"Run {old} has no profile" in alone.notes[0]


@only_sqlite
def test_a_case_without_a_profile_says_why(database):
    run_id = stored(database, profiled(), untimed("incorrect", "wrong"), profile=True)
    explanation = explain(database, run_id, case="wrong")
    assert explanation.breakdowns == ()
    assert explanation.notes == ("suite/wrong has no profile: its status is incorrect.",)
    assert "ask for a profile" in explain(database, stored(database, timing(1))).notes[0]


@only_sqlite
def test_a_whole_id_selects_one_case_and_a_long_list_is_cut(database):
    run_id = stored(database, *(profiled("w" * n) for n in range(1, 13)), profile=True)
    assert len(explain(database, run_id, case="suite/w").breakdowns) == 1
    explanation = explain(database, run_id, case="w")
    assert len(explanation.breakdowns) == 10
    assert len(explanation.cases) == 12
    assert "first 10 of 12" in explanation.notes[0]


@only_sqlite
def test_over_http(api, database):
    hostile = seen({"<script>|`x`": 7, "zero": 0})
    run_id = stored(database, profiled(), profiled("<i>", ours=hostile), profile=True)
    why, page = f"/api/v1/runs/{run_id}/why", f"/runs/{run_id}/why"
    line = api.http.get(why).json()["breakdowns"][0]["views"][0]["lines"][0]
    before = {"share": pytest.approx(0.5), "seconds": 0.05, "calls": 2}
    assert line == {"name": "scatter_add", "before": before, "after": None, "difference": -0.05}

    escaped = r"| \<script\>\|\`x\` |"
    assert escaped in api.http.get(why, params={"format": "markdown"}).text
    report = f"/api/v1/runs/{run_id}/report"
    assert escaped in api.http.get(report).text
    assert escaped not in api.http.get(report, params={"q": "work"}).text

    html = api.http.get(page, params={"case": "suite/<i>", "against": ""}).text
    assert "&lt;script&gt;|`x`" in html
    assert "<i>" not in html
    assert html.index("scatter_<wbr>add") < html.index("relu")
    assert "recorded no profiles" in api.http.get(f"/runs/{stored(database, timing(1))}/why").text

    for query, status in [
        ("case=nothing%00", 404),
        (f"against={10**30}", 404),
        ("against=x", 400),
        ("baseline=nothing", 400),
    ]:
        assert api.http.get(f"{page}?{query}").status_code == status, query
        assert api.http.get(f"{why}?{query}").status_code in (status, 422), query
    assert api.http.get(f"{why}?baseline=stock&against={run_id}").status_code in (400, 422)


@only_sqlite
def test_a_faulty_profile_is_refused(api):
    for result, cause in [
        (profiled(ours=seen({"a": -1})), "negative"),
        (profiled(ours=seen({"a\0": 1})), "NUL"),
        (profiled(ours=seen(dict.fromkeys(map(str, range(201)), 1))), "limit of 200"),
        (profiled(ours=Profile(profiler=Profiler.PYTHON, entries=OURS.entries * 2)), "twice"),
        (profiled(metric="peak_memory"), "only a time"),
    ]:
        answer = api.http.post("/api/v1/imports", content=write_export([run_of(result)]))
        assert answer.is_client_error, answer.text
        assert cause in answer.text, answer.text
