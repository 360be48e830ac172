"""Results, with their baselines and raw samples."""

import functools
import itertools
import json
import struct
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from typing import Any

import sqlalchemy as sa

from speedgate.db import Connection, bulk, database
from speedgate.db.schema import baseline, detail, profile, result, sample
from speedgate.db.schema import series as series_table
from speedgate.model import Base, Case, Direction, Result, Run, Samples, Status
from speedgate.runs.queries import baselines, profiles, series

RESULT_COLUMNS = ("value", "low", "high", "rsd", "yardstick", "source", "exact", "checked")
BATCH = 10_000
STATUSES = {status.value: status for status in Status}

EVERY = (
    sa.select(
        *result.c[("id", "series_id", "higher", "status", *RESULT_COLUMNS)],
        *series_table.c["suite", "name", "metric", "unit"],
        sa.cast(series_table.c.params, sa.Text),
        sa.cast(detail.c.counters, sa.Text),
        *detail.c["message", "base", "waiting"],
    )
    .select_from(result.join(series_table).outerjoin(detail))
    .order_by(result.c.id)
    .execution_options(binary=True)
)


def add(connection: Connection, run: Run, new: Sequence[Result]) -> None:
    add_all(connection, [replace(run, results=tuple(new))])


def add_all(connection: Connection, runs: Sequence[Run]) -> dict[int, dict[int, Result]]:
    """Store the results of several runs, and return each run's by their series' ids."""
    by_run: dict[int, dict[int, Result]] = {run.id: {} for run in runs}
    for testbed in dict.fromkeys(run.testbed for run in runs):
        pairs = [(run, each) for run in runs if run.testbed == testbed for each in run.results]
        for start in range(0, len(pairs), BATCH):
            some = pairs[start : start + BATCH]
            owners = series.intern(connection, [each for _, each in some], testbed)
            _add(connection, some, owners)
            for (run, each), owner in zip(some, owners, strict=True):
                by_run[run.id][owner] = baselines.in_order(each)
    return by_run


def _add(
    connection: Connection, pairs: Sequence[tuple[Run, Result]], owners: Sequence[int]
) -> None:
    rows = [
        {name: getattr(each, name) for name in RESULT_COLUMNS}
        | {"series_id": owner, "status": each.status, "higher": each.direction is Direction.HIGHER}
        | {"run_id": run.id, "date": run.date, "branch": None if run.paired else run.branch}
        for (run, each), owner in zip(pairs, owners, strict=True)
    ]
    bulk.insert(connection, result, rows)
    ours = database.among(result.c.run_id, {run.id for run, _ in pairs})
    # Results arrive one at a time during a measurement: do not read the earlier ones again.
    if len(pairs) == 1:
        ours &= result.c.series_id == owners[0]
    query = sa.select(result.c.run_id, result.c.series_id, result.c.id).where(ours)
    ids = {(run_id, owner): own for run_id, owner, own in connection.execute(query).all()}
    sides: dict[sa.Table, list[dict[str, Any]]] = defaultdict(list)
    for (run, each), owner in zip(pairs, owners, strict=True):
        key = {"result_id": ids[run.id, owner]}
        for one in each.baselines:
            sides[baseline].append(key | vars(one))
        for variant, samples in each.samples.items():
            sides[sample].append(key | {"variant": variant, "packed": _pack(samples)})
        if each.profiles:
            sides[profile].append(key | {"variants": profiles.packed(each.profiles)})
        if each.message or each.counters or each.base or each.waiting:
            base = each.base and asdict(each.base)
            extras = {"message": each.message, "counters": each.counters, "base": base}
            sides[detail].append(key | extras | {"waiting": each.waiting})
    for table, values in sides.items():
        bulk.insert(connection, table, values)


def clear(connection: Connection, run_id: int) -> None:
    """Delete the results of an unfinished run that starts again."""
    ours = result.c.run_id == run_id
    for side in (baseline, detail, profile, sample):
        connection.execute(
            side.delete().where(side.c.result_id.in_(sa.select(result.c.id).where(ours)))
        )
    connection.execute(result.delete().where(ours))


def of_run(connection: Connection, run_id: int, *, samples: bool = False) -> tuple[Result, ...]:
    return tuple(_where(connection, result.c.run_id == run_id, samples).values())


def by_series(
    connection: Connection, run_id: int, only: Collection[int] | None = None
) -> dict[int, Result]:
    """A run's results by their series' ids, in the order measured."""
    chosen = result.c.run_id == run_id
    if only is not None:
        chosen &= database.among(result.c.series_id, only)
    return _where(connection, chosen, samples=False, by_series=True)


