"""A project at a glance."""

from collections.abc import Sequence
from dataclasses import dataclass

from speedgate.alerts.queries import alerts
from speedgate.alerts.schemas import AlertFilter
from speedgate.db import Database
from speedgate.model import Alert, AlertState, Result, Run, RunStatus, Watch
from speedgate.overview.model import PoolStatus, SuiteSoFar, WorkerStatus
from speedgate.overview.schemas import OverviewQuery
from speedgate.overview.standings import Standings, read_standings
from speedgate.overview.workers import known_workers, pools
from speedgate.runs.outline import Average
from speedgate.runs.queries import results, runs
from speedgate.runs.schemas import RunFilter
from speedgate.runs.service import with_unserved
from speedgate.watching.service import known_watches

ALERTS = 10
RUNS = 10


@dataclass(frozen=True, kw_only=True)
class Activity:
    """The part of the overview that is quick to read. It changes whenever the rest does."""

    alerts: tuple[Alert, ...]
    """The newest open alerts on any branch, each with its worst series."""
    more_alerts: bool
    runs: tuple[Run, ...]
    """The newest, and any older ones that are being measured; without their results."""
    pools: tuple[PoolStatus, ...]
    workers: tuple[WorkerStatus, ...]
    watches: tuple[Watch, ...]


@dataclass(frozen=True, kw_only=True)
class Overview(Activity, Standings):
    """Open alerts, each suite's standing on the base branch, recent runs and the workers."""


def read_activity(database: Database) -> Activity:
    with database.read() as connection:
        newest = runs.newest(connection, RunFilter(limit=RUNS))
        running = {id for id, _, status in runs.backlog(connection) if status is RunStatus.RUNNING}
        older = sorted(running - {run.id for run in newest}, reverse=True)[:RUNS]
        shown = [*newest, *filter(None, (runs.get(connection, each) for each in older))]
        found = alerts.newest(
            connection, AlertFilter(limit=ALERTS + 1, state=AlertState.OPEN), most=1
        )
        workers = known_workers(connection)
        return Activity(
            alerts=tuple(found[:ALERTS]),
            more_alerts=len(found) > ALERTS,
            runs=tuple(with_unserved(connection, shown)),
            pools=tuple(pools(connection, workers)),
            workers=tuple(workers),
            watches=tuple(known_watches(connection)),
        )


def suites_under_way(database: Database, shown: Sequence[Run]) -> list[SuiteSoFar]:
    """What the runs that are being measured have of each suite."""
    running = (run for run in shown if run.status is RunStatus.RUNNING and not run.paired)
    found = []
    with database.read() as connection:
        for run in running:
            suites: dict[str, list[Result]] = {}
            for result in results.of_run(connection, run.id):
                suites.setdefault(result.suite, []).append(result)
            found += [
                SuiteSoFar(
                    suite=suite,
                    run=run.id,
                    cases=len({each.key for each in own}),
                    broken=len({each.key for each in own if each.status.broken}),
                    speedup=Average.of(own).text,
                )
                for suite, own in suites.items()
            ]
    return found


def read_overview(database: Database, asked: OverviewQuery, usual: Sequence[str]) -> Overview:
    standings = read_standings(database, asked, usual)
    return Overview(**vars(standings), **vars(read_activity(database)))
