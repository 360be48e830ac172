import logging
import re
from datetime import timedelta

import pytest

from speedgate.alerts import webhook
from speedgate.alerts.queries import deliveries
from speedgate.alerts.schemas import Triage
from speedgate.alerts.service import triage_alert
from speedgate.model import Refused, now
from speedgate.settings import load_settings
from tests.histories import examined, noisy, runs_of
from tests.hooks import SECRET, receiver
from tests.support import only_sqlite

STEP = noisy((1, 10), (1.3, 4))


@pytest.fixture
def deliver(database, monkeypatch):
    """Delivers what is ready so many seconds from now, and gives all that the hook has heard."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    start = now()

    def at(hook, seconds=30, **settings):
        for module in (webhook, deliveries):
            monkeypatch.setattr(module, "now", lambda: start + timedelta(seconds=seconds))
        webhook.deliver(database, load_settings(webhook_url=hook.url, **settings))
        return [text for _, text in hook.heard]

    return at


def test_a_new_alert_is_told_once_with_a_link(database, deliver):
    team = database.within("team")
    examined(team, runs_of(a=STEP))
    with receiver() as hook:
        (text,) = deliver(hook, public_url="https://bench.example.com/")
        examined(team, runs_of(14, a=[1.31] * 3))
        assert deliver(hook, 10_000) == [text]
    assert "<https://bench.example.com/projects/team/alerts/1|Alert 1>" in text
    assert re.search(r"Step on main in 0000009aaa\.\.0000010aaa: suite/a \+\d\d\.\d%", text)


def test_failures_are_retried_ever_later_and_keep_the_secret(database, deliver, caplog):
    caplog.set_level(logging.DEBUG)
    examined(database, runs_of(a=STEP))
    with receiver(500, 302, None, 429) as hook:
        times = (30, 31, 32, 35, 36, 43, 44, 343, 344, 10_000)
        assert [len(deliver(hook, at)) for at in times] == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
    assert {path for path, _ in hook.heard} == {f"/{SECRET}"}
    assert "answered 302, a redirect" in caplog.text
    assert SECRET not in caplog.text


@only_sqlite
def test_a_message_whose_sender_died_is_sent_again(database, deliver, monkeypatch):
    def die(*_):
        raise SystemExit

    examined(database, runs_of(a=STEP))
    with receiver() as hook:
        with monkeypatch.context() as patch:
            patch.setattr(webhook, "_post", die)
            with pytest.raises(SystemExit):
                deliver(hook)
        assert [len(deliver(hook, at)) for at in (31, 80)] == [0, 1]


@only_sqlite
def test_many_alerts_make_one_message_without_those_already_dealt_with(database, deliver):
    series = {f"case{at}": noisy((1, 8 + at), (1.3, 18 - at)) for at in range(14)}
    found = examined(database, runs_of(**series))
    triage_alert(database, found[-1].id, Triage(action="mute"))
    with receiver() as hook:
        (text,) = deliver(hook)
    lines = text.splitlines()
    assert lines[0] == "speedgate: 13 new alerts"
    assert len(lines) == 12
    assert lines[-1] == "and 3 more"


@only_sqlite
def test_names_stay_text(database, deliver):
    examined(database, runs_of(**{"` <!channel> @here & <https://example.com|x> *b*": STEP}))
    with receiver() as hook:
        (text,) = deliver(hook)
    assert re.findall("[<>]|@here|://", text) == []
    assert re.fullmatch(r"Alert 1: `[^`]*&lt;!channel&gt;[^`]*`", text.splitlines()[1])


@pytest.mark.parametrize("url", ["file:///{}", "{}", "https://host/a b/{}", "http://u:{}@host/"])
def test_a_bad_url_is_refused_without_being_shown(monkeypatch, url):
    monkeypatch.setenv("SPEEDGATE_WEBHOOK_URL", url.format(SECRET))
    with pytest.raises(Refused, match=r"SPEEDGATE_WEBHOOK_URL.*http or https") as refusal:
        load_settings()
    assert SECRET not in str(refusal.value)
