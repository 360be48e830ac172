"""The overview, its twin, the list of runs and the badges, over HTTP."""

import html
import re
from dataclasses import replace
from datetime import timedelta
from urllib.parse import quote
from xml.etree import ElementTree

import pytest

from speedgate.access import projects
from speedgate.access.model import Project
from speedgate.model import Preset, now
from speedgate.overview import standings
from speedgate.runs.queries import workers
from tests.records import stored, timing, untimed
from tests.support import only_sqlite, serving
from tests.web.samples import HOSTILE
from tests.web.test_pages import listed, text


@pytest.fixture(autouse=True)
def team(database):
    projects.create_project(database, Project(name="team"))


def badge(api, path="suite", **query):
    """What its two halves say."""
    response = api.http.get(f"/badge/{quote(path)}.svg", params=query).raise_for_status()
    assert response.headers["Content-Type"] == "image/svg+xml"
    return [each.text for each in ElementTree.fromstring(response.text).iterfind(".//{*}text")]


@only_sqlite
def test_an_empty_project_is_told_commands_for_its_own_address_and_fills_in(api, database):
    page = api.http.get("/projects/team/")
    for command in ("run my_benchmarks.py", "import results.json"):
        assert f"speedgate {command} --server {api.url}/projects/team " in text(page)
    known = {"If-None-Match": page.headers["ETag"]}
    stored(database, timing(1))
    assert api.http.get("/projects/team/", headers=known).status_code == 304
    stored(database.within("team"), timing(1))
    assert "Suites on main" in text(api.http.get("/projects/team/", headers=known))


@only_sqlite
def test_the_page_and_its_twin_give_each_suite_its_figures(api, database):
    for value in (2, 1):
        many = (timing(value, str(n), baseline=4) for n in range(300))
        stored(database, *many, untimed("incorrect"), timing(3 / value, suite="bare"))
    page = api.http.get("/")
    assert "suite 4.00× 300 cases 99% 300 of 301" in text(page)
    assert "+100% speedup over 2 runs" in text(page)
    assert "+100% time over 2 runs" in text(page)
    assert "bare none unchecked 0 of 1" in text(page)
    assert listed(page) == [2, 1]
    twin = api.http.get(re.search(r'href="(/api/[^"]+)"', page.text)[1]).json()
    found = [(each["suite"], each["speedup"], each["incorrect"]) for each in twin["suites"]]
    assert found == [("bare", None, 0), ("suite", pytest.approx(4), 1)]
    assert [run["id"] for run in twin["runs"]] == [2, 1]


@only_sqlite
def test_nothing_of_another_tool_is_called_correct_or_said_to_have_taken_time(api, database):
    times = {"started": now(), "finished": now() + timedelta(microseconds=5)}
    run_id = stored(database, timing(1, baseline=2), untimed("failed", "b"), tool="asv", **times)
    stored(database, timing(1, baseline=2, suite="whole"), tool="asv")
    said = text(api.http.get("/"))
    assert "suite 2.00× 1 case 1 broken of 2" in said
    assert "whole 2.00× 1 case unchecked 0 of 1" in said
    assert not re.search(r"\d s\b", said)
    assert not re.search(">(correct|took)<", api.http.get(f"/runs/{run_id}").text)


@only_sqlite
def test_a_split_suite_is_compared_whole_and_has_a_badge_for_any_case(api, database):
    for commit, value in [("c1", 2), ("c2", 1)]:
        for name in "ab":
            stored(database, timing(value, name, baseline=4), tool="go", commit=commit)
    assert "/compare?base=1%2C2&amp;head=3%2C4" in api.http.get("/").text
    assert badge(api, case="a") == ["a", "4.00× speedup"]


@only_sqlite
def test_suites_are_paged_and_chosen_by_branch_and_testbed(api, database, monkeypatch):
    monkeypatch.setattr(standings, "PAGE_SIZE", 2)
    for testbed in ("a", "b", "c"):
        stored(database, timing(1), testbed=testbed, branch="topic")
    stored(database, timing(1), testbed="d")

    def testbeds(query):
        found = api.http.get(f"/api/v1/overview?{query}").json()["suites"]
        shown = re.findall(r'data-key="suite (\w)"', api.http.get(f"/?{query}").text)
        assert shown == [each["testbed"] for each in found]
        return "".join(shown)

    queries = ("", "base_branch=topic", "base_branch=topic&page=2", "base_branch=topic&testbed=b")
    assert list(map(testbeds, queries)) == ["d", "ab", "c", "b"]
    assert "No complete run" in text(api.http.get("/?base_branch=nowhere&testbed="))
    assert api.http.get("/?base_branch=%00").status_code == 400


@only_sqlite
def test_the_settings_name_the_base_branch_and_the_address(database):
    stored(database, timing(1, baseline=2))
    stored(database, timing(1, baseline=3), branch="develop")
    with serving(database, base_branches="next,develop", public_url="https://example.org/") as api:
        assert "(https://example.org/badge/suite.svg)" in text(api.http.get("/"))
        assert api.http.get("/api/v1/overview").json()["base_branch"] == "develop"
        assert badge(api) == ["suite", "3.00× speedup"]


