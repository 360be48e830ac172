"""Watched repositories, with real workers."""

import html
import sys
from collections import Counter

import pytest

from tests.hooks import receiver
from tests.origin import CONFIG, WATCH, Origin
from tests.support import eventually, only_sqlite

HOSTILE = "<!channel> `x` <script>alert(1)</script>"


@pytest.fixture
def origin(sandbox, api, fleet):
    return Origin(sandbox, api)


def test_one_push_names_its_two_culprits_although_the_worker_is_killed(origin, fleet):
    with receiver() as hook:
        worker = fleet.start("a", *WATCH, webhook_url=hook.url)
        origin.settled()
        for _ in range(10):
            origin.commit()
            origin.push()
        origin.settled()
        assert origin.alerts(state="open") == []
        assert len(origin.runs()) < 10

        known = len(origin.alerts())
        special = {
            6: {"subject": HOSTILE, "parse": 1.15},
            14: {"tail": "def ("},
            18: {"tail": "# Only a comment."},
            22: {"subject": "Render more", "render": 1.15},
        }
        commits = [origin.commit(**special.get(number, {})) for number in range(30)]
        origin.push()
        halfway = origin.alert(lambda search: len(search["probes"]) > 4, known + 1)
        worker.kill()
        assert halfway["investigation"]["state"] == "running"
        assert hook.heard == []

        fleet.start("a", *WATCH, webhook_url=hook.url)
        fleet.start("b", *WATCH, webhook_url=hook.url)
        alert = origin.concluded(known + 1)
        eventually(lambda: hook.heard)
    search = alert["investigation"]
    assert (alert["state"], search["state"], search["ranges"]) == ("open", "found", [])
    assert [each["id"] for each in origin.alerts(state="open")] == [alert["id"]]
    named = {each["commit"]: (each["subject"], each["case"]) for each in search["culprits"]}
    assert named == {
        commits[6]: (HOSTILE, "bench/parse"),
        commits[22]: ("Render more", "bench/render"),
    }
    for culprit in search["culprits"]:
        assert culprit["change"] == pytest.approx(0.15, abs=0.04)
        assert culprit["profile"]["views"]
    earlier = halfway["investigation"]["probes"]
    assert search["probes"][: len(earlier)] == earlier
    steps = Counter((p["kind"], p["against"], p["commit"], p["case"]) for p in search["probes"])
    assert max(steps.values()) == 1
    ((_, message),) = hook.heard
    assert f"{commits[22][:10]} Render more" in message
    assert "<!channel>" not in message
    assert html.escape(HOSTILE) in origin.api.http.get(f"/alerts/{alert['id']}").text


@only_sqlite
def test_each_trouble_shows_on_the_overview_and_watching_goes_on(origin, fleet, sandbox):
    def shows(text):
        eventually(lambda: text in html.unescape(origin.api.http.get("/").text))

    fleet.start("a", *WATCH, "--python", f"lib={sys.executable}", poll=0.5)
    first = origin.settled()["head"]
    assert origin.runs()[0]["python"] == "lib"

    sandbox.write("speedgate.toml", "suites = 5")
    origin.commit()
    origin.push()
    shows("could not be measured (run 2): speedgate.toml: suites")

    (sandbox.folder / ".git").rename(sandbox.root / "away")
    shows("cannot fetch the repository")
    (sandbox.root / "away").rename(sandbox.folder / ".git")
    sandbox.git("branch", "-D", "main")
    shows("the branch was deleted")

    sandbox.git("switch", "-q", "--orphan", "rewritten")
    sandbox.git("checkout", first, "--", ".")
    assert (sandbox.folder / "speedgate.toml").read_text() == CONFIG
    head = origin.commit("Begin again")
    sandbox.git("branch", "main")
    shows(f"a force-push replaced {first[:10]} with {head[:10]}")
    assert origin.settled()["problem"] is origin.watch()["problem"] is None
    assert (origin.runs()[-1]["base"], origin.runs()[-1]["status"]) == (first, "finished")


@only_sqlite
def test_a_persons_request_goes_first_and_a_fix_closes_the_alert(origin, fleet):
    fleet.start("a", *WATCH, daily_budget=0)
    origin.settled()
    request = origin.api.submit("steps")
    fleet.await_middle()
    origin.commit(parse=2)
    origin.push()
    eventually(lambda: origin.branch()["measuring"])
    later = origin.api.submit("steps", filter="step=1")
    fleet.go_on()
    origin.settled()
    started = sorted(origin.runs(), key=lambda run: run["started"] or "z")
    assert [run["id"] for run in started[1:3]] == [request, later]

    search = origin.concluded()["investigation"]
    assert search["state"] == "inconclusive"
    assert "SPEEDGATE_DAILY_BUDGET" in search["message"]
    asked = origin.sandbox.json("investigate", 1, "--wait", "--server", origin.api.url)
    assert asked["investigation"]["state"] == "found"

    origin.commit(parse=0.5)
    origin.push()
    origin.settled()
    (alert,) = origin.alerts()
    assert (alert["state"], alert["shifts"][0]["ended"]) == ("closed", "recovered")


def test_bad_usage_names_the_cause(sandbox):
    done = sandbox.cli("worker", "--repository", "lib=.", "--watch", "lb", expect=2)
    assert "Did you mean lib?" in done.stderr
    done = sandbox.cli("worker", "--repository", "lib=.", "--watch", "lib=team", expect=2)
    assert "there is no project team" in done.stderr
