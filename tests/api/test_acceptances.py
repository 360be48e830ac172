import math
from dataclasses import replace
from datetime import timedelta

import pytest

from speedgate.gate.acceptances import accept_regressions, list_acceptances
from speedgate.gate.queries import acceptances
from speedgate.gate.schemas import AcceptancesPage, Decision
from speedgate.gate.service import gate, preview
from speedgate.model import Base, Direction, Policy, Status, now
from tests.records import stored, timing, untimed
from tests.support import only_sqlite

STRICT = Policy(strict=True)
WHY = Decision(reason="it checks bounds now")


def outcome(database, *results, policy=STRICT, **fields):
    run_id = stored(database, *results, **{"branch": "feature"} | fields)
    return preview(database, run_id, policy).outcome


def test_accept_list_and_withdraw(api, database):
    stored(database, timing(100, "a"), timing(100, "b"))
    run = stored(database, timing(130, "a"), timing(150, "b"), branch="feature")
    url = f"/api/v1/runs/{run}"

    def judged():
        return api.http.get(f"{url}/gate", params={"strict": True}).json()

    assert f"speedgate accept {run} --server {api.url} --reason" in judged()["next_step"]
    (one,) = api.http.post(f"{url}/acceptances", json={"reason": "x", "filter": "/A"}).json()
    assert one["name"] == "a"
    assert one["change"] == pytest.approx(0.3)
    assert judged()["summary"] == "suite/b regressed by 50.0%"
    api.http.post(f"{url}/acceptances", json={"reason": "safer"})
    assert [row["accepted"]["reason"] for row in judged()["rows"]] == ["safer", "x"]
    assert judged()["outcome"] == api.http.get(f"{url}/gates").json()[0]["outcome"] == "pass"
    text = api.http.get(f"{url}/gate", params={"format": "markdown"}).text
    assert f"+30.0% was accepted for run {run}: x" in text
    assert len(api.http.get("/api/v1/acceptances", params={"branch": "feature"}).json()) == 2
    assert list_acceptances(database.within("other"), AcceptancesPage(limit=10)) == []

    for body in ({}, {"reason": " "}, {"reason": "a\0"}, {"reason": "x" * 1001}):
        assert api.http.post(f"{url}/acceptances", json=body).status_code == 422
    for run_id, status in ((1, 409), (10**30, 404)):
        answer = api.http.post(f"/api/v1/runs/{run_id}/acceptances", json={"reason": "x"})
        assert answer.status_code == status
    assert [api.http.delete(f"{url}/acceptances").status_code for _ in range(2)] == [200, 404]
    assert judged()["outcome"] == "regression"


@only_sqlite
@pytest.mark.parametrize("history", [[100], [100, 101, 99, 100.5, 99.5, 100]])
def test_it_holds_for_that_size_on_that_branch_until_it_is_merged(database, history):
    for value in history:
        stored(database, timing(value))
    accept_regressions(database, stored(database, timing(130), branch="feature"), WHY)
    pushes = [outcome(database, timing(each)) for each in (130, 133, 110, 145)]
    assert pushes == ["pass", "pass", "pass", "regression"]
    assert outcome(database, timing(130), branch="other") == "regression"
    for _ in range(5):
        stored(database, timing(130))
    assert outcome(database, timing(169)) == "regression"


@only_sqlite
def test_on_the_base_branch_it_holds_for_one_commit_and_elsewhere_for_a_month(
    database, monkeypatch
):
    stored(database, timing(100))
    run = stored(database, timing(200), branch="feature")
    accept_regressions(database, run, WHY)
    with monkeypatch.context() as later:
        later.setattr(acceptances, "now", lambda: now() + timedelta(days=31))
        assert outcome(database, timing(200)) == "regression"
        assert preview(database, run, STRICT).outcome == "pass"
    accept_regressions(database, stored(database, timing(200), commit="b"), WHY)
    assert outcome(database, timing(200), branch="main", commit="b") == "pass"
    assert outcome(database, timing(400), branch="main", commit="c") == "regression"


@only_sqlite
def test_it_covers_paired_runs_on_any_testbed(database):
    def pairs(ratio):
        logs = tuple(math.log(ratio) + each / 1000 for each in range(-6, 6))
        return timing(1, base=Base(status=Status.OK, log_ratios=logs, output_differs=True))

    accept_regressions(database, stored(database, pairs(1.2), branch="feature", paired=True), WHY)
    pushes = [outcome(database, pairs(each), paired=True, testbed="other") for each in (1.21, 1.3)]
    assert pushes == ["pass", "regression"]


@only_sqlite
def test_it_covers_rates_counts_from_zero_and_speedup_floors(database):
    def results(rate, count, baseline):
        return (
            timing(rate, "rate", unit="ops/s", direction=Direction.HIGHER),
            replace(timing(count, "count", unit=""), exact=True),
            timing(1, "floored", baseline=baseline),
        )

    policy = Policy(strict=True, min_speedup=2)
    stored(database, *results(100, 0, 1.5)[:2])
    run = stored(database, *results(50, 5, 1.5), branch="feature")
    gate(database, run, policy)
    assert len(accept_regressions(database, run, WHY)) == 3
    pushes = [(50, 5, 1.5), (40, 5, 1.5), (50, 6, 1.5), (50, 5, 1.2)]
    found = [outcome(database, *results(*each), policy=policy) for each in pushes]
    assert found == ["pass"] + ["regression"] * 3


@only_sqlite
def test_it_never_excuses_a_broken_case(database):
    stored(database, timing(100))
    accept_regressions(database, stored(database, timing(200), branch="feature"), WHY)
    assert outcome(database, untimed("incorrect")) == "broken"


@only_sqlite
def test_the_commands_work_locally_and_on_a_service(sandbox, api, database):
    stored(database, timing(100))
    run = stored(database, timing(200), branch="feature")
    local = {"SPEEDGATE_DATABASE_URL": database.url}
    assert "+100%" in sandbox.cli("accept", run, "--reason", "safer", env=local).stdout
    assert (
        sandbox.json("accept", run, "--reason", "new", "--server", api.url)[0]["reason"] == "safer"
    )
    listed = sandbox.json("acceptances", "--server", api.url)
    assert sandbox.json("accept", run, "--withdraw", "--server", api.url) == listed != []
