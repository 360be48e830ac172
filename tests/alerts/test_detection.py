"""Alerts in the store: grouping, late results, triage, pins and passes."""

import shlex
from dataclasses import replace
from datetime import timedelta

import pytest

from speedgate.alerts import detection, pins
from speedgate.alerts.schemas import AlertFilter, Pin, Triage
from speedgate.alerts.service import list_alerts, read_alert, triage_alert
from speedgate.gate.acceptances import accept_regressions
from speedgate.gate.schemas import Decision
from speedgate.history.schemas import HistoryRange
from speedgate.history.service import read_history
from speedgate.measure.job import local_job
from speedgate.model import Conflict, NotFound, Refused, Request, RunStatus, now
from speedgate.runs.queries import pending
from speedgate.workers.worker import ProgressLog
from tests.histories import DEFAULTS, commit, examined, noisy, run_at, runs_of, span, store
from tests.records import timing
from tests.support import only_sqlite

STEP = noisy((1, 10), (1.3, 4))
RAMP = [1.0] * 5 + [1.012**n for n in range(1, 11)] + [1.012**10] * 3


def names(alert):
    return [shift.name for shift in alert.shifts]


def triage(database, alert, action, **fields):
    return triage_alert(database, alert.id, Triage(action=action, **fields))


def test_series_that_moved_together_share_an_alert_and_a_pass_is_idempotent(database):
    gappy = [None if at in (9, 10) else value for at, value in enumerate(noisy((1, 10), (2, 5)))]
    runs = runs_of(a=STEP, gappy=gappy, flat=noisy((1, 14)), later=noisy((1, 11), (1.2, 3)))
    together, later = found = examined(database, runs)
    assert names(together) == ["gappy", "a"]
    assert span(together) == (9, 10)
    assert together.state == "open"
    assert together.good.run == 10
    assert together.bad.run == 11
    assert span(together.shifts[0]) == (8, 11)
    assert together.shifts[1].change == pytest.approx(0.3, abs=0.01)
    assert names(later) == ["later"]
    assert span(later) == (10, 11)
    with database.write() as connection:
        pending.mark(connection, range(1, 16))
    assert examined(database) == found


@only_sqlite
def test_noise_that_places_a_step_a_run_late_does_not_split_the_alert(database):
    doubtful = noisy((1, 10), (1.035, 1), (1.08, 9), noise=0.008)
    (alert,) = examined(database, runs_of(a=noisy((1, 10), (1.3, 10)), doubtful=doubtful))
    assert names(alert) == ["a", "doubtful"]
    assert span(alert) == (9, 10)


def test_separate_runs_of_one_commit_are_one_place_whatever_their_dates(database):
    slow = [replace(run, date=run.date + timedelta(minutes=90)) for run in runs_of(b=STEP)]
    (first,) = examined(database, runs_of(a=STEP))
    triage(database, first, "dismiss")
    (alert,) = examined(database, [replace(run, testbed="other") for run in slow])
    assert alert.id == first.id
    assert sorted(names(alert)) == ["a", "b"]
    assert alert.state == "dismissed"


def test_late_results_narrow_the_range_and_the_triage_stays(database):
    runs = runs_of(a=noisy((1, 12), (1.3, 8)))
    (wide,) = examined(database, runs[:8] + runs[16:])
    triage(database, wide, "acknowledge", reason="a safer algorithm")
    (narrow,) = examined(database, runs[15:7:-1])
    assert span(wide) == (7, 16)
    assert span(narrow) == (11, 12)
    assert narrow.id == wide.id
    assert narrow.state == "acknowledged"
    assert narrow.reason == "a safer algorithm"


@only_sqlite
def test_late_results_part_two_steps_that_shared_a_gap(database):
    runs = runs_of(a=noisy((1, 10), (1.3, 10)), b=noisy((1, 14), (1.3, 6)))
    (both,) = examined(database, runs[:8] + runs[16:])
    triage(database, both, "dismiss")
    found = [(names(each), span(each), each.state) for each in examined(database, runs[8:16])]
    assert found == [(["a"], (9, 10), "dismissed"), (["b"], (13, 14), "dismissed")]


@only_sqlite
def test_an_alert_closes_when_reruns_take_its_evidence_away(database):
    examined(database, runs_of(a=noisy((1, 10), (1.3, 3))))
    reruns = [run for seed in (1, 2) for run in runs_of(10, a=noisy((1, 3), seed=seed))]
    (alert,) = examined(database, reruns + runs_of(13, a=noisy((1, 2))))
    assert alert.state == "closed"
    assert alert.shifts[0].ended == "vanished"


@only_sqlite
def test_an_alert_closes_once_all_its_series_have_recovered(database):
    examined(database, runs_of(a=STEP, b=STEP))
    (alert,) = examined(database, runs_of(14, a=noisy((1, 3)), b=noisy((1.3, 3))))
    assert alert.state == "open"
    assert [each.ended for each in alert.shifts] == [None, "recovered"]
    (alert,) = examined(database, runs_of(17, b=noisy((1, 3))))
    assert alert.state == "closed"
    with pytest.raises(Conflict, match="closed by itself"):
        triage(database, alert, "reopen")


