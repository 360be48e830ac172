"""The runs that a branch or a commit stands for, and their results."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import sqlalchemy as sa

from speedgate.db import Connection, database, project_of
from speedgate.db.schema import result, run
from speedgate.model import Result, Run, Status
from speedgate.model.commits import SHORTEST_ID
from speedgate.runs.queries import results, runs

MAX_RUNS = 200
"""The most runs that one side gathers."""

# Built once: building a statement costs more than running one of these.
_TIP = (
    sa.select(*run.c["id", "commit", "dirty"])
    .where(runs.OURS, run.c.branch == sa.bindparam("branch"), runs.FINISHED)
    .where(run.c.rerun_of.is_(None))
    .order_by(run.c.date.desc(), run.c.id.desc())
    .limit(1)
)
_ANY_COMMIT = sa.select(*run.c["id", "commit", "branch"]).where(runs.OURS.is_(True), runs.FINISHED)
_AT_COMMIT = _ANY_COMMIT.where(run.c.commit == sa.bindparam("commit"))
_SPELT = _ANY_COMMIT.where(runs.SPELT)
_RESULTS = (
    sa.select(*result.c["series_id", "id", "run_id"])
    .where(database.listed(result.c.run_id, "runs"))
    .order_by(result.c.status != Status.SKIPPED, result.c.run_id, result.c.id)
)


class SideResult(NamedTuple):
    """A result, and where it is kept."""

    result: Result
    run: int
    series: int


def tip(connection: Connection, branch: str, testbed: str | None) -> list[Run]:
    """The finished runs at the branch's latest commit. Clean runs with values come first."""
    place = {"project": project_of(connection), "branch": branch}
    query = _TIP if testbed is None else _TIP.where(run.c.testbed == testbed)
    last = connection.execute(query, place).first()
    if last is None:
        return []
    clean = (
        connection.execute(query.where((~run.c.dirty).is_(True)), place).first()
        if last.dirty
        else None
    )
    if clean and with_values(connection, [clean.id]):
        last = clean
    if last.commit is None:
        return runs.by_id(connection, [last.id])
    found = connection.execute(_AT_COMMIT, place | {"commit": last.commit})
    ids = sorted(each.id for each in found if each.branch == branch)
    return runs.by_id(connection, ids[-MAX_RUNS:])


def with_values(connection: Connection, ids: Collection[int]) -> set[int]:
    """Those of the runs that have any value."""
    measured = sa.exists().where(result.c.run_id == run.c.id, result.c.value.is_not(None))
    return set(
        connection.scalars(sa.select(run.c.id).where(database.among(run.c.id, ids), measured))
    )


def in_runs(connection: Connection, wanted: Mapping[int, int]) -> dict[int, SideResult]:
    """For each series, its result in the run that `wanted` gives."""
    rows = connection.execute(_RESULTS, {"runs": list(set(wanted.values()))})
    keys = {series: key for series, key, run_id in rows if wanted.get(series) == run_id}
    found = results.by_id(connection, list(keys.values()))
    return {series: SideResult(found[key], wanted[series], series) for series, key in keys.items()}


def commits(connection: Connection, name: str) -> dict[str, list[int]]:
    """The finished runs at each commit that `name` is, abbreviates, or is abbreviated by."""
    found: dict[str, list[int]] = {}
    place = runs.spellings(name) | {"project": project_of(connection)}
    for run_id, commit, _ in connection.execute(_SPELT, place).all():
        found.setdefault(commit, []).append(run_id)
    if name in found and len(name) < SHORTEST_ID:
        return {name: found[name]}
    return found


def latest(connection: Connection, *sides: Collection[Run]) -> list[list[SideResult]]:
    """For each side, each series' result in the newest of its runs that did not skip it."""
    wanted = [{each.id for each in side} for side in sides]
    rows = connection.execute(_RESULTS, {"runs": list(set().union(*wanted))}).all()
    chosen = [
        {series: (key, run_id) for series, key, run_id in rows if run_id in ids} for ids in wanted
    ]
    found = results.by_id(connection, [key for places in chosen for key, _ in places.values()])
    return [
        [SideResult(found[key], run_id, series) for series, (key, run_id) in places.items()]
        for places in chosen
    ]
