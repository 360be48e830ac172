"""The pages of series, and the history chart."""

import json
import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from speedgate.model import Direction, Refused, Result, Status
from speedgate.settings import load_settings
from speedgate_web.charts.sparkline import sparkline
from tests.api.test_history import on_day
from tests.histories import examined, noisy, runs_of, store
from tests.records import timing, untimed
from tests.support import only_sqlite, serving
from tests.web.samples import HOSTILE

COMMITS = "https://example.org/lib/commit/{commit}"


def figure(api, query="", series=1):
    response = api.http.get(f"/series/{series}?{query}")
    assert response.status_code == 200, response.text
    return json.loads(re.search(r"data-figure='(.*?)'", response.text)[1])


def lines(drawn, axis="y"):
    return [each for each in drawn["data"] if each.get("yaxis") == axis and "customdata" in each]


def rivalled(value, **times):
    baselines = [
        replace(timing(value, baseline=time).baselines[0], name=name)
        for name, time in times.items()
    ]
    return timing(value, baselines=tuple(baselines))


@only_sqlite
def test_a_line_breaks_at_a_wrong_result_a_new_source_and_a_missing_baseline(database, api):
    results = [
        rivalled(1, old=2),
        untimed("incorrect"),
        rivalled(1, old=3, new=4),
        rivalled(1, old=9, new=5),
        replace(rivalled(2, old=20, new=12), source="edited"),
    ]
    store(database, [on_day(day, each) for day, each in enumerate(results)])
    drawn = figure(api)
    assert [each["y"] for each in lines(drawn)] == [[1, None, 1, 1, None, 2]]
    assert [each["y"] for each in lines(drawn, "y2")] == [[4, 5, None, 6]]
    assert lines(figure(api, "baseline=old"), "y2")[0]["y"] == [2, None, 3, 9, None, 10]
    marks = {each["name"]: each["x"] for each in lines(drawn, "y3")}
    assert marks == {"incorrect": [1], "benchmark changed": [4]}
    band = next(each for each in drawn["data"] if "fill" in each)
    assert band["y"][:3] == [pytest.approx(1.005), pytest.approx(1 / 1.005), None]
    assert lines(figure(api, "baseline=gone"), "y2") == []


@only_sqlite
def test_overlays_share_the_places_of_commits_and_differ_in_more_than_colour(database, api):
    runs = [on_day(day, timing(1)) for day in (0, 2, 2, 4)]
    store(database, [*runs, on_day(3, timing(2), branch="b"), on_day(4, timing(3), testbed="arm")])
    drawn = lines(figure(api, "with_branch=b&with_branch=main&with_testbed=arm"))
    places = {each["name"]: each["x"] for each in drawn}
    assert places == {"main, box": [0, 1, 2, 4], "b, box": [3], "main, arm": [4]}
    assert len({each["line"]["dash"] for each in drawn}) == 3
    assert len({each["marker"]["symbol"] for each in drawn}) == 3
    assert lines(figure(api, "axis=date&limit=1"))[0]["x"] == ["2024-03-05 12:00:00"]
    for query, text in [
        ("with_testbed=amr", "Did you mean arm?"),
        ("&".join(f"with_branch={name}" for name in "bcdef"), "choose fewer"),
        ("with_branch=none", "has no run in this range"),
        ("branch=none&since=&utm_source=chat", "No finished run of none"),
    ]:
        assert text in api.http.get(f"/series/1?{query}").text


@only_sqlite
def test_any_values_can_be_shown(database, api):
    assert "No history yet" in api.http.get("/series").text
    cases = {"mixed": (-3, 0, 5), "zero": (0, 0, 0), "single": (7,), "vast": (1e-320, 1e60, 1)}
    score = {"suite": "s", "metric": "score", "unit": "", "direction": Direction.HIGHER}
    for name, values in cases.items():
        results = [Result(name=name, status=Status.OK, value=each, **score) for each in values]
        store(database, [on_day(day, each) for day, each in enumerate(results)])
    store(database, [on_day(0, untimed("failed"))])
    drawn = [figure(api, "scale=log", series) for series in range(1, 6)]
    assert [tuple(lines(each)[0]["y"]) for each in drawn[:4]] == list(cases.values())
    scales = [each["layout"]["yaxis"]["type"] for each in drawn[:4]]
    assert scales == ["linear", "linear", "log", "log"]
    assert drawn[0]["layout"]["annotations"][0]["text"] == "score, higher is better"
    assert lines(drawn[4]) == []
    listing = api.http.get("/series?q=&suite=").text
    assert listing.count('class="sparkline"') == 4
    assert listing.count(">failed<") == 1


