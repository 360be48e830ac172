"""Investigations of the alerts that a history raises."""

import contextlib
from dataclasses import replace

import pytest

from speedgate.alerts.paired import apply_comparison
from speedgate.alerts.service import read_alert
from speedgate.db import Database
from speedgate.gate.service import preview
from speedgate.model import Policy, now
from speedgate.runs.queries import workers
from speedgate.runs.service import read_summary
from tests.archive.test_export import into, take, text_of
from tests.histories import examined, noisy, run_at, runs_of
from tests.hooks import receiver
from tests.origin import WATCH, Origin
from tests.records import paired, stored, timing
from tests.support import only_sqlite, serving


def history(commits, values, name="parse", **fields):
    pairs = enumerate(zip(commits, values, strict=True))
    return [
        run_at(at, timing(value, name, suite="bench"), commit=commit, **fields)
        for at, (commit, value) in pairs
    ]


@only_sqlite
def test_what_paired_measurement_rules_out_is_closed_and_stays_so(
    sandbox, api, fleet, database, new_sqlite
):
    origin = Origin(sandbox, api)
    commits = [origin.commit() for _ in range(14)]
    with receiver() as hook:
        fleet.start("a", *WATCH, webhook_url=hook.url, testbed="box")
        origin.settled()
        runs = history(commits, noisy((1, 6), (1.5, 8)))
        examined(database, runs[:10])
        alert = origin.concluded()
        assert (alert["state"], alert["investigation"]["state"]) == ("closed", "not_reproduced")
        (evidence,) = alert["investigation"]["probes"]
        assert (evidence["against"], evidence["commit"]) == (commits[5], commits[6])
        assert evidence["high"] < 0.05
        assert [each.state for each in examined(database, runs[10:])] == ["closed"]
        assert hook.heard == []

    examined(database, history(commits, noisy((1, 6), (1.5, 8)), testbed="gpu"))
    elsewhere = origin.concluded(2)
    assert elsewhere["state"] == "open"
    assert "no slower on box, but the alert is about gpu" in elsewhere["investigation"]["message"]

    with contextlib.closing(Database(new_sqlite())) as other:
        take(into(other), text_of(database))
        moved, kept = read_alert(other, 1), read_alert(database, 1)
        assert (moved.state, moved.investigation.probes) == ("closed", kept.investigation.probes)
        assert read_summary(other, moved.investigation.run).base == commits[5]


@pytest.fixture
def offering(database):
    """An alert, and a worker that has two repositories and takes no run."""
    examined(database, runs_of(work=noisy((1, 6), (2, 6))))
    with database.write() as connection:
        workers.save(connection, workers.WorkerRecord("w", "big", {}, ["lib", "other"], now()))


def test_an_admin_starts_stops_and_repeats_a_search(offering, api, database):
    path = "/api/v1/alerts/1/investigation"
    assert api.http.delete(path).status_code == 409
    assert "which repository has the commits: lib, other" in api.http.post(path).text
    assert "no repository '/etc'" in api.http.post(path, json={"repository": "/etc"}).text

    first = api.http.post(path, json={"repository": "lib"}).json()["investigation"]
    assert first["state"] == "queued"
    assert api.http.post(path, json={"repository": "lib"}).json()["investigation"] == first
    assert '"investigation":null' in text_of(database).replace(" ", "")
    stopped = api.http.delete(path).json()["investigation"]
    assert (stopped["state"], stopped["message"]) == ("inconclusive", "it was stopped")
    assert api.run(first["run"])["status"] == "cancelled"

    page = api.http.post(
        "/alerts/1/investigation", data={"repository": "other"}, follow_redirects=True
    )
    assert "Stop the search" in page.text
    again = api.run(read_alert(database, 1).investigation.run)
    assert (again["repository"], again["pool"], again["cases"]) == ("other", "big", ["suite/work"])


@only_sqlite
def test_a_submitter_may_announce_a_push_and_only_an_admin_search(offering, database):
    with serving(database, token="secret") as service:
        admin = {"Authorization": "Bearer secret"}
        made = service.http.post(
            "/api/v1/tokens", json={"name": "ci", "scope": "submit"}, headers=admin
        )
        service.http.headers["Authorization"] = f"Bearer {made.json()['secret']}"
        assert "no watched repository" in service.http.post("/api/v1/repositories/lib/pushes").text
        assert service.http.post("/api/v1/alerts/1/investigation").status_code == 403
        assert "Search for the commit" not in service.http.get("/alerts/1").text
        assert "Search for the commit" in service.http.get("/alerts/1", headers=admin).text


def compared(database, older, newer, *results):
    report = preview(database, stored(database, *results, paired=True), Policy())
    ends = [read_summary(database, each) for each in (older, newer)]
    with database.write() as connection:
        apply_comparison(connection, report, *ends, 0.05)


@only_sqlite
@pytest.mark.parametrize(
    ("later", "states"),
    [
        (noisy((1.15, 12)), ["open"]),
        (noisy((1, 12), noise=0.03), ["open"]),
        (noisy((1.15, 6), (1, 6)), ["closed"]),
    ],
    ids=["it agrees", "its noise hides the step", "it shows the step and its end"],
)
def test_the_history_neither_repeats_nor_overrules_a_paired_alert(database, later, states):
    runs = runs_of(work=noisy((1, 8)) + later)
    examined(database, runs[:9])
    compared(database, 8, 9, paired(1, 1.15), paired(1, 1.01, "flat"))
    (raised,) = examined(database)
    assert [(each.name, each.paired) for each in raised.shifts] == [("work", True)]
    for run in runs[9:]:
        found = examined(database, [run])
    assert [each.state for each in found] == states
    assert replace(found[0].shifts[0], ended=None) == raised.shifts[0]


@only_sqlite
def test_a_comparison_does_not_repeat_the_historys_alert(database):
    examined(database, runs_of(work=noisy((1, 8), (2, 4))))
    compared(database, 6, 12, paired(1, 2))
    assert len(examined(database)) == 1
