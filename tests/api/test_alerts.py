"""Alerts through the API and the command line, and from real servers and workers."""

import json

import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from speedgate.alerts.schemas import AlertFilter
from speedgate.alerts.service import list_alerts
from speedgate.cli import app
from speedgate.measure.processes.process import run_command
from tests.histories import commit, examined, noisy, runs_of, store
from tests.hooks import SECRET, receiver
from tests.support import eventually, only_sqlite

STEP = noisy((1, 10), (1.3, 4))


def test_listing_pages_and_filters(database, api):
    def ids(**query):
        return [each["id"] for each in api.http.get("/api/v1/alerts", params=query).json()]

    many = {f"case{at}": noisy((1, 10), (2 + at, 6)) for at in range(12)}
    wide, _ = examined(database, runs_of(**many, late=noisy((1, 12), (1.3, 4))))
    first = api.http.get("/api/v1/alerts?limit=1")
    (listed,) = api.http.get(first.links["next"]["url"]).json()
    whole = api.http.get(f"/api/v1/alerts/{wide.id}").json()
    assert listed["series_count"] == 12
    assert listed["shifts"] == whole["shifts"][:10]
    mildest = whole["shifts"][11]
    (found,) = api.http.get(f"/api/v1/alerts?series={mildest['series']}").json()
    assert mildest["name"] == "case0"
    assert found["shifts"][-1] == mildest

    api.http.post("/api/v1/alerts/1/triage", json={"action": "dismiss"})
    assert ids() == [2, 1]
    assert ids(state="open") == [2]
    assert ids(state="dismissed") == [1]
    assert ids(kind="drift") == ids(branch="master") == ids(series=10**30) == []
    assert ids(before=10**30) == [2, 1]


@only_sqlite
def test_bad_triage_is_explained(database, api):
    examined(database, runs_of(a=STEP))
    for path, body, status, text in [
        ("alerts/1/triage", {"action": "acknowledge", "reason": " "}, 422, "give a reason"),
        ("alerts/1/triage", {"action": "close"}, 422, "'reopen'"),
        ("alerts/1/triage", {"action": "dismiss", "days": 1}, 422, "only to mute"),
        ("alerts/1/triage", {"action": "mute", "days": 1e300}, 422, "3650"),
        ("alerts/1/triage", {"action": "mute", "days": float("nan")}, 422, "days"),
        ("alerts/1/triage", {"action": "mute", "reason": "\0"}, 422, "reason"),
        ("alerts/1/triage", {"action": "mute", "reason": "\ud800"}, 422, "reason"),
        (f"alerts/{10**30}/triage", {"action": "mute"}, 404, "no alert"),
        ("pins", {}, 422, "either a run or a commit"),
        ("pins", {"commit": "\0"}, 422, "commit"),
    ]:
        headers = {"Content-Type": "application/json"}
        answer = api.http.post(f"/api/v1/{path}", content=json.dumps(body), headers=headers)
        assert answer.status_code == status, body
        assert text in answer.json()["detail"], body
    assert list_alerts(database, AlertFilter(limit=1))[0].state == "open"


@only_sqlite
@pytest.mark.parametrize("remote", [False, True], ids=["local", "remote"])
def test_the_commands(database, api, remote):
    def cli(*words):
        env = {"SPEEDGATE_DATABASE_URL": database.url, "no_proxy": "127.0.0.1"}
        env |= {"SPEEDGATE_SERVER": api.url if remote else None, "SPEEDGATE_WEBHOOK_URL": None}
        return CliRunner().invoke(app, words, env=env, catch_exceptions=False).stdout

    store(database, runs_of(a=STEP))
    if remote:  # The local commands catch up by themselves.
        examined(database)
    assert "0000009aaa..0000010aaa" in cli("alerts")
    shown = cli("triage", "1", "acknowledge", "--reason", "safer\x1b[2J")
    assert shown.startswith("Alert 1 is acknowledged: safer\\x1b[2J")
    assert cli("alerts") == "0 open alerts\n"
    assert cli("alerts", "1") == shown
    assert json.loads(cli("alerts", "--all", "--json"))[0]["state"] == "acknowledged"
    assert "muted until" in cli("triage", "1", "mute", "--days", "2")
    assert json.loads(cli("triage", "1", "reopen", "--json"))["muted_until"] is None

    pinned = cli("pin", "--commit", commit(3), "--json")
    assert [run["id"] for run in json.loads(pinned)] == [4]
    assert cli("pin", "--json") == pinned
    assert cli("pin", "--clear").startswith("1 unpinned run")
    assert cli("pin") == "0 pinned runs\n"


def test_measuring_processes_do_not_inherit_the_webhook(monkeypatch, tmp_path):
    monkeypatch.setenv("SPEEDGATE_WEBHOOK_URL", SECRET)
    command = ["/bin/sh", "-c", 'test -z "$SPEEDGATE_WEBHOOK_URL"']
    assert run_command(command, lambda: None, cwd=tmp_path, env={}, timeout=60) is None


@only_sqlite
def test_servers_and_workers_raise_each_alert_once_and_the_webhook_survives_a_kill(
    database, sandbox
):
    with receiver(503) as hook:
        env = {"SPEEDGATE_DATABASE_URL": database.url, "SPEEDGATE_WEBHOOK_URL": hook.url}
        first = sandbox.serve("--no-worker", env=env)
        for run in runs_of(a=STEP):
            store(database.within("team"), [run])
        sandbox.await_output(first.process, "The webhook failed")
        first.process.kill()
        first.process.wait()

        store(database, runs_of(b=STEP))
        others = [sandbox.start("worker", env=env), sandbox.serve("--no-worker", env=env).process]
        eventually(lambda: len(hook.heard) == 3)
        sandbox.close()
    assert sorted("suite/a" in text for _, text in hook.heard) == [False, True, True]
    assert [
        len(list_alerts(database.within(each), AlertFilter(limit=9)))
        for each in ("team", "default")
    ] == [1, 1]
    logs = "".join(each.log.read_text() for each in (first.process, *others))
    assert SECRET not in logs
    assert "Traceback" not in logs
    with database.read() as connection:
        query = "SELECT count(*) FROM workflow_status WHERE queue_name = 'chore-alerts'"
        assert 2 <= connection.scalar(sa.text(query)) <= 6