@only_sqlite
@pytest.mark.parametrize(
    "fields", [{"branch": "topic"}, {"dirty": True}, {"status": RunStatus.CANCELLED}], ids=str
)
def test_only_finished_committed_runs_of_base_branches_count(database, fields):
    runs = runs_of(a=STEP)
    slow = [replace(run, **fields) for run in runs[10:]]
    assert examined(database, runs[:10] + slow) == []


@only_sqlite
def test_the_settings_choose_the_branches_and_the_threshold(database):
    runs = runs_of(a=noisy((1, 10), (1.04, 4), noise=0.001))
    assert examined(database, [replace(run, branch="dev") for run in runs]) == []
    settings = DEFAULTS.model_copy(update={"base_branches": "main, dev", "alert_threshold": 0.02})
    assert [each.branch for each in examined(database, settings=settings)] == ["dev"]


@pytest.mark.parametrize("control", ["baseline", "yardstick"])
def test_the_machine_is_told_from_the_code(database, control):
    runs = [
        run_at(at, timing(value, "machine", **{control: value}), timing(value, **{control: 1}))
        for at, value in enumerate(STEP)
    ]
    assert [names(each) for each in examined(database, runs)] == [["work"]]


@only_sqlite
def test_a_long_history_raises_only_what_still_stands(database):
    undone = noisy(*[(1, 30), (1.5, 30)] * 4, (1, 30))
    (alert,) = examined(database, runs_of(undone=undone, old=noisy((1, 20), (1.2, 250))))
    assert names(alert) == ["old"]
    assert alert.kind == "step"
    assert span(alert) == (19, 20)
    assert examined(database, runs_of(270, undone=[1.0], old=[1.2])) == [alert]


def test_a_muted_series_raises_nothing_until_the_mute_ends(database, monkeypatch):
    (alert,) = examined(database, runs_of(a=STEP))
    assert triage(database, alert, "mute", days=7).muted_until > now() + timedelta(days=6)
    found = examined(database, runs_of(14, a=noisy((1.3, 4), (2, 4))))
    assert [each.state for each in found] == ["muted"]
    for module in ("alerts.detection", "alerts.queries.deliveries"):
        monkeypatch.setattr(f"speedgate.{module}.now", lambda: now() + timedelta(days=8))
    found = examined(database)
    assert [(each.state, each.muted_until) for each in found] == [("open", None)] * 2


@only_sqlite
def test_a_mute_outlasts_a_recovery(database):
    (alert,) = examined(database, runs_of(a=STEP))
    triage(database, alert, "mute")
    assert [each.state for each in examined(database, runs_of(14, a=[1.0] * 4))] == ["muted"]
    assert triage(database, alert, "reopen").state == "closed"


def accepted(database, base, head):
    """On a pull request, measured on another testbed."""
    store(database, [run_at(0, timing(base, "a", exact=True), testbed="other")])
    pushed = run_at(1, timing(head, "a", exact=True), testbed="other", branch="topic")
    store(database, [pushed])
    accept_regressions(database, 2, Decision(reason="safer"))


@only_sqlite
@pytest.mark.parametrize(
    ("sizes", "step", "reason"),
    [
        ((7, 14), (1, 2.04), "safer"),
        ((7, 14), (1, 2.2), None),
        ((7, 14), (1, 1.1), None),
        ((0, 5), (0, 5), "safer"),
        ((0, 5), (0, 6), None),
    ],
)
def test_only_a_step_of_the_accepted_size_is_born_acknowledged(database, sizes, step, reason):
    accepted(database, *sizes)
    (alert,) = examined(database, runs_of(a=[step[0]] * 5 + [step[1]] * 3))
    assert alert.state == ("acknowledged" if reason else "open")
    assert alert.reason == reason


@pytest.mark.parametrize("at_first", [8, 11])
def test_an_acceptance_is_good_for_one_step(database, at_first):
    accepted(database, 1, 2)
    runs = runs_of(a=[1] * 5 + [2] * 3 + [4] * 3)
    examined(database, runs[:at_first])
    assert [each.state for each in examined(database, runs[at_first:])] == ["acknowledged", "open"]


def test_drifts_share_an_alert_and_follow_the_pin(database):
    (alert,) = examined(database, runs_of(a=RAMP, b=RAMP, flat=[1.0] * 18))
    assert alert.kind == "drift"
    assert names(alert) == ["a", "b"]
    assert span(alert) == (4, 14)
    assert alert.shifts[0].change == pytest.approx(1.012**10 - 1)

    assert [run.id for run in pins.pin(database, Pin(commit=commit(8)[:7]))] == [9]
    (alert,) = examined(database)
    assert alert.shifts[0].change == pytest.approx(1.012**6 - 1)
    assert [run.id for run in pins.pin(database, Pin(run=18))] == [18]
    assert [each.state for each in examined(database)] == ["closed"]
    assert pins.list_pins(database.within("other")) == []
    pins.clear_pins(database)
    assert [each.state for each in examined(database)] == ["closed", "open"]


