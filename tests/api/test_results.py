"""A run's results by the page, and running it again."""

import csv
import io
from dataclasses import replace

import pytest

from speedgate.access.model import Project
from speedgate.access.projects import create_project
from speedgate.model import BYTES, now
from speedgate.runs.queries import workers
from tests.records import stored, timing, untimed
from tests.support import only_sqlite

RESULTS = (
    timing(2.0, "sort", baseline=8.0, params={"n": 1000}, rsd=0.02),
    timing(1.0, "sort", baseline=0.25, params={"n": 200}, rsd=0.3),
    untimed("incorrect", "wrong"),
    timing(3.0, "Scan", baseline=3.0),
    timing(4.0, "heap", baseline=36.0, suite="other"),
    timing(500.0, "heap", baseline=50_000.0, suite="other", metric="peak_memory", unit=BYTES),
)
SELECTIONS = {
    "": [2, 1, None, 3, 4, 500],
    "q=&suite=&status=&sort=": [2, 1, None, 3, 4, 500],
    "q=N%3D2+SORT": [1],
    "q=peak": [500],
    "q=%25": [],
    "suite=other": [4, 500],
    "suite=other&metric=time": [4],
    "status=incorrect": [None],
    "standing=faster": [2, 4],
    "standing=tie": [3],
    "standing=slower": [1],
    "sort=value": [1, 2, 3, 4, 500, None],
    "sort=-value": [500, 4, 3, 2, 1, None],
    "sort=-rsd": [1, 2, None, 3, 4, 500],
    "sort=speedup&metric=time": [1, 3, 2, 4, None],
    "sort=case&suite=suite": [3, 1, 2, None],
}


@only_sqlite
def test_results_and_reports_are_filtered_and_sorted_alike(api, database):
    url = f"/api/v1/runs/{stored(database, *RESULTS)}"
    for query, values in SELECTIONS.items():
        listed = api.http.get(f"{url}/results?{query}").json()
        assert [each["value"] for each in listed["results"]] == values, query
        assert listed["total"] == len(values)
        rows = csv.DictReader(io.StringIO(api.http.get(f"{url}/report?format=csv&{query}").text))
        assert [float(row["value"]) if row["value"] else None for row in rows] == values, query
    for query in ("sort=size", "page=0", f"page={10**30}", "q=%00", "standin=tie", "limit=501"):
        refusal = api.http.get(f"{url}/results?{query}")
        assert refusal.status_code == 422
        assert refusal.json()["errors"][0]["field"] == query.partition("=")[0]


@only_sqlite
def test_geomeans_cover_every_page_and_leave_memory_out(api, database):
    url = f"/api/v1/runs/{stored(database, *RESULTS)}"
    listed = api.http.get(f"{url}/results?limit=4&page=2").json()
    assert [each["value"] for each in listed["results"]] == [4, 500]
    assert listed["total"] == 6
    assert listed["geomeans"] == pytest.approx({"suite": 1, "other": 9})
    assert api.http.get(f"{url}/results?page=9").json()["results"] == []

    memory = [replace(RESULTS[-1], name=name) for name in "ab"]
    report = api.http.get(f"/api/v1/runs/{stored(database, *memory)}/report").text
    assert "| ratio |" in report
    assert "speedup" not in report
    assert "geomean" not in report


def test_samples_come_with_one_result_only(api, database):
    sampled = timing(1.0, samples={"candidate": ((1.0, 1.1), (0.9,))})
    url = f"/api/v1/runs/{stored(database, timing(2.0, 'other'), sampled)}/results"
    _, listed = api.http.get(url).json()["results"]
    assert listed["samples"] == {}
    opened = api.http.get(f"{url}/{listed['series']}").json()
    assert opened == listed | {"samples": {"candidate": [[1.0, 1.1], [0.9]]}}

    create_project(database, Project(name="other"))
    without = f"/api/v1/runs/{stored(database, timing(2.0, 'other'))}/results/{listed['series']}"
    for absent in (without, f"{url}/{10**30}", f"/projects/other{url}/{listed['series']}"):
        assert api.http.get(absent).status_code == 404


@only_sqlite
def test_a_rerun_queues_the_same_request(api, database):
    with database.write() as connection:
        workers.save(connection, workers.WorkerRecord("w", "big", {}, ["lib"], now()))
    plain = {"preset": "full", "filter": "sum", "pool": "big", "profile": True, "memory": True}
    paired = plain | {"repository": "lib", "head": "topic", "base": "v1", "threshold": "150%"}
    for fields in (plain, paired):
        first = api.run(api.submit("symbolic", **fields))
        response = api.http.post(f"/api/v1/runs/{first['id']}/rerun")
        assert response.status_code == 202
        again = api.http.get(response.headers["Location"]).json()
        assert {name for name in first if first[name] != again[name]} == {"id", "created", "date"}


@only_sqlite
def test_a_rerun_that_no_worker_could_measure_says_why(api, database):
    cases = {
        "imported from asv": {"tool": "asv"},
        "speedgate compare": {"paired": True},
        "never a PATH": {"python": "nightly"},
        "speedgate worker --suite": {"suites": ("mine",)},
        "a branch, a tag or a commit": {"repository": "lib", "paired": True, "head_ref": "--help"},
        "Submit the range again": {"repository": "lib"},
        "a pool's name": {"pool": "no such"},
    }
    for words, fields in cases.items():
        run_id = stored(database, **{"suites": ("symbolic",)} | fields)
        refusal = api.http.post(f"/api/v1/runs/{run_id}/rerun")
        assert refusal.status_code == 409
        assert words in refusal.json()["detail"]
    assert api.http.get("/api/v1/runs?status=queued").json() == []
    assert api.http.post("/api/v1/runs/99/rerun").status_code == 404


def test_a_metric_can_be_named_or_asked_for_by_the_memory_flag(api):
    for asked in ({"memory": True}, {"metrics": ["peak_memory"]}):
        run = api.run(api.submit("symbolic", **asked))
        assert run["metrics"] == ["peak_memory"]
        assert run["memory"] is True
    refused = api.http.post("/api/v1/runs", json={"suites": ["symbolic"], "metrics": ["peak"]})
    assert refused.status_code == 422
    assert "peak_memory, time" in refused.json()["detail"]
