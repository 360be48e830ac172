"""End a run, and store what is worked out once from its results."""

from collections.abc import Mapping

import sqlalchemy as sa

from speedgate.db import Connection, database, schema
from speedgate.model import Result, RunStatus, now
from speedgate.runs.queries import blocks, outlines, results, runs, summaries

RUNS = sa.select(
    *schema.run.c["id", "project", "branch", "testbed", "dirty", "date", "tool", "status"],
    *schema.run.c["paired", "filter", "cases", "overrides", "hidden"],
).where(database.listed(schema.run.c.id, "ids"))
DERIVED = (schema.summary, schema.block, schema.outline)


def end(connection: Connection, run_id: int, status: RunStatus, message: str | None = None) -> bool:
    ended = runs.update(
        connection, run_id, status=status, message=message, finished=now(), progress=None
    )
    if ended:
        derive(connection, {run_id: results.by_series(connection, run_id)})
    return ended


def set_hidden(connection: Connection, run_id: int, *, hidden: bool) -> None:
    """The run must be over."""
    connection.execute(schema.run.update().where(schema.run.c.id == run_id).values(hidden=hidden))
    derive_again(connection, {run_id: results.by_series(connection, run_id)})


def derive(connection: Connection, held: Mapping[int, Mapping[int, Result]]) -> None:
    """Call it once for a run, in the transaction that ends or imports it.

    `held` has each run's results by their series' ids, under the run's id.
    """
    ended = [(run, held[run.id]) for run in connection.execute(RUNS, {"ids": list(held)})]
    summaries.add(connection, ended)
    unpaired = [(run, own) for run, own in ended if not run.paired]
    blocks.add(
        connection, {run.id: own for run, own in unpaired if run.status == RunStatus.FINISHED}
    )
    outlines.add(connection, {run.id: own for run, own in unpaired})


def derive_again(connection: Connection, held: Mapping[int, Mapping[int, Result]]) -> None:
    tracks = summaries.tracks(connection, held)
    for table in DERIVED:
        connection.execute(table.delete().where(database.among(table.c.run_id, held)))
    derive(connection, held)
    summaries.drop_unused(connection, tracks)
