"""Stored gate reports, each with the policy that produced it."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from speedgate.db import Connection, database
from speedgate.db.schema import report as table
from speedgate.model import Outcome, Policy, Report, Unsettled, now
from speedgate.runs.serialization import from_json, to_json


class StoredOutcome(NamedTuple):
    outcome: Outcome
    unsettled: Unsettled | None
    lenient: bool
    """The report lets some row pass because of an acceptance."""


def add(connection: Connection, report: Report, created: datetime | None = None) -> Report:
    created = created or now()
    statement = table.insert().values(
        run_id=report.run,
        created=created,
        document=to_json(replace(report, created=None, outdated=None, url=None)),
        outcome=report.outcome,
        unsettled=report.unsettled,
        lenient=any(row.accepted for row in report.rows),
    )
    report_id = connection.execute(statement.returning(table.c.id)).scalar_one()
    return replace(report, id=report_id, created=created)


def holds(connection: Connection, run_id: int, created: datetime) -> bool:
    query = sa.select(table.c.id).filter_by(run_id=run_id, created=created)
    return connection.scalar(query.limit(1)) is not None


def of_run(connection: Connection, run_id: int, limit: int) -> list[Report]:
    """Latest first."""
    rows = connection.execute(_latest(run_id, limit, *table.c["id", "created", "document"]))
    return [
        from_json(Report, row.document | {"id": row.id, "created": row.created}) for row in rows
    ]


def last_policy(connection: Connection, run_id: int) -> Policy:
    """The policy of the run's latest stored report, or else the default one."""
    stored = connection.scalar(_latest(run_id, 1, table.c.document["policy"]))
    return from_json(Policy, stored) if stored else Policy()


def outcomes(connection: Connection, run_ids: Collection[int]) -> dict[int, StoredOutcome]:
    """The outcome of each run's latest report, if it has one."""
    query = sa.select(*table.c["run_id", "outcome", "unsettled", "lenient"])
    rows = connection.execute(
        query.where(database.among(table.c.run_id, run_ids)).order_by(table.c.id)
    )
    return {
        run_id: StoredOutcome(Outcome(outcome), unsettled and Unsettled(unsettled), lenient)
        for run_id, outcome, unsettled, lenient in rows
    }


def _latest(run_id: int, limit: int, *columns: sa.ColumnElement[Any]) -> sa.Select[Any]:
    return (
        sa.select(*columns).where(table.c.run_id == run_id).order_by(table.c.id.desc()).limit(limit)
    )