@only_sqlite
def test_what_cannot_be_pinned_is_explained(database):
    store(database, [*runs_of(a=[1, 1]), run_at(2, timing(1), dirty=True)])
    for wanted, error, text in [
        (Pin(run=10**30), NotFound, "no run"),
        (Pin(run=3), Conflict, "committed code"),
        (Pin(commit="%"), NotFound, "no run to pin"),
        (Pin(commit="000"), Refused, "fits 2 commits"),
    ]:
        with pytest.raises(error, match=text):
            pins.pin(database, wanted)


@only_sqlite
def test_the_bisect_command_is_given_only_where_it_can_work(database):
    def command(project, **fields):
        fields = {"files": {"suite": "my bench.py"}, "overrides": {"n": ("7",)}} | fields
        runs = [run_at(at, timing(v, params={"n": 7}), **fields) for at, v in enumerate(STEP)]
        return examined(database.within(project), runs)[0].bisect

    assert shlex.split(command("ours")) == [
        *("speedgate", "bisect", commit(9)[:12], commit(10)[:12], "--suite", "my bench.py"),
        *("-k", "suite/work[n=7]", "--set", "n=7"),
    ]
    assert command("imported", tool="asv", files={}) is None
    assert command("outside-git", commit=None) is None


def test_each_project_has_its_own_alerts(database):
    store(database.within("other"), runs_of(a=STEP))
    assert examined(database, runs_of(a=[1.0] * 14)) == []
    (alert,) = list_alerts(database.within("other"), AlertFilter(limit=10))
    with pytest.raises(NotFound):
        read_alert(database, alert.id)


def test_of_two_passes_at_once_one_saves(database):
    store(database, runs_of(a=STEP))
    overtaken = []

    def overtake():
        if not overtaken:
            overtaken.append(examined(database, runs_of(14, a=[1.3])))

    detection.catch_up(database, DEFAULTS, rest=overtake)
    assert [list_alerts(database, AlertFilter(limit=10))] == overtaken
    assert len(overtaken[0]) == 1


@only_sqlite
def test_a_background_pass_waits_for_a_lull_but_not_for_ever(database, monkeypatch):
    def is_due_after(*seconds):
        start = now()
        for at in seconds[:-1]:
            monkeypatch.setattr(pending, "now", lambda at=at: start + timedelta(seconds=at))
            store(database, runs_of(at, a=[1.0]))
        monkeypatch.setattr(detection, "now", lambda: start + timedelta(seconds=seconds[-1]))
        answer = detection.is_due(database, DEFAULTS)
        examined(database)
        return answer

    assert not is_due_after(0, 30, 31)
    assert is_due_after(0, 30, 33)
    assert is_due_after(0, 60, 61)
    assert not is_due_after(100)


def test_a_measured_run_is_due_once_it_has_finished(database, tmp_path):
    def marked():
        with database.read() as connection:
            return list(pending.marks(connection, "main").values())

    settings = DEFAULTS.model_copy(update={"lock": tmp_path / "lock"})
    with local_job(database, settings, Request(suites=("suite",)), ProgressLog(1)) as job:
        assert marked() == []
    assert marked() == [job.run_id]


@only_sqlite
def test_a_step_that_is_worse_than_what_was_dismissed_opens_an_alert(database):
    (small,) = examined(database, runs_of(a=STEP))
    triage(database, small, "dismiss")
    examined(database, runs_of(alike=noisy((1, 10), (1.3, 4), seed=1)))
    dismissed, opened = examined(database, runs_of(large=noisy((1, 10), (3, 4))))
    assert sorted(names(dismissed)) == ["a", "alike"]
    assert dismissed.state == "dismissed"
    assert names(opened) == ["large"]
    assert opened.state == "open"


@only_sqlite
def test_an_alerts_range_holds_every_run_at_which_its_worst_series_may_have_moved(database):
    worst = [*noisy((1, 9)), 1.42, 1.42, *noisy((2, 6))]
    (alert,) = examined(database, runs_of(worst=worst, other=noisy((1, 11), (1.2, 6))))
    assert names(alert) == ["worst", "other"]
    assert span(alert) == span(alert.shifts[0]) != span(alert.shifts[1])


@only_sqlite
def test_a_step_has_one_size_and_lies_where_the_value_rose(database):
    sinking = [1.5 * 0.997**n for n in range(40)]
    (alert,) = examined(database, runs_of(a=[*sinking, 0.7, 0.7, 0.7, *noisy((2.1, 20))]))
    history = read_history(database, alert.shifts[0].series, HistoryRange())
    step = history.steps[-1]
    values = {point.run: point.value for point in history.points}
    assert values[step.run] > values[step.previous]
    assert step.change == pytest.approx(alert.shifts[0].change, rel=1e-9)
