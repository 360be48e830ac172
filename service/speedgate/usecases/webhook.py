"""Tell the operator's webhook of new alerts. Its URL is a secret, which no message may hold."""

import http.client
import json
import logging
import urllib.error
import urllib.request
from datetime import timedelta

import sqlalchemy as sa

from speedgate.model import Alert, AlertState, now
from speedgate.report import slack
from speedgate.settings import Settings
from speedgate.store import Database, alerts, notices
from speedgate.store.database import take_turns

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10
LEASE = timedelta(seconds=45)
"""A message that is under way is nobody else's for this long. Then its sender counts as dead."""
LONGEST_PAUSE_SECONDS = 3_600


class Undelivered(Exception):
    def __init__(self, cause: str, seconds: int = 0) -> None:
        super().__init__(cause)
        self.seconds = seconds
        """How long the receiver asked us to wait."""


class NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def is_due(database: Database) -> bool:
    with database.read() as connection:
        return bool(notices.ready(connection))


def deliver(database: Database, settings: Settings) -> None:
    """Send one message for each project whose new alerts are still open."""
    if settings.webhook_url is None:
        return
    with database.read() as connection:
        projects = notices.ready(connection)
    for project in sorted(projects):
        _deliver(database.within(project), settings.webhook_url.get_secret_value(), settings)


def _deliver(database: Database, url: str, settings: Settings) -> None:
    with database.write() as connection:
        take_turns(connection, "alerts")
        unsent = notices.unsent(connection)
        attempts = max(unsent.values(), default=0) + 1
        notices.schedule(connection, unsent, now() + LEASE, attempts)
    with database.read() as connection:
        news = _news(connection, list(unsent))
    retry, cause = None, None
    if news:
        shown = news[: slack.MOST_ALERTS]
        try:
            _post(url, slack.message(shown, len(news), database.project, settings.public_url))
        except Undelivered as failure:
            pause = min(max(2 ** min(attempts, 20), failure.seconds), LONGEST_PAUSE_SECONDS)
            retry, cause = now() + timedelta(seconds=pause), str(failure)
    with database.write() as connection:
        take_turns(connection, "alerts")
        notices.schedule(connection, unsent, retry, attempts)
    if retry:
        log.warning("The webhook failed: %s. The next try is at %s UTC.", cause, f"{retry:%X}")


def _news(connection: sa.Connection, ids: list[int]) -> list[Alert]:
    """Those that are still open, unless all their series have been muted meanwhile."""
    found = [each for each in alerts.by_id(connection, ids) if each.state is AlertState.OPEN]
    related = alerts.of_series(connection, {s.series for each in found for s in each.shifts})
    muted = {s.series for each in related if each.state is AlertState.MUTED for s in each.shifts}
    return [each for each in found if any(shift.series not in muted for shift in each.shifts)]


def _post(url: str, text: str) -> None:
    # Not httpx, which logs every URL.
    body = json.dumps({"text": text}).encode()
    headers = {"Content-Type": "application/json", "User-Agent": "speedgate"}
    try:
        request = urllib.request.Request(url, body, headers)
        urllib.request.build_opener(NoRedirects).open(request, timeout=TIMEOUT_SECONDS).close()
    except urllib.error.HTTPError as answer:
        with answer:
            wait = answer.headers.get("Retry-After", "")[:9]
        advice = ", a redirect: set its final URL" * (300 <= answer.code < 400)
        seconds = int(wait) if wait.isdecimal() else 0
        raise Undelivered(f"it answered {answer.code}{advice}", seconds) from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Undelivered(type(getattr(error, "reason", error)).__name__) from None
