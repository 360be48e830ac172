"""The record of decisions, and hiding runs and suites."""

import contextlib
import re
from datetime import timedelta

import pytest

from speedgate.alerts import service as alert_service
from speedgate.alerts.schemas import Triage
from speedgate.alerts.service import read_alert, triage_alert
from speedgate.db import Database
from speedgate.decisions.schemas import DecisionsPage, Hiding, SuiteHiding
from speedgate.decisions.service import (
    hide_run,
    hide_suite,
    list_decisions,
    restore_run,
    restore_suite,
)
from speedgate.gate import service as gate_service
from speedgate.gate.acceptances import accept_regressions, withdraw_acceptances
from speedgate.gate.queries import acceptances
from speedgate.gate.schemas import AcceptanceFilter, Decision
from speedgate.gate.service import gate, outcome_words, preview, stored_reports
from speedgate.history.schemas import HistoryRange, SeriesSearch
from speedgate.history.service import find_series, read_history
from speedgate.model import Conflict, NotFound, Policy, now
from speedgate.overview.schemas import OverviewQuery
from speedgate.overview.standings import read_standings
from speedgate.runs.schemas import RunFilter
from speedgate.runs.service import list_runs, read_summary
from tests.archive.test_export import into, take, text_of
from tests.histories import examined, noisy, run_at, runs_of, span
from tests.records import timing
from tests.support import only_sqlite

STEP = noisy((1, 8), (2, 4))


def record(database):
    found = list_decisions(database, DecisionsPage())[::-1]
    return [(each.by, each.deed, each.reason) for each in found]


def suites(database):
    return [each.suite for each in read_standings(database, OverviewQuery(), ["main"]).suites]


def test_every_reason_is_kept_and_a_mute_ends_where_it_began(database, monkeypatch):
    examined(database, runs_of(work=STEP))
    triage_alert(database.acting_as("one"), 1, Triage(action="acknowledge", reason="worth it"))
    with monkeypatch.context() as past:
        past.setattr(alert_service, "now", lambda: now() - timedelta(days=2))
        triage_alert(database.acting_as("two"), 1, Triage(action="mute", days=1))
    (alert,) = examined(database)
    assert (alert.state, alert.reason) == ("acknowledged", "worth it")
    triage_alert(database, 1, Triage(action="dismiss"))
    assert [(each.by, each.action, each.reason) for each in read_alert(database, 1).decisions] == [
        ("one", "acknowledge", "worth it"),
        ("two", "mute", None),
        ("speedgate", "unmute", None),
        (None, "dismiss", None),
    ]


@only_sqlite
def test_a_decision_from_a_stale_view_is_refused(database):
    examined(database, runs_of(work=STEP))
    seen = now()
    triage_alert(database.acting_as("one"), 1, Triage(action="acknowledge", reason="worth it"))
    with pytest.raises(Conflict, match=r"one acknowledged alert 1 \(worth it\)"):
        triage_alert(database, 1, Triage(action="dismiss", unchanged_since=seen))
    assert (
        triage_alert(database, 1, Triage(action="dismiss", unchanged_since=now())).state
        == "dismissed"
    )


@pytest.fixture
def slower(database):
    """Runs 7 and 8, on a branch, in which both cases are slower."""
    examined(database, runs_of(a=noisy((1, 6)), ab=noisy((1, 6))))
    examined(
        database, [run_at(at, timing(2, "a"), timing(3, "ab"), branch="topic") for at in (7, 8)]
    )


def test_a_second_acceptance_leaves_the_first_rows_reason(database, slower):
    accept_regressions(database, 7, Decision(reason="first", case="suite/a"))
    found = accept_regressions(database, 7, Decision(reason="second"))
    assert {each.name: each.reason for each in found} == {"a": "first", "ab": "second"}
    withdraw_acceptances(database, 7, AcceptanceFilter(filter="suite/ab", reason="no"))
    assert record(database) == [
        (None, "accepted suite/a in run 7", "first"),
        (None, "accepted suite/ab in run 7", "second"),
        (None, "withdrew the acceptance of suite/ab in run 7", "no"),
    ]


@pytest.mark.parametrize("how", ["was withdrawn", "has expired"])
def test_a_report_says_when_its_acceptance_is_gone(database, slower, how, monkeypatch):
    def pass_days(days):
        for module in (acceptances, gate_service):
            monkeypatch.setattr(module, "now", lambda: now() + timedelta(days=days))

    accept_regressions(database, 7, Decision(reason="intended"))
    assert gate(database, 8, Policy()).outcome == "pass"
    pass_days(29.9)
    assert stored_reports(database, 8, 1)[0].outdated is None
    if how == "has expired":
        pass_days(30.1)
        assert preview(database, 7, Policy()).outcome == "pass"
    else:
        withdraw_acceptances(database, 7, AcceptanceFilter())
    assert stored_reports(database, 8, 1)[0].outdated.endswith(how)
    assert outcome_words(database, [read_summary(database, 8)])[8][0] == "Out of date"
    assert gate(database, 8, Policy()).outcome == "regression"


