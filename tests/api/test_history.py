"""Finding series and reading their histories."""

import csv
import io
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from speedgate.analysis.changes.levels import find_steps
from speedgate.history.schemas import HistoryRange, SeriesSearch
from speedgate.history.service import (
    CONTEXT,
    find_series,
    history_around,
    read_history,
    read_neighbours,
    read_overlays,
)
from speedgate.model import Direction, Landmark, NotFound, Point, RunStatus
from tests.histories import store
from tests.records import run_of, timing, untimed
from tests.support import only_sqlite

START = datetime(2024, 3, 1, 12, tzinfo=UTC)


def on_day(day, *results, **fields):
    return run_of(*results, date=START + timedelta(days=day), commit=f"c{day}", **fields)


def values(history):
    return [point.value for point in history.points]


def test_a_history_has_points_gaps_steps_and_versions_in_commit_order(database, api):
    days = [on_day(day, timing(2 if day < 6 else 3, baseline=6)) for day in range(12)]
    days[3] = on_day(3, untimed("incorrect", message="=wrong\nTraceback"))
    facts = {0: {"torch": "1", "os": "a"}, 1: {"os": "a"}, 6: {"torch": "2", "numpy": "9"}}
    days = [replace(run, environment=facts.get(day, {})) for day, run in enumerate(days)]
    strays = [{"branch": "other"}, {"testbed": "other"}, {"status": RunStatus.CANCELLED}]
    store(database, [*days[::-1], *(on_day(20, timing(99), **each) for each in strays)])

    found = api.http.get("/api/v1/series/1").json()
    assert [point["value"] for point in found["points"]] == [2] * 5 + [3] * 6
    assert [point["baselines"][0]["speedup"] for point in found["points"]] == [3] * 5 + [2] * 6
    (gap,) = found["gaps"]
    assert gap["commit"] == "c3"
    assert gap["status"] == "incorrect"
    assert gap["message"] == "=wrong"
    step = {"previous": 7, "run": 6, "before": 2, "after": 3, "change": 0.5, "better": False}
    assert found["steps"] == [step]
    assert found["versions"] == [{"run": 6, "name": "torch", "before": "1", "after": "2"}]

    page = api.http.get("/series/1").text
    assert "+50.0%, worse: 2.00 → 3.00 s" in page
    assert 'href="/compare?base=7&amp;head=6&amp;q=' in page

    rows = list(csv.DictReader(io.StringIO(api.http.get("/api/v1/series/1?format=csv").text)))
    assert [row["commit"] for row in rows] == [f"c{day}" for day in range(12)]
    assert rows[3]["value"] == ""
    assert rows[3]["speedup"] == ""
    assert rows[3]["message"] == "'=wrong"
    assert rows[6]["step"] == "1.0"
    assert rows[6]["versions"] == "torch 1 → 2"

    with pytest.raises(NotFound):
        read_history(database.within("other"), 1, HistoryRange())
    assert find_series(database.within("other"), SeriesSearch()) == ([], False)


