"""The alerts' pages over HTTP: what a reader without JavaScript gets."""

import html
import json
import re
from datetime import timedelta

import pytest

from speedgate.access.model import Project
from speedgate.access.projects import create_project
from speedgate.alerts.service import read_alert
from speedgate.model import Direction, now
from speedgate_web.pages.alert import PAGE_SIZE
from tests.histories import commit, examined, noisy, run_at, runs_of
from tests.records import timing
from tests.support import only_sqlite
from tests.web.samples import HOSTILE
from tests.web.test_pages import text

pytestmark = only_sqlite


@pytest.fixture
def alerts(database):
    """The first has closed by itself, and the other two are open."""
    create_project(database, Project(name="other"))
    history = runs_of(
        passing=noisy((1, 8), (2, 8), (1, 24)),
        early=noisy((1, 22), (2, 18)),
        late=noisy((1, 32), (3, 8)),
    )
    examined(database, history[:14])
    found = examined(database, history[14:])
    assert [(each.id, each.state) for each in found] == [(1, "closed"), (2, "open"), (3, "open")]
    return found


def listed(response):
    return [int(found) for found in re.findall(r'<tr id="alert-(\d+)"', response.text)]


def figure(response):
    return json.loads(re.search(r"data-figure='(.*?)'", response.text)[1])


def test_the_list_filters_and_pages_by_its_address_and_the_overview_has_the_open(api, alerts):
    queries = ("", "state=open&kind=", "kind=drift", f"series={alerts[1].shifts[0].series}")
    pages = [api.http.get(f"/alerts?{query}") for query in queries]
    assert list(map(listed, pages)) == [[3, 2, 1], [3, 2], [], [2]]
    for page in pages:
        twin = api.http.get(html.unescape(re.search(r'href="(/api/[^"]+)"', page.text)[1]))
        assert [each["id"] for each in twin.json()] == listed(page)
    first = api.http.get("/alerts?state=open&limit=1")
    second = api.http.get(html.unescape(re.search(r'href="(\S+)" rel="next"', first.text)[1]))
    assert listed(second) == [2]
    assert 'rel="next"' not in second.text
    assert listed(api.http.get("/")) == [3, 2]
    assert "No alerts." in text(api.http.get("/projects/other/alerts"))


def test_an_alert_is_triaged_by_a_plain_form_that_leads_back_to_its_view(api, database, alerts):
    for form, words in [
        ({"action": "acknowledge", "reason": HOSTILE, "days": "7"}, f"acknowledged: {HOSTILE}"),
        ({"action": "dismiss", "reason": ""}, "dismissed"),
        ({"action": "mute", "days": ""}, "muted"),
        ({"action": "reopen"}, "open"),
    ]:
        response = api.http.post("/alerts/2?q=early", data=form, follow_redirects=True)
        assert response.url == f"{api.url}/alerts/2?q=early"
        assert f"state{words} kind" in text(response)
    api.http.post("/alerts/2", data={"action": "mute", "days": "7"})
    assert timedelta(days=6.9) < read_alert(database, 2).muted_until - now() < timedelta(days=7)


def test_a_refused_triage_says_why_and_keeps_what_was_typed(api, database, alerts):
    for path, form, status, words in [
        ("/alerts/2", {"action": "acknowledge", "reason": " "}, 422, "give a reason"),
        ("/alerts/2", {"action": "delete", "reason": "typed"}, 422, "'dismiss'"),
        ("/alerts/2", {"action": "mute", "days": "nan"}, 422, "Days: "),
        ("/alerts/2", {"action": "dismiss", "reason": "\0"}, 422, "Reason: "),
        ("/alerts/1", {"action": "dismiss", "reason": "typed"}, 422, "has closed by itself"),
        ("/alerts", {"action": "dismiss", "reason": "typed"}, 422, "Tick the alerts"),
        ("/alerts", {"action": "dismiss", "alert": 10**30}, 422, "Alert.0: "),
        ("/alerts/9", {"action": "dismiss"}, 404, "no alert 9"),
        (f"/alerts/{10**30}", {"action": "dismiss"}, 404, "no alert"),
        ("/projects/other/alerts/2", {"action": "dismiss"}, 404, "no alert 2"),
    ]:
        response = api.http.post(path, data=form)
        assert response.status_code == status, (path, form)
        assert words in text(response), (path, form)
        assert ('value="typed"' in response.text) == (form.get("reason") == "typed")
    foreign = {"Origin": "http://example.org"}
    assert (
        api.http.post("/alerts/2", data={"action": "dismiss"}, headers=foreign).status_code == 403
    )
    assert read_alert(database, 2).state == "open"


def test_ticked_alerts_are_triaged_together_despite_one_that_has_closed(api, alerts):
    response = api.http.post("/alerts", data={"alert": [1, 2], "action": "dismiss"})
    assert "Alert 1 has closed by itself" in text(response)
    form = {"alert": [3], "action": "acknowledge", "reason": "meant"}
    response = api.http.post("/alerts?state=open", data=form, follow_redirects=True)
    assert "No alert matches" in text(response)
    states = [each["state"] for each in api.http.get("/api/v1/alerts").json()]
    assert states == ["acknowledged", "dismissed", "closed"]


def test_an_alert_shades_its_range_and_its_links_lead_somewhere(api, alerts):
    page = api.http.get("/alerts/3")
    (shade,) = (each for each in figure(page)["layout"]["shapes"] if each["type"] == "rect")
    assert shade["x0"] == 31
    assert shade["x1"] == 32
    assert f"git bisect start {commit(32)[:12]} {commit(31)[:12]}" in text(page)
    links = set(
        map(html.unescape, re.findall(r'<a href="(/(?:series/|compare\?)[^"]+)"', page.text))
    )
    series = alerts[2].shifts[0].series
    assert links == {
        "/compare?base=32&head=33&q=suite%2Flate",
        f"/series/{series}?branch=main&limit=10000",
    }
    assert {api.http.get(each).status_code for each in links} == {200}


def test_an_alert_of_many_series_is_paged_searched_and_charts_any_of_them(api, database):
    def results(worse):
        yield from (timing(1 + worse * (1 + n / 10), f"case{n}") for n in range(PAGE_SIZE + 2))
        rate = {"metric": "rate", "unit": "ops/s", "direction": Direction.HIGHER}
        yield timing(100 - 20 * worse, HOSTILE, **rate)

    runs = [run_at(at, *results(at >= 8), files={"suite": "bench.py"}) for at in range(13)]
    (alert,) = examined(database, runs)
    first, second = (api.http.get(f"/alerts/{alert.id}?page={page}") for page in (1, 2))
    assert "suite/case51 +610% 1.00 7.10" in text(first)
    assert f"suite/{HOSTILE} (rate) -20.0% 100 ops/s 80.0 ops/s" in text(second)
    assert "<b>x</b>" not in second.text
    assert alert.bisect.startswith("speedgate bisect")
    assert alert.bisect in text(first)
    found = api.http.get(f"/alerts/{alert.id}?q=CASE50")
    assert re.findall(r"suite/case\d+", text(found).partition("got worse")[2]) == ["suite/case50"]
    for series, charted in [(alert.shifts[-1].series,) * 2, (9_999, alert.shifts[0].series)]:
        assert f"chart-series-{charted}" in api.http.get(f"/alerts/{alert.id}?series={series}").text
