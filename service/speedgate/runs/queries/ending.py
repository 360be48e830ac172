"""End a run, and store what is worked out once from its results."""

from collections.abc import Mapping

import sqlalchemy as sa

from speedgate.db import Connection, database, schema
from speedgate.model import Result, RunStatus, now
from speedgate.runs.queries import outlines, packs, results, runs, summaries

RUNS = sa.select(
    *schema.run.c["id", "project", "branch", "testbed", "dirty", "date", "tool", "status"],
    *schema.run.c["paired", "filter", "cases", "overrides", "hidden"],
).where(database.listed(schema.run.c.id, "ids"))
DERIVED = (schema.summary, schema.pack, schema.outline)


def end(connection: Connection, run_id: int, status: RunStatus, message: str | None = None) -> bool:
    ended = runs.update(
        connection, run_id, status=status, message=message, finished=now(), progress=None
    )
    if ended:
        store_derived(connection, {run_id: results.by_series(connection, run_id)})
    return ended


def set_hidden(connection: Connection, run_id: int, *, hidden: bool) -> None:
    """The run must be over."""
    connection.execute(schema.run.update().where(schema.run.c.id == run_id).values(hidden=hidden))
    rebuild_derived(connection, {run_id: results.by_series(connection, run_id)})


def store_derived(connection: Connection, by_run: Mapping[int, Mapping[int, Result]]) -> None:
    """Call it once for a run, in the transaction that ends or imports it.

    `by_run` has each run's results by their series' ids, under the run's id.
    """
    ended = [(run, by_run[run.id]) for run in connection.execute(RUNS, {"ids": list(by_run)})]
    summaries.add(connection, ended)
    unpaired = [(run, own) for run, own in ended if not run.paired]
    packs.add(
        connection, {run.id: own for run, own in unpaired if run.status == RunStatus.FINISHED}
    )
    outlines.add(connection, {run.id: own for run, own in unpaired})


def rebuild_derived(connection: Connection, by_run: Mapping[int, Mapping[int, Result]]) -> None:
    tracks = summaries.tracks(connection, by_run)
    for table in DERIVED:
        connection.execute(table.delete().where(database.among(table.c.run_id, by_run)))
    store_derived(connection, by_run)
    summaries.drop_unused(connection, tracks)
