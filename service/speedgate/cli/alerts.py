"""speedgate alerts, speedgate triage, speedgate investigate, speedgate pin"""

import sys
from dataclasses import replace
from typing import Annotated

from typer import Argument, Option

from speedgate.alerts.tables import alert_document, alerts_document
from speedgate.cli import options, output
from speedgate.cli.backends import connect, wait
from speedgate.model import Action, AlertKind, AlertState, Refused
from speedgate.render.figures import count
from speedgate.runs.tables import runs_document


def alerts(
    alert_id: Annotated[
        int | None, Argument(metavar="[ALERT]", help="Show this one, with all its series.")
    ] = None,
    state: Annotated[AlertState | None, Option(help="Default: open.")] = None,
    every: Annotated[bool, Option("--all", help="List those of every state.")] = False,
    kind: Annotated[AlertKind | None, Option(help="Only those of this kind.")] = None,
    branch: Annotated[str | None, Option(metavar="NAME", help="Only this branch's.")] = None,
    series: Annotated[int | None, Option(metavar="ID", help="Only this series'.")] = None,
    before: Annotated[int | None, Option(metavar="ALERT", help="Only older ones.")] = None,
    limit: Annotated[int, Option(help="How many to list.")] = 50,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """List what got worse on the base branches, newest first."""
    from speedgate.alerts.schemas import AlertFilter
    from speedgate.alerts.service import list_alerts, read_alert

    backend = connect(server)
    backend.update_alerts()
    if alert_id is not None:
        alert = backend.call(read_alert, alert_id)
        output.print_either(alert, alert_document(alert), as_json)
        return
    state = state or (None if every else AlertState.OPEN)
    given = {"state": state, "kind": kind, "branch": branch, "series": series}
    chosen = AlertFilter.read(given | {"before": before, "limit": limit})
    found = backend.call(list_alerts, chosen)
    output.print_either(found, alerts_document(found, state), as_json)
    if len(found) == limit:
        print(f"There may be more: add --before {found[-1].id}", file=sys.stderr)


def triage(
    alert_id: Annotated[int, Argument(metavar="ALERT", help="The alert's id.")],
    action: Annotated[Action, Argument(help="mute keeps its series from raising any alert.")],
    reason: Annotated[str | None, Option(metavar="TEXT", help="Needed to acknowledge.")] = None,
    days: Annotated[float | None, Option(help="How long to mute. Default: for good.")] = None,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Acknowledge, dismiss, mute, unmute or reopen an alert."""
    from speedgate.alerts.schemas import Triage
    from speedgate.alerts.service import triage_alert

    asked = Triage.read({"action": action, "reason": reason, "days": days})
    alert = connect(server).call(triage_alert, alert_id, asked)
    output.print_either(alert, alert_document(alert), as_json)


def investigate(
    alert_id: Annotated[int, Argument(metavar="ALERT", help="The alert's id.")],
    stop: Annotated[bool, Option("--stop", help="Stop the search that is under way.")] = False,
    repository: Annotated[
        str | None, Option(metavar="NAME", help="The worker's repository that has the commits.")
    ] = None,
    waiting: Annotated[bool, Option("--wait", help="Wait for the answer.")] = False,
    deadline: options.Deadline = None,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Have a worker find the commits behind an alert, or search again."""
    from speedgate.alerts.service import read_alert
    from speedgate.watching.schemas import InvestigationRequest
    from speedgate.watching.service import stop_investigation

    backend = connect(server)
    if stop:
        alert = backend.call(stop_investigation, alert_id)
    else:
        alert = backend.investigate(alert_id, InvestigationRequest.read({"repository": repository}))
    if waiting and alert.investigation:
        wait(backend, alert.investigation.run, deadline)
        alert = backend.call(read_alert, alert_id)
    output.print_either(alert, alert_document(alert), as_json)


def pin(
    run_id: Annotated[int | None, Argument(metavar="[RUN]", help="Pin this run.")] = None,
    commit: Annotated[str | None, Option(help="Pin every run of this commit.")] = None,
    clear: Annotated[bool, Option("--clear", help="Remove all the pins.")] = False,
    server: options.Server = None,
    as_json: options.Json = False,
) -> None:
    """Measure drift from a run or a commit; with neither, list the pins."""
    from speedgate.alerts import pins
    from speedgate.alerts.schemas import Pin

    named = run_id is not None or commit is not None
    if named and clear:
        raise Refused("--clear removes all the pins: give it no run and no commit")
    backend = connect(server)
    if named:
        found = backend.call(pins.pin, Pin.read({"run": run_id, "commit": commit}))
    else:
        found = backend.call(pins.clear_pins if clear else pins.list_pins)
    title = count(len(found), "unpinned run" if clear else "pinned run")
    output.print_either(found, replace(runs_document(found), title=title), as_json)
