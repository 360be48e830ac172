"""Send new alerts to the operator's webhook. The URL is a secret, so it is never logged."""

import http.client
import json
import logging
import re
import urllib.error
import urllib.request
from collections.abc import Sequence
from datetime import timedelta
from urllib.parse import quote

from speedgate.alerts.queries import alerts, deliveries, watches
from speedgate.alerts.tables import findings, summary
from speedgate.db import Connection, Database, take_turns
from speedgate.model import DEFAULT_PROJECT, Alert, AlertState, now
from speedgate.render.figures import count
from speedgate.render.text import printable
from speedgate.settings import Settings

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10
LEASE = timedelta(seconds=45)
"""While one process sends a message, others leave it alone for this long."""
LONGEST_PAUSE_SECONDS = 3_600
LONGEST_WAIT = timedelta(hours=1)
"""For so long at most, a new alert's message waits for its investigation."""
LOOK_AGAIN = timedelta(seconds=30)
"""An investigation that concludes ends the wait at once. One whose run is cancelled does not."""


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
        return bool(deliveries.ready(connection))


def deliver(database: Database, settings: Settings) -> None:
    """Send one message for each project whose new alerts are still open."""
    if settings.webhook_url is None:
        return
    with database.read() as connection:
        projects = deliveries.ready(connection)
    for project in sorted(projects):
        _deliver(database.within(project), settings.webhook_url.get_secret_value(), settings)


def _deliver(database: Database, url: str, settings: Settings) -> None:
    with database.write() as connection:
        take_turns(connection, "alerts")
        _hold_back(connection)
        unsent = deliveries.unsent(connection)
        attempts = max(unsent.values(), default=0) + 1
        deliveries.schedule(connection, unsent, now() + LEASE, attempts)
    with database.read() as connection:
        news = _news(connection, list(unsent))
    retry, cause = None, None
    if news:
        shown = news[:MOST_ALERTS]
        try:
            _post(url, slack_message(shown, len(news), database.project, settings.public_url))
        except Undelivered as failure:
            pause = min(max(2 ** min(attempts, 20), failure.seconds), LONGEST_PAUSE_SECONDS)
            retry, cause = now() + timedelta(seconds=pause), str(failure)
    with database.write() as connection:
        take_turns(connection, "alerts")
        deliveries.schedule(connection, unsent, retry, attempts)
    if retry:
        log.warning("The webhook failed: %s. The next try is at %s UTC.", cause, f"{retry:%X}")


def _hold_back(connection: Connection) -> None:
    """Postpone the alerts whose commits are being searched for, or soon will be."""
    attended = (each for each in watches.every(connection) if each.attended)
    soon = {alert_id for each in attended for alert_id in watches.to_investigate(connection, each)}
    for alert in alerts.by_id(connection, deliveries.unsent(connection), most=0):
        awaited = not alert.investigation.state.over if alert.investigation else alert.id in soon
        if awaited and now() < alert.created + LONGEST_WAIT:
            deliveries.schedule(connection, [alert.id], now() + LOOK_AGAIN, 0)


def _news(connection: Connection, ids: list[int]) -> list[Alert]:
    """The alerts that are still open and have at least one series that is not muted."""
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


MOST_ALERTS = 10
LONGEST_LINE = 300
ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "`": "'"})
# Slack finds no mentions or links in code spans, but compatible services may.
MAGIC = re.compile(r"@(?=\w)|:(?=//)")


def slack_message(alerts: Sequence[Alert], total: int, project: str, public_url: str | None) -> str:
    """A message that lists `alerts`, which are the first few of `total`."""
    root, where = (public_url or "").rstrip("/"), ""
    if project != DEFAULT_PROJECT:
        root, where = f"{root}/projects/{quote(project, safe='')}", f" in {_code(project)}"

    def link(path: str, text: str) -> str:
        return f"<{(root + path).translate(ENTITIES)}|{text}>" if public_url else text

    lines = [f"speedgate: {count(total, 'new alert')}{where}"]
    for each in alerts:
        lines.append(f"{link(f'/alerts/{each.id}', f'Alert {each.id}')}: {_code(summary(each))}")
        lines += [f"> {_code(line)}" for line in findings(each)]
    if total > len(alerts):
        lines.append(link("/alerts", f"and {total - len(alerts):,} more"))
    return "\n".join(lines)


def _code(text: str) -> str:
    """A user's text as a code span, in which it cannot become a mention or a link."""
    line = " ".join(printable(text).split())
    if len(line) > LONGEST_LINE:
        line = f"{line[: LONGEST_LINE - 40]}…{line[-39:]}"
    return "`" + MAGIC.sub("\\g<0>\N{WORD JOINER}", line.translate(ENTITIES)) + "`"