def page(connection: Connection, run_id: int, start: int, size: int) -> dict[int, Result]:
    """Like `by_series`, for `size` results after the first `start`."""
    # `+ 0` stops the planner from scanning the primary key.
    ids = sa.select(result.c.id).where(result.c.run_id == run_id).order_by(result.c.id + 0)
    chosen = database.among(result.c.id, connection.scalars(ids.offset(start).limit(size)).all())
    return _where(connection, chosen, samples=False, by_series=True)


def by_id(
    connection: Connection, ids: Sequence[int], *, samples: bool = False
) -> dict[int, Result]:
    return _where(connection, database.among(result.c.id, ids), samples)


def in_series(connection: Connection, run_id: int, series_id: int) -> Result | None:
    """The run's result in that series, with its samples."""
    chosen = sa.and_(result.c.run_id == run_id, result.c.series_id == series_id)
    return next(iter(_where(connection, chosen, samples=True).values()), None)


def of_benchmark(connection: Connection, run_id: int, case: Case) -> tuple[Result, ...]:
    """The run's results for every case of this one's benchmark."""
    same = (series_table.c.suite == case.suite, series_table.c.name == case.name)
    return tuple(
        _where(connection, sa.and_(result.c.run_id == run_id, *same), samples=False).values()
    )


def samples_of(
    connection: Connection, run_ids: Sequence[int], variant: str
) -> dict[tuple[int, int], Samples]:
    """One variant's samples in these runs, by run and series."""
    query = sa.select(result.c.run_id, result.c.series_id, sample.c.packed).select_from(
        result.join(sample)
    )
    rows = connection.execute(
        query.where(result.c.run_id.in_(run_ids), sample.c.variant == variant)
    )
    return {(run_id, owner): _unpack(packed) for run_id, owner, packed in rows}


def tally(connection: Connection, run_ids: Sequence[int]) -> dict[int, dict[Status, int]]:
    """How many results of each status these runs hold."""
    columns = (result.c.run_id, result.c.status)
    query = sa.select(*columns, sa.func.count()).where(result.c.run_id.in_(run_ids))
    counts: dict[int, dict[Status, int]] = {run_id: {} for run_id in run_ids}
    for run_id, status, count in connection.execute(query.group_by(*columns)):
        counts[run_id][Status(status)] = count
    return counts


def _where(
    connection: Connection,
    chosen: sa.ColumnElement[bool],
    samples: bool,
    *,
    by_series: bool = False,
) -> dict[int, Result]:
    """The chosen results by their own ids, or by those of their series."""
    raw: dict[int, dict[str, Samples]] = defaultdict(dict)
    if samples:
        for owner, variant, packed in connection.execute(
            sample.select().join(result).where(chosen)
        ):
            raw[owner][variant] = _unpack(packed)
    recorded = profiles.where(connection, chosen) if samples else {}

    rows: Sequence[Any] = connection.execute(EVERY.where(chosen)).all()
    theirs = baselines.of_results(connection, {row[0]: row[2] for row in rows})
    parsed = functools.cache(json.loads)  # Many cases have the same parameters.
    found = {}
    for owner, series_id, higher, status, value, low, high, rsd, yardstick, source, *rest in rows:
        exact, checked, suite, name, metric, unit, params, counters, message, base, waiting = rest
        found[series_id if by_series else owner] = Result(
            suite=suite,
            name=name,
            params=dict(parsed(params)),
            metric=metric,
            unit=unit,
            direction=Direction.HIGHER if higher else Direction.LOWER,
            exact=exact,
            status=STATUSES[status],
            message=message,
            checked=checked,
            value=value,
            low=low,
            high=high,
            rsd=rsd,
            counters=dict(parsed(counters)) if counters else {},
            baselines=theirs.get(owner, ()),
            yardstick=yardstick,
            waiting=waiting,
            source=source,
            base=base and _base(base),
            samples=raw[owner],
            profiles=recorded.get(owner, {}),
        )
    return found


def _base(stored: dict[str, Any]) -> Base:
    typed: dict[str, Any] = {
        "status": Status(stored["status"]),
        "log_ratios": tuple(stored["log_ratios"]),
    }
    return Base(**stored | typed)


def _pack(samples: Samples) -> bytes:
    parts: list[bytes] = []
    for size, alike in itertools.groupby(samples, len):
        parts += itertools.starmap(functools.partial(struct.Struct(f"<I{size}d").pack, size), alike)
    return b"".join(parts)


def _unpack(packed: bytes) -> Samples:
    processes, offset = [], 0
    while offset < len(packed):
        (count,) = struct.unpack_from("<I", packed, offset)
        processes.append(struct.unpack_from(f"<{count}d", packed, offset + 4))
        offset += 4 + 8 * count
    return tuple(processes)