def test_hidden_runs_leave_windows_histories_and_alerts_until_they_are_restored(database):
    examined(database, [*runs_of(work=STEP), run_at(20, timing(2), branch="topic")])
    hide_run(database, 9, Hiding())
    (alert,) = examined(database)
    assert (alert.state, span(alert)) == ("open", (7, 9))

    for run_id in (10, 11, 12):
        hide_run(database, run_id, Hiding(reason="a busy laptop"))
    assert [each.state for each in examined(database)] == ["closed"]
    assert len(read_history(database, 1, HistoryRange()).points) == 8
    assert preview(database, 13, Policy()).outcome == "regression"
    assert read_standings(database, OverviewQuery(), ["main"]).suites[0].run == 8
    assert [run.id for run in list_runs(database, RunFilter(hidden=True))] == [12, 11, 10, 9]
    assert len(list_runs(database, RunFilter())) == 9

    for run_id in (9, 10, 11, 12):
        restore_run(database, run_id, Hiding())
    assert [span(each) for each in examined(database) if each.state == "open"] == [(7, 8)]
    assert preview(database, 13, Policy()).outcome == "pass"


def test_hiding_a_suites_only_run_takes_it_off_the_overview(database):
    examined(database, [run_at(0, timing(1)), run_at(1, timing(1, suite="mistake"))])
    hide_run(database, 2, Hiding())
    assert suites(database) == ["suite"]


def test_a_hidden_suite_leaves_the_overview_the_search_the_gate_and_the_alerts(database):
    examined(database, runs_of(work=STEP))
    assert hide_suite(database, SuiteHiding(suite="suite")) == ["suite"]
    assert [each.state for each in examined(database, runs_of(12, work=noisy((5, 4))))] == [
        "closed"
    ]
    assert suites(database) == find_series(database, SeriesSearch())[0] == []
    assert "The suite suite is hidden" in " ".join(preview(database, 16, Policy()).notes)
    assert restore_suite(database, SuiteHiding(suite="suite")) == []
    assert [span(each) for each in examined(database) if each.state == "open"] == [(7, 8), (11, 12)]


def test_an_export_carries_the_record_and_what_is_hidden(database, slower, new_sqlite):
    examined(database, runs_of(10, work=STEP))
    admin = database.acting_as("admin")
    accept_regressions(admin, 7, Decision(reason="intended"))
    triage_alert(admin, 1, Triage(action="dismiss", reason="noise"))
    hide_run(admin, 2, Hiding(reason="a mistake"))
    hide_suite(admin, SuiteHiding(suite="suite"))
    text = text_of(database)
    with contextlib.closing(Database(new_sqlite())) as other:
        for target in (other, other, database):
            take(into(target), text)
            assert sorted(record(target)) == sorted(record(database))
            assert len(record(target)) == 4
        assert read_summary(other, 2).hidden
        assert suites(other) == []


@only_sqlite
def test_the_commands_hide_restore_and_list(sandbox, database):
    examined(database, runs_of(work=STEP))
    sandbox.env |= {"SPEEDGATE_DATABASE_URL": database.url, "USER": "operator"}
    assert sandbox.json("hide", 1, "--reason", "a mistake")["hidden"] is True
    assert "Did you mean suite?" in sandbox.cli("hide", "--suite", "suit", expect=2).stderr
    assert "operator  hid run 1  a mistake" in sandbox.cli("decisions").stdout


def test_a_whole_title_selects_one_row_and_an_outgrown_acceptance_is_replaced(database):
    def both(at, value, **fields):
        return run_at(at, timing(value, "a"), timing(value, "ab"), **fields)

    fast = [both(at, 0.5, branch="fast") for at in range(6, 12)]
    examined(database, [*(both(at, 1) for at in range(6)), *fast, both(20, 2, branch="slow")])
    accept_regressions(database, 13, Decision(reason="first", case="suite/ab"))
    with pytest.raises(NotFound):
        withdraw_acceptances(database, 13, AcceptanceFilter(case="suite/a"))
    gate(database, 13, Policy(base_branch="fast"))
    found = accept_regressions(database, 13, Decision(reason="larger", filter="suite/a"))
    assert [each.reason for each in found] == ["larger", "larger"]
    assert stored_reports(database, 13, 1)[0].outcome == "pass"
    assert [reason for *_, reason in record(database)] == ["first", "larger"]


@only_sqlite
def test_an_import_hides_a_run_that_was_already_there(database, new_sqlite):
    examined(database, runs_of(work=STEP))
    with contextlib.closing(Database(new_sqlite())) as copy:
        take(into(copy), text_of(database))
        hide_run(database, 2, Hiding())
        take(into(copy), text_of(database))
        assert [run.id for run in list_runs(copy, RunFilter(hidden=True))] == [2]


@only_sqlite
def test_an_export_without_a_record_keeps_its_reason_through_a_mute(database, new_sqlite):
    examined(database, runs_of(work=STEP))
    triage_alert(database, 1, Triage(action="acknowledge", reason="worth it"))
    older = re.sub(r',"decisions":\[.*?\]', "", text_of(database))
    with contextlib.closing(Database(new_sqlite())) as copy:
        take(into(copy), older)
        triage_alert(copy, 1, Triage(action="mute"))
        alert = triage_alert(copy, 1, Triage(action="unmute"))
    assert '"acknowledge"' not in older
    assert (alert.state, alert.reason) == ("acknowledged", "worth it")
