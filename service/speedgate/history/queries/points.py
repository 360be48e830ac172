"""A stretch of one series' history, with its gaps and its changes of version."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from speedgate.db import Connection, database
from speedgate.db.schema import detail, result, run
from speedgate.model import Gap, Series, SeriesHistory, Status, VersionChange
from speedgate.runs.queries import series
from speedgate.runs.queries.runs import LARGEST_ID

LONGEST_MESSAGE = 200
EARLIEST = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Bounds:
    """Inclusive limits, in commit order."""

    since: datetime = EARLIEST
    last: tuple[datetime, int] = (datetime.max.replace(tzinfo=UTC), LARGEST_ID)
    """A date and a run's id."""


LATEST = series.LATEST.add_columns(
    result.c.status,
    # Read as text: most runs have the same environment as the last, which saves parsing it.
    sa.cast(run.c.environment, sa.Text).label("facts"),
).where(
    result.c.date.between(sa.bindparam("since"), sa.bindparam("date")),
    sa.or_(result.c.date < sa.bindparam("date"), result.c.run_id <= sa.bindparam("run")),
)


def read(
    connection: Connection, of: Series, branch: str, limit: int, bounds: Bounds
) -> SeriesHistory:
    """The latest `limit` runs within the bounds. The steps are left for the caller to find."""
    chosen = {"series": of.id, "branch": branch, "limit": limit + 1, "since": bounds.since}
    found = connection.execute(LATEST, chosen | {"date": bounds.last[0], "run": bounds.last[1]})
    latest_first = found.all()
    rows = latest_first[:limit][::-1]
    valued = [row for row in rows if row.value is not None]
    unvalued = [row for row in rows if row.value is None]
    messages = _messages(connection, [row.id for row in unvalued])
    return SeriesHistory(
        **vars(of),
        branch=branch,
        points=tuple(series.as_points(connection, valued)),
        gaps=tuple(
            Gap(
                run=row.run_id,
                commit=row.commit,
                dirty=row.dirty,
                date=row.date,
                status=Status(row.status),
                message=messages.get(row.id),
            )
            for row in unvalued
        ),
        steps=(),
        versions=tuple(_version_changes((row.run_id, row.facts) for row in rows)),
        earlier=latest_first[limit].run_id if len(latest_first) > limit else None,
    )


def ahead(
    connection: Connection, series_id: int, branch: str, since: datetime, limit: int
) -> list[tuple[datetime, int]]:
    """The date and run id of the series' first `limit` results from `since` on."""
    query = sa.select(result.c.date, result.c.run_id).where(
        result.c.series_id == series_id, result.c.branch == branch, result.c.date >= since
    )
    rows = connection.execute(query.order_by(result.c.date, result.c.run_id).limit(limit))
    return [(date, run_id) for date, run_id in rows]


def _messages(connection: Connection, result_ids: list[int]) -> dict[int, str]:
    if not result_ids:
        return {}
    query = sa.select(detail.c.result_id, sa.func.substr(detail.c.message, 1, LONGEST_MESSAGE))
    rows = connection.execute(query.where(database.among(detail.c.result_id, result_ids)))
    return {owner: text.partition("\n")[0] for owner, text in rows if text}


def _version_changes(environments: Iterable[tuple[int, str]]) -> Iterator[VersionChange]:
    """A run lists only the libraries that it imported, so a missing one is not a change."""
    known: dict[str, str] = {}
    previous = None
    for run_id, text in environments:
        if text == previous:
            continue
        previous, facts = text, json.loads(text)
        for name, version in facts.items():
            if known.get(name, version) != version:
                yield VersionChange(run=run_id, name=name, before=known[name], after=version)
        known |= facts
