"""Watched repositories, and the alerts that they are to investigate."""

from datetime import timedelta

import sqlalchemy as sa

from speedgate.db import Connection, database, project_of
from speedgate.db.schema import alert, investigation, run, series, shift
from speedgate.db.schema import watch as table
from speedgate.model import AlertState, Watch, is_commit_id, now
from speedgate.runs.serialization import from_json, to_json

RECENT = timedelta(days=7)
"""An older alert is investigated only on request."""


def every(connection: Connection) -> list[Watch]:
    query = sa.select(table.c.document).filter_by(project=project_of(connection))
    documents = connection.scalars(query.order_by(table.c.repository, table.c.pool))
    return [from_json(Watch, each) for each in documents]


def save(connection: Connection, watch: Watch) -> None:
    key = {"project": project_of(connection), "repository": watch.repository, "pool": watch.pool}
    values = {"document": to_json(watch)}
    statement = database.insert(connection, table).values(key | values)
    connection.execute(statement.on_conflict_do_update(index_elements=list(key), set_=values))


def to_investigate(connection: Connection, watch: Watch) -> list[int]:
    """The recent open alerts in the watch's branches and suites that have no investigation."""
    good, bad = run.alias(), run.alias()
    in_suites = sa.exists().where(
        shift.c.alert_id == alert.c.id,
        series.c.id == shift.c.series_id,
        database.among(series.c.suite, watch.suites),
    )
    query = sa.select(alert.c.id, good.c.commit, bad.c.commit).where(
        alert.c.project == project_of(connection),
        alert.c.state == AlertState.OPEN,
        alert.c.created > now() - RECENT,
        database.among(alert.c.branch, [each.name for each in watch.branches]),
        good.c.id == alert.c.good,
        bad.c.id == alert.c.bad,
        good.c.commit != bad.c.commit,
        sa.func.coalesce(bad.c.repository, watch.repository) == watch.repository,
        sa.func.coalesce(bad.c.pool, watch.pool) == watch.pool,
        ~sa.exists().where(investigation.c.alert_id == alert.c.id),
        in_suites,
    )
    rows = connection.execute(query.order_by(alert.c.id))
    return [alert_id for alert_id, *commits in rows if all(map(is_commit_id, commits))]
