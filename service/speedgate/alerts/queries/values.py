"""What alerts are decided on: series' values, their references, and the order of commits."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from speedgate.analysis.alerts.series import SeriesValue
from speedgate.db import Connection, database
from speedgate.db.schema import baseline, origin, pin, result, run
from speedgate.db.schema import series as series_table
from speedgate.model import Direction, Run, Series, Shift
from speedgate.runs.queries import runs, series

USABLE = sa.and_(runs.FINISHED, ~run.c.dirty, ~run.c.paired)


def _with_speedups(values: sa.Select[Any]) -> sa.Select[Any]:
    chosen = values.subquery()
    _, *columns = chosen.c
    return (
        sa.select(*columns, baseline.c.name, baseline.c.speedup)
        .outerjoin(baseline, baseline.c.result_id == chosen.c.id)
        .order_by(chosen.c.date, chosen.c.run_id, baseline.c.speedup)
    )


# Built once: they run for every series, and take longer to build than to run.
VALUES = (
    sa.select(*result.c["id", "run_id", "date", "value", "higher", "source", "yardstick"])
    .add_columns(run.c.commit)
    .select_from(result.join(run))
    .where(result.c.series_id == sa.bindparam("series"), result.c.value.is_not(None), USABLE)
)
LATEST = _with_speedups(
    VALUES.where(result.c.branch == sa.bindparam("branch"))
    .order_by(result.c.date.desc(), result.c.run_id.desc())
    .limit(sa.bindparam("limit", type_=sa.Integer))
)
IN_RUNS = _with_speedups(VALUES.where(result.c.run_id.in_(sa.bindparam("runs", expanding=True))))


def named(connection: Connection, series_ids: Collection[int]) -> list[Series]:
    chosen = database.among(series_table.c.id, series_ids)
    return series.where(connection, series_table.select().where(chosen).order_by(series_table.c.id))


def latest(connection: Connection, series_id: int, branch: str, limit: int) -> list[SeriesValue]:
    """Oldest first."""
    return _read(connection, LATEST, series=series_id, branch=branch, limit=limit)


def in_runs(connection: Connection, series_id: int, run_ids: Collection[int]) -> list[SeriesValue]:
    return _read(connection, IN_RUNS, series=series_id, runs=list(run_ids))


def places(
    connection: Connection, branch: str, run_ids: Collection[int]
) -> dict[int, tuple[datetime, int]]:
    """Each run's place in the branch's history: the date and id of its commit's first run."""
    twin = run.alias("twin")
    # This is a column, not a condition, or SQLite would use the branch's index and not the
    # commit's.
    ours = sa.and_(twin.c.branch == branch, twin.c.project == run.c.project)
    query = (
        sa.select(run.c.id, run.c.date, twin.c.id, twin.c.date, ours)
        .outerjoin(twin, twin.c.commit == run.c.commit)
        .where(database.among(run.c.id, run_ids))
    )
    found: dict[int, tuple[datetime, int]] = {}
    for run_id, date, twin_id, twin_date, counts in connection.execute(query):
        own = found.get(run_id, (date, run_id))
        found[run_id] = min(own, (twin_date, twin_id)) if counts else own
    return found


def measured_inside(connection: Connection, branch: str, shift: Shift) -> bool:
    """Whether the series has a value between the two ends of the shift's range."""
    good, bad, place = shift.good, shift.bad, sa.tuple_(result.c.date, result.c.run_id)
    query = sa.select(result.c.id).where(
        result.c.series_id == shift.series,
        result.c.branch == branch,
        result.c.value.is_not(None),
        place > (good.date, good.run),
        place < (bad.date, bad.run),
    )
    return connection.scalar(query.limit(1)) is not None


def origins(
    connection: Connection, series_ids: Collection[int], branch: str
) -> dict[int, list[int]]:
    """The runs that hold each series' first level."""
    chosen = database.among(origin.c.series_id, series_ids), origin.c.branch == branch
    return dict(connection.execute(sa.select(*origin.c["series_id", "runs"]).where(*chosen)).all())


def save_origins(connection: Connection, branch: str, new: Mapping[int, list[int]]) -> None:
    if new:
        rows = [{"series_id": owner, "branch": branch, "runs": ids} for owner, ids in new.items()]
        statement = database.insert(connection, origin)
        again = {"index_elements": ["series_id", "branch"], "set_": dict(statement.excluded)}
        connection.execute(statement.on_conflict_do_update(**again), rows)


def watched_branches(connection: Connection, series_ids: Collection[int]) -> set[str]:
    """The branches on which any of these series has been examined for alerts."""
    query = sa.select(origin.c.branch).where(database.among(origin.c.series_id, series_ids))
    return set(connection.scalars(query.distinct()))


def latest_runs(connection: Connection, series_ids: Collection[int]) -> set[int]:
    """For each series and branch, the usable run that was stored last."""
    query = sa.select(sa.func.max(run.c.id)).select_from(result.join(run))
    query = query.where(database.among(result.c.series_id, series_ids), USABLE)
    return set(connection.scalars(query.group_by(result.c.series_id, result.c.branch)))


def pins(connection: Connection, series_ids: Collection[int]) -> dict[int, list[int]]:
    """The runs to which each series is pinned."""
    found: dict[int, list[int]] = defaultdict(list)
    for owner, run_id in connection.execute(
        pin.select().where(database.among(pin.c.series_id, series_ids))
    ):
        found[owner].append(run_id)
    return found


def pinned_runs(connection: Connection) -> list[Run]:
    chosen = run.c.id.in_(sa.select(pin.c.run_id))
    return runs.where(connection, run.select().where(chosen).order_by(run.c.id.desc()))


def runs_at(connection: Connection, commit: str) -> list[Run]:
    """The runs of a commit that can be pinned. The commit may be abbreviated."""
    same = run.c.commit.startswith(commit, autoescape=True)
    return runs.where(connection, run.select().where(same, USABLE))


def pin_to(connection: Connection, run_ids: Collection[int]) -> set[int]:
    """Replace the pins of every series that has a value in these runs. Return those series."""
    chosen = database.among(result.c.run_id, run_ids), result.c.value.is_not(None)
    pairs = sa.select(result.c.series_id, result.c.run_id).where(*chosen)
    owners = set(connection.scalars(pairs))
    connection.execute(pin.delete().where(database.among(pin.c.series_id, owners)))
    connection.execute(pin.insert().from_select(["series_id", "run_id"], pairs))
    return owners


def unpin(connection: Connection, run_ids: Collection[int]) -> None:
    connection.execute(pin.delete().where(database.among(pin.c.run_id, run_ids)))


def _read(connection: Connection, query: sa.Executable, **values: Any) -> list[SeriesValue]:
    found: dict[int, SeriesValue] = {}
    for row in connection.execute(query, values).all():
        run_id, date, value, higher, source, yardstick, commit, name, speedup = row
        if run_id not in found:
            direction = Direction.HIGHER if higher else Direction.LOWER
            found[run_id] = SeriesValue(run_id, commit, date, value, direction, source, {})
        if name is not None:
            found[run_id].speedups[name] = speedup
        elif yardstick and value:
            found[run_id].speedups[None] = yardstick / value
    return list(found.values())
