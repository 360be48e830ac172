"""The form that triages one alert, or several."""

from collections.abc import Sequence

from starlette.datastructures import QueryParams

from speedgate.alerts.schemas import Triage
from speedgate.alerts.service import triage_alert
from speedgate.db import Database
from speedgate.model import Action, Conflict


def triage(database: Database, alert_ids: Sequence[int], form: QueryParams) -> None:
    """Triage each alert. One that has changed meanwhile does not stop the others."""
    fields = {name: form.get(name) for name in ("action", "reason", "unchanged_since")}
    if fields["action"] == Action.MUTE:  # A browser sends the days whichever button is pressed.
        fields["days"] = form.get("days")
    chosen, conflicts = Triage.read(fields), []
    for alert_id in alert_ids:
        try:
            triage_alert(database, alert_id, chosen)
        except Conflict as error:
            conflicts.append(error)
    if conflicts:
        rest = ". The other alerts are done" * (len(conflicts) < len(alert_ids))
        raise Conflict(f"{conflicts[0]}{rest}")
