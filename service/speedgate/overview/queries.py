"""The suites of a branch, and the summaries of their latest complete runs."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from speedgate.analysis.changes.trends import Logs
from speedgate.db import Connection, project_of
from speedgate.db.schema import run, summary, track
from speedgate.model import Direction, Preset
from speedgate.overview.model import Summary
from speedgate.runs.queries import decisions

ENTRY = np.dtype([("key", "<u8"), ("value", "<f4"), ("speedup", "<f4")])
RECENT_RUNS = 200
COUNTS = ("cases", "incorrect", "failed", "checked", "unchecked_speedups", "compared", "speedup")


@dataclass(frozen=True)
class SuiteOnTestbed:
    key: str
    suite: str
    testbed: str
    dirty: bool


@dataclass(frozen=True)
class StoredSummary:
    """A summary, and its cases' figures in one metric."""

    summary: Summary
    metric: str
    direction: Direction
    values: Logs
    speedups: Logs


def branches(connection: Connection, first: Sequence[str]) -> list[str]:
    """The branches with complete runs: any in `first`, then the busiest recent ones."""
    project = project_of(connection)
    recent = sa.select(run.c.branch).where(run.c.project == project).order_by(run.c.id.desc())
    busiest = Counter(connection.scalars(recent.limit(RECENT_RUNS))).most_common()
    names = list(dict.fromkeys([*first, *(name for name, _ in busiest)]))
    ours = sa.select(track.c.branch).where(track.c.project == project)
    known = set(connection.scalars(ours.where(track.c.branch.in_(names)).distinct()))
    return [name for name in names if name in known] or list(
        connection.scalars(ours.order_by(track.c.branch).limit(1))
    )


def on_branch(connection: Connection, branch: str) -> list[SuiteOnTestbed]:
    """By suite, then testbed. Runs of uncommitted changes count only where there are no others."""
    query = sa.select(*track.c["key", "suite", "testbed", "dirty"]).where(
        track.c.project == project_of(connection), track.c.branch == branch
    )
    rows = connection.execute(query.order_by(track.c.dirty.desc()))
    found = {(row.suite, row.testbed): SuiteOnTestbed(*row) for row in rows}
    hidden = decisions.hidden_suites(connection)
    return [found[suite, testbed] for suite, testbed in sorted(found) if suite not in hidden]


def latest(
    connection: Connection, tracks: Collection[SuiteOnTestbed], limit: int
) -> list[list[StoredSummary]]:
    """The last `limit` summaries of each suite and testbed, in commit order."""
    other = summary.alias()
    window = (
        sa.select(other.c.id)
        .where(other.c.track == track.c.key)
        .order_by(other.c.date.desc(), other.c.run_id.desc())
        .limit(limit)
        .correlate(track)
    )
    # Each database needs its own form to read only a short range of the index for each suite.
    if connection.dialect.name == "sqlite":
        chosen: sa.ColumnElement[bool] = summary.c.id.in_(window)
    else:
        chosen = summary.c.id == sa.any_(sa.func.array(window.scalar_subquery()))
    found: dict[str, list[StoredSummary]] = {each.key: [] for each in tracks}
    query = (
        sa.select(
            *track.c["key", "suite", "testbed", "dirty"],
            *run.c["commit", "preset", "tool"],
            *summary.c[("run_id", "date", "metric", "higher", "packed", *COUNTS)],
        )
        .select_from(track.join(summary, chosen).join(run))
        .where(track.c.key.in_(found))
    )
    for row in connection.execute(query).mappings().all():
        found[row["key"]].append(_entry(row))
    return [
        sorted(entries, key=lambda each: (each.summary.date, each.summary.run))
        for entries in found.values()
    ]


def _entry(row: sa.RowMapping) -> StoredSummary:
    plain = ("suite", "testbed", "dirty", "commit", "tool", "date", *COUNTS)
    figures = np.frombuffer(row["packed"], ENTRY)
    return StoredSummary(
        Summary(run=row["run_id"], preset=Preset(row["preset"]), **{n: row[n] for n in plain}),
        row["metric"],
        Direction.HIGHER if row["higher"] else Direction.LOWER,
        (figures["key"], figures["value"]),
        (figures["key"], figures["speedup"]),
    )