@only_sqlite
def test_an_alert_is_listed_and_shaded_while_it_stands(database, api):
    examined(database, runs_of(a=noisy((1, 10), (1.3, 4))))
    (shade,) = figure(api)["layout"]["shapes"]
    assert shade["x0"] == 9
    assert shade["x1"] == 10
    api.http.post("/api/v1/alerts/1/triage", json={"action": "dismiss"})
    assert figure(api)["layout"]["shapes"] == []
    assert 'href="/alerts/1"' in api.http.get("/series/1").text


def test_a_sparkline_breaks_at_gaps_and_keeps_noise_small():
    def heights(*values):
        return [float(y) for y in re.findall(r"[ML][\d.]+ ([\d.]+)", sparkline(values))]

    assert heights(1, 2, 3) == heights(-3, 0, 3) == [19, 11, 3]
    assert heights(0, 0) == [11, 11]
    assert heights(1, 1.01) == pytest.approx([11, 11], abs=1)
    assert re.findall(r"[ML](?=\d)", sparkline([1, 2, None, 3])) == ["M", "L", "M"]
    assert sparkline([None]) == ""
    assert "<b>" not in sparkline([1], HOSTILE)


@pytest.mark.parametrize(
    "template", ["javascript:alert(1)//{commit}", "https://example.org/", "https://{commit}/x"]
)
def test_a_commit_links_only_to_a_fixed_web_host(template):
    with pytest.raises(Refused, match="write an address such as"):
        load_settings(commit_url=template)


def centre(page, index):
    box = page.locator(".subplot.xy .point").nth(index).bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@only_sqlite
def test_zooming_and_picking_live_in_the_address(database, browse):
    case = {"name": HOSTILE, "metric": HOSTILE, "unit": HOSTILE}
    runs = [on_day(day, timing(1 + day % 3, **case)) for day in range(10)]
    runs[4] = replace(runs[4], commit="<b>/%{x}")
    store(database, runs)
    with serving(database, commit_url=COMMITS) as service:
        page = browse(service, viewport={"width": 1100, "height": 900})
        page.route("**/compare?*", lambda route: route.fulfill(body="compared"))
        page.goto("/series?q=img")
        page.get_by_role("link", name="suite/").click()
        points = page.locator(".subplot.xy .point:visible")
        expect(page.locator("#hint")).to_be_visible()
        expect(page.locator(".annotation-text").first).to_contain_text(HOSTILE)

        (left, y), (right, _) = centre(page, 2), centre(page, 6)
        page.mouse.move(left - 20, y + 40)
        page.mouse.down()
        page.mouse.move(right + 20, y + 40, steps=2)
        page.mouse.up()
        expect(page).to_have_url("/series/1?zoom=3-7&through=10")
        page.get_by_role("link", name="date").click()
        expect(page.get_by_role("button", name="Zoom out")).to_be_visible()
        expect(points).to_have_count(5)

        page.mouse.move(*centre(page, 2))
        expect(page.locator(".hovertext")).to_contain_text(f"2.00 {HOSTILE}")
        expect(page.locator(".hovertext")).to_contain_text("run 5 · <b>/%{x}")
        page.mouse.click(*centre(page, 2))
        expect(page).to_have_url(re.compile("base=5"))
        expect(page.get_by_label("Run 5 as base")).to_be_checked()
        address = COMMITS.replace("{commit}", "%3Cb%3E%2F%25%7Bx%7D")
        expect(page.locator(f'a[href="{address}"]')).to_have_count(2)

        page.reload()
        page.get_by_role("button", name="Zoom out").click()
        expect(points).to_have_count(10)
        page.mouse.move(*centre(page, 1))
        expect(page.locator(".hovertext")).to_contain_text("run 2")
        page.mouse.click(*centre(page, 1))
        expect(page).to_have_url(re.compile(r"/compare\?base=2&head=5&q=suite"))

        page = browse(service, java_script_enabled=False)
        page.route("**/compare?*", lambda route: route.fulfill(body="compared"))
        page.goto("/series/1?base=5")
        page.get_by_label("Run 9 as head").press("Space")
        page.keyboard.press("Enter")
        expect(page).to_have_url(re.compile(r"/compare\?q=suite.*&head=9&base=5"))