def test_a_history_is_bounded_by_days_and_pages_back_through_equal_dates(database, api):
    store(database, [on_day(value // 3, timing(value + 1)) for value in range(9)])
    seen, address = [], "/api/v1/series/1?limit=2"
    while address:
        response = api.http.get(address)
        seen.insert(0, [point["value"] for point in response.json()["points"]])
        address = response.links.get("next", {}).get("url")
    assert seen == [[1], [2, 3], [4, 5], [6, 7], [8, 9]]
    for window, expected in [
        (HistoryRange(since="2024-03-02", until="2024-03-02"), [4, 5, 6]),
        (HistoryRange(since="0001-01-01", until="9999-12-31", through=2), [1, 2]),
        (HistoryRange(until="2024-03-01", through=8), [1, 2, 3]),
    ]:
        assert values(read_history(database, 1, window)) == expected


def test_search_and_trends(database, api):
    def found(**search):
        return [each.name for each in find_series(database, SeriesSearch(**search))[0]]

    memory = timing(7, "heap", metric="memory", unit="bytes", suite="other")
    sort = {"params": {"kind": "Größe", "n": 10}}
    runs = [
        on_day(day, timing(day + 1, "sort", **sort), timing(day + 1, "a_b", source=str(day > 32)))
        for day in range(35)
    ]
    runs += [
        on_day(35, untimed("failed", "a_b"), timing(1, "axb"), memory),
        on_day(36, timing(99, "sort", **sort), status=RunStatus.CANCELLED),
        on_day(37, timing(5, "sort", **sort), branch="a-fix", testbed="arm"),
        *(on_day(day, timing(6, "sort", **sort), branch="trunk", testbed="arm") for day in (1, 2)),
    ]
    store(database, runs)
    assert found(q="n=10 GRÖSSE") == ["sort", "sort"]
    assert found(q="a_b") == ["a_b"]
    assert found(q="%") == []
    assert found(q="sort heap") == []
    assert found(q="memory") == found(metric="memory") == found(suite="other") == ["heap"]
    assert found(testbed="arm") == found(branch="a-fix") == ["sort"]

    first = api.http.get("/api/v1/series?limit=3")
    last = api.http.get(first.links["next"]["url"])
    trends = {(each["name"], each["testbed"]): each for each in first.json() + last.json()}
    assert len(trends) == 5
    assert last.links == {}
    assert trends["sort", "box"]["values"] == list(range(6, 36))
    assert trends["a_b", "box"]["values"] == [34, 35, None]
    assert trends["a_b", "box"]["status"] == "failed"
    arm = trends["sort", "arm"]
    assert arm["branch"] == "trunk"
    assert arm["values"] == [6, 6]
    history = read_history(database, arm["id"], HistoryRange())
    neighbours = read_neighbours(database, history)
    assert history.branch == "trunk"
    assert neighbours.branches == ["trunk", "a-fix"]
    assert [each.testbed for each in neighbours.siblings] == ["box"]


@only_sqlite
def test_overlays_and_ranges_keep_to_the_time_shown(database):
    runs = [on_day(day, timing(day + 1)) for day in range(200)]
    store(database, [*runs, *(on_day(day, timing(day), branch="b") for day in (5, 198, 230))])
    for window, expected in [
        (HistoryRange(limit=10), [198, 230]),
        (HistoryRange(through=100), [5]),
    ]:
        (overlay,) = read_overlays(database, read_history(database, 1, window), window, [(1, "b")])
        assert values(overlay) == expected
    good, bad = (Landmark(run=day + 1, commit=None, date=runs[day].date) for day in (80, 90))
    around = values(history_around(database, 1, "main", good, bad))
    assert around == list(range(81 - CONTEXT, 91 + CONTEXT))


@pytest.mark.parametrize(
    ("before", "after", "direction", "source", "expected"),
    [
        (4, 2, "lower", None, [(-0.5, True)]),
        (4, 2, "higher", None, [(-0.5, False)]),
        (-4, -2, "higher", None, [(0.5, True)]),
        (0, 5, "lower", None, [(None, False)]),
        (4, 2, "lower", "edited", []),
    ],
)
def test_the_size_of_a_step(before, after, direction, source, expected):
    same = {"commit": None, "dirty": False, "date": START, "low": None, "high": None, "exact": True}
    points = [
        Point(run=run, value=value, source=digest, direction=Direction(direction), **same)
        for run, (value, digest) in enumerate([(before, None)] * 8 + [(after, source)] * 8)
    ]
    assert [(step.change, step.better) for step in find_steps(points)] == expected


def test_bad_questions_are_explained(database, api):
    store(database, [on_day(0, timing(1))])
    for path, status, text in [
        ("/9", 404, "there is no series 9"),
        (f"/{10**30}", 404, "there is no series"),
        ("/1?through=9", 404, "there is no run 9"),
        (f"/1?through={10**30}", 422, "through"),
        ("/1?limit=10001", 422, "10000"),
        ("/1?since=2024-02-02&until=2024-02-01", 422, "swap them"),
        ("/1?since=yesterday", 422, "since"),
        ("/1?branch=%00", 422, "branch"),
        (f"?after={10**30}", 422, "after"),
        ("?suite=%00", 422, "suite"),
    ]:
        answer, page = api.http.get(f"/api/v1/series{path}"), api.http.get(f"/series{path}")
        assert answer.status_code == status
        assert page.status_code == (404 if status == 404 else 400)
        assert text in answer.json()["detail"]
        assert text.lower() in page.text.lower()
    assert "Did you mean branch?" in api.http.get("/api/v1/series/1?brnach=a").text
    assert api.http.get(f"/api/v1/series?after={2**63 - 1}&q=%ED%A0%80").json() == []
