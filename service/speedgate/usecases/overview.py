"""A project at a glance."""

from collections.abc import Sequence
from dataclasses import dataclass

from speedgate.formats.overview import Outlook
from speedgate.model import Alert, AlertState, PoolStatus, Run, RunStatus, WorkerStatus
from speedgate.store import Database, alerts, runs
from speedgate.usecases import fleet
from speedgate.usecases.runs import explained
from speedgate.usecases.standings import Standings, read_standings

ALERTS = 10
RUNS = 10


@dataclass(frozen=True, kw_only=True)
class Activity:
    """Quick to read, and different whenever the suites' standings are."""

    alerts: tuple[Alert, ...]
    """The newest that are open, on any branch, each with its worst series."""
    more_alerts: bool
    runs: tuple[Run, ...]
    """The newest, and any older ones that are being measured; without their results."""
    pools: tuple[PoolStatus, ...]
    workers: tuple[WorkerStatus, ...]


@dataclass(frozen=True, kw_only=True)
class Overview(Activity, Standings):
    """Open alerts, each suite's standing on the base branch, recent runs and the workers."""


def read_activity(database: Database) -> Activity:
    with database.read() as connection:
        newest = runs.newest(connection, RUNS)
        running = {id for id, _, status in runs.backlog(connection) if status is RunStatus.RUNNING}
        older = sorted(running - {run.id for run in newest}, reverse=True)[:RUNS]
        shown = [*newest, *filter(None, (runs.get(connection, each) for each in older))]
        found = alerts.newest(connection, ALERTS + 1, most=1, state=AlertState.OPEN)
        workers = fleet.known_workers(connection)
        return Activity(
            alerts=tuple(found[:ALERTS]),
            more_alerts=len(found) > ALERTS,
            runs=tuple(explained(connection, shown)),
            pools=tuple(fleet.pools(connection, workers)),
            workers=tuple(workers),
        )


def read_overview(database: Database, asked: Outlook, usual: Sequence[str]) -> Overview:
    standings = read_standings(database, asked, usual)
    return Overview(**vars(standings), **vars(read_activity(database)))
