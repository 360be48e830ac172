"""The suites of a branch, and the summaries of their latest whole runs."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from speedgate.analysis.trends import Logs
from speedgate.model import Direction, Preset, Summary
from speedgate.store import database
from speedgate.store.schema import run, summary, track

ENTRY = np.dtype([("key", "<u8"), ("value", "<f4"), ("speedup", "<f4")])
RECENT_RUNS = 200
COUNTS = ("cases", "incorrect", "failed", "compared", "speedup")


@dataclass(frozen=True)
class Track:
    key: str
    suite: str
    testbed: str
    dirty: bool


@dataclass(frozen=True)
class Entry:
    """A summary, and its cases' figures in one metric."""

    summary: Summary
    metric: str
    direction: Direction
    values: Logs
    speedups: Logs


def branches(connection: sa.Connection, first: Sequence[str]) -> list[str]:
    """Those that have tracks: any of `first`, then those of the recent runs, busiest first."""
    project = database.project_of(connection)
    recent = sa.select(run.c.branch).where(run.c.project == project).order_by(run.c.id.desc())
    busiest = Counter(connection.scalars(recent.limit(RECENT_RUNS))).most_common()
    names = list(dict.fromkeys([*first, *(name for name, _ in busiest)]))
    ours = sa.select(track.c.branch).where(track.c.project == project)
    known = set(connection.scalars(ours.where(track.c.branch.in_(names)).distinct()))
    return [name for name in names if name in known] or list(
        connection.scalars(ours.order_by(track.c.branch).limit(1))
    )


def on_branch(connection: sa.Connection, branch: str) -> list[Track]:
    """By suite, then testbed. Runs of uncommitted changes count only where there are no others."""
    query = sa.select(*track.c["key", "suite", "testbed", "dirty"]).where(
        track.c.project == database.project_of(connection), track.c.branch == branch
    )
    rows = connection.execute(query.order_by(track.c.dirty.desc()))
    found = {(row.suite, row.testbed): Track(*row) for row in rows}
    return [found[place] for place in sorted(found)]


def latest(connection: sa.Connection, tracks: Collection[Track], limit: int) -> list[list[Entry]]:
    """For each track, in commit order."""
    other = summary.alias()
    window = (
        sa.select(other.c.id)
        .where(other.c.track == track.c.key)
        .order_by(other.c.date.desc(), other.c.run_id.desc())
        .limit(limit)
        .correlate(track)
    )
    # Each database has one spelling that it answers with one short walk of the index per track.
    if connection.dialect.name == "sqlite":
        chosen: sa.ColumnElement[bool] = summary.c.id.in_(window)
    else:
        chosen = summary.c.id == sa.any_(sa.func.array(window.scalar_subquery()))
    found: dict[str, list[Entry]] = {each.key: [] for each in tracks}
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


def _entry(row: sa.RowMapping) -> Entry:
    plain = ("suite", "testbed", "dirty", "commit", "tool", "date", *COUNTS)
    figures = np.frombuffer(row["packed"], ENTRY)
    return Entry(
        Summary(run=row["run_id"], preset=Preset(row["preset"]), **{n: row[n] for n in plain}),
        row["metric"],
        Direction.HIGHER if row["higher"] else Direction.LOWER,
        (figures["key"], figures["value"]),
        (figures["key"], figures["speedup"]),
    )