def test_the_queue_and_the_workers_are_shown_and_a_heartbeat_is_no_news(api, database):
    def beat(name, pool, seen):
        with database.write() as connection:
            workers.save(connection, workers.WorkerRecord(name, pool, {"own": ""}, [], seen))

    beat("busy", "default", now())
    beat("lost", "gpu", now() - timedelta(hours=1))
    beat("ancient", "gpu", now() - timedelta(days=9))
    beat("gone", "gpu", None)
    for pool in ("default", "default", "gpu"):
        api.submit("symbolic", pool=pool)
    api.http.post("/projects/team/api/v1/runs", json={"suites": ["symbolic"]}).raise_for_status()
    found = api.http.get("/api/v1/workers").json()
    assert [(each["id"], each["alive"]) for each in found] == [("busy", True), ("lost", False)]
    assert api.http.get("/api/v1/overview").json()["pools"] == [
        {"name": "default", "workers": 1, "running": 0, "queued": 2},
        {"name": "gpu", "workers": 0, "running": 0, "queued": 1},
    ]
    page = api.http.get("/")
    assert re.findall(r"Nobody serves it. Start speedgate worker --pool (\w+)", text(page)) == [
        "gpu"
    ]
    beat("busy", "default", now())
    assert api.http.get("/", headers={"If-None-Match": page.headers["ETag"]}).status_code == 304


@only_sqlite
def test_the_list_keeps_its_old_addresses_and_offers_a_comparison(api, database):
    for branch in ("main", "topic", "main"):
        stored(database, timing(1), branch=branch, commit="abc")
    for query, ids in [("branch=topic", [2]), ("before=3", [2, 1]), ("status=", [3, 2, 1])]:
        old, new = (api.http.get(f"{path}?{query}") for path in ("/", "/runs"))
        assert old.text == new.text
        assert listed(old) == ids
    assert re.findall(r'name="base" value="(\d)"', new.text) == ["3", "2", "1"]
    assert "abc 2030-01-" in text(new)


@only_sqlite
def test_a_badge_gives_a_speedup_only_while_every_case_is_right(api, database):
    assert badge(api) == ["suite", "no data"]
    fast = timing(1, "fast", baseline=4, params={"n": 1})
    for results, words in [
        ([timing(1)], "no baseline"),
        ([timing(1, baseline=9, metric="size", unit="bytes")], "no baseline"),
        ([fast, timing(1, baseline=1)], "2.00× speedup"),
        ([fast, untimed("failed")], "1 case failed"),
        (
            [fast, timing(1, baseline=9), replace(untimed("incorrect"), metric="x")],
            "1 case incorrect",
        ),
    ]:
        stored(database, *results)
        assert badge(api) == ["suite", words]
    assert badge(api, case="work") == ["work", "incorrect"]
    assert badge(api, case="fast[n=1]") == ["fast[n=1]", "4.00× speedup"]
    assert badge(api, case="absent") == ["absent", "no data"]


def test_a_badge_chooses_its_branch_and_testbed_and_finds_a_case_of_either_preset(api, database):
    stored(database, timing(1, "big", baseline=7), testbed="new", preset=Preset.FULL)
    stored(database, timing(1, baseline=2), testbed="old")
    stored(database, timing(1, baseline=3), testbed="new")
    stored(database, timing(1, baseline=5), branch="topic")
    queries = [{}, {"testbed": "old"}, {"branch": "topic"}, {"case": "big"}, {"testbed": "box"}]
    assert [badge(api, **each)[1][:4] for each in queries] == [
        "3.00",
        "2.00",
        "5.00",
        "7.00",
        "no d",
    ]
    assert badge(api, "nul\0\ufffe") == ["nul\\x00\\ufffe", "no data"]


@only_sqlite
def test_the_offered_markdown_leads_to_the_badge_of_any_suite(api, database):
    names = sorted([HOSTILE, "example.org/a/../b.svg", "a) [b]?#%41 é", "..", "a\nb"])
    for testbed, speedup in [(HOSTILE, 2), ("other", 3)]:
        results = (timing(1, baseline=speedup, suite=name) for name in names)
        stored(database.within("team"), *results, testbed=testbed)
    page = api.http.get("/projects/team/")
    assert "<b>x</b>" not in page.text
    pattern = r"\[!\[speedup\]\(([^\s()<>]+)\)\]\((\S+)\)</pre>"
    addresses, targets = zip(*re.findall(pattern, html.unescape(page.text)), strict=True)
    assert set(targets) == {f"{api.url}/projects/team/"}
    responses = list(map(api.http.get, addresses))
    titles = [ElementTree.fromstring(each.text).find("{*}title").text for each in responses]
    assert titles == [f"{name}: {ratio}.00× speedup" for name in names for ratio in (2, 3)]
    again = api.http.get(addresses[0], headers={"If-None-Match": responses[0].headers["ETag"]})
    assert again.status_code == 304
    assert again.headers["Cache-Control"] == "max-age=300"
