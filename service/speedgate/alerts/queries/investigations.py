"""The investigations of alerts."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from speedgate.db import Connection, database, project_of
from speedgate.db.schema import investigation as table
from speedgate.db.schema import run
from speedgate.model import Investigation, InvestigationState, RunStatus
from speedgate.runs.serialization import from_json, to_json

UNDER_WAY = {
    RunStatus.QUEUED: InvestigationState.QUEUED,
    RunStatus.RUNNING: InvestigationState.RUNNING,
}


def add(connection: Connection, alert_id: int, new: Investigation) -> None:
    values = _values(new) | {"run_id": new.run, "alert_id": alert_id}
    connection.execute(database.insert(connection, table).values(values).on_conflict_do_nothing())


def save(connection: Connection, changed: Investigation) -> None:
    connection.execute(table.update().filter_by(run_id=changed.run), _values(changed))


def forget(connection: Connection, alert_id: int) -> None:
    connection.execute(table.delete().filter_by(alert_id=alert_id))


def alert_of(connection: Connection, run_id: int) -> int | None:
    """The alert that a run investigates."""
    found: int | None = connection.scalar(sa.select(table.c.alert_id).filter_by(run_id=run_id))
    return found


def latest(
    connection: Connection, alert_ids: Collection[int], *, probes: bool
) -> dict[int, Investigation]:
    """By alert. A repeat that was cut short does not replace an answer."""
    query = (
        sa.select(
            *table.c["alert_id", "run_id", "seconds", "document"], run.c.status, run.c.message
        )
        .add_columns(table.c.probes if probes else sa.null().label("probes"))
        .join(run)
        .where(database.among(table.c.alert_id, alert_ids))
    )
    found: dict[int, Investigation] = {}
    for row in connection.execute(query.order_by(table.c.run_id)):
        earlier, later = found.get(row.alert_id), _read(row)
        cut_short = row.status in (RunStatus.CANCELLED, RunStatus.FAILED) and not later.culprits
        found[row.alert_id] = earlier if cut_short and earlier and earlier.culprits else later
    return found


def seconds_since(connection: Connection, moment: datetime) -> float:
    """The time spent on the project's investigations that nobody asked for."""
    chosen = run.c.created >= moment, run.c.watched, run.c.project == project_of(connection)
    return connection.scalar(sa.select(sa.func.sum(table.c.seconds)).join(run).where(*chosen)) or 0


def _values(investigation: Investigation) -> dict[str, Any]:
    document = to_json(investigation)
    del document["run"]
    return {name: document.pop(name) for name in ("seconds", "probes")} | {"document": document}


def _read(row: Any) -> Investigation:
    """Until it has been concluded, its state is that of its run."""
    apart = {"run": row.run_id, "seconds": row.seconds, "probes": row.probes or ()}
    found = from_json(Investigation, row.document | apart)
    if found.state.over:
        return found
    if row.status in UNDER_WAY:
        return replace(found, state=UNDER_WAY[row.status], message=row.message)
    state = InvestigationState.FOUND if found.culprits else InvestigationState.INCONCLUSIVE
    return replace(found, state=state, message=row.message or f"its run was {row.status}")
