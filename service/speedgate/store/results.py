"""Results, with their series, baselines and raw samples."""

import hashlib
import struct
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import sqlalchemy as sa

from speedgate.model import Base, Baseline, Result, Run, Samples, Status
from speedgate.store import database
from speedgate.store.schema import baseline, detail, result, sample, series

SERIES_COLUMNS = ("suite", "name", "params", "metric", "unit")
RESULT_COLUMNS = ("value", "low", "high", "rsd", "yardstick", "source")


def series_key(of: Result) -> str:
    """Names a result's series, together with its testbed."""
    return hashlib.sha256(f"{of.key}\n{of.metric}\n{of.unit}".encode()).hexdigest()[:32]


def add(connection: sa.Connection, run: Run, new: Result) -> None:
    values = {name: getattr(new, name) for name in RESULT_COLUMNS}
    statement = result.insert().values(
        run_id=run.id,
        series_id=_intern(connection, new, run.testbed),
        date=run.date,
        status=new.status,
        **values,
    )
    key = {"result_id": connection.execute(statement.returning(result.c.id)).scalar_one()}
    if new.baselines:
        connection.execute(baseline.insert(), [key | asdict(each) for each in new.baselines])
    if new.samples:
        packed = [{"variant": name, "packed": _pack(each)} for name, each in new.samples.items()]
        connection.execute(sample.insert(), [key | each for each in packed])
    if new.message or new.counters or new.base:
        base = new.base and asdict(new.base)
        extras = {"message": new.message, "counters": new.counters, "base": base}
        connection.execute(detail.insert(), key | extras)


def of_run(connection: sa.Connection, run_id: int, *, samples: bool = False) -> tuple[Result, ...]:
    return tuple(_where(connection, result.c.run_id == run_id, samples).values())


def by_id(connection: sa.Connection, ids: Sequence[int]) -> dict[int, Result]:
    return _where(connection, result.c.id.in_(ids), samples=False)


def tally(connection: sa.Connection, run_ids: Sequence[int]) -> dict[int, dict[Status, int]]:
    """How many results of each status these runs hold."""
    columns = (result.c.run_id, result.c.status)
    query = sa.select(*columns, sa.func.count()).where(result.c.run_id.in_(run_ids))
    counts: dict[int, dict[Status, int]] = {run_id: {} for run_id in run_ids}
    for run_id, status, count in connection.execute(query.group_by(*columns)):
        counts[run_id][Status(status)] = count
    return counts


def _intern(connection: sa.Connection, of: Result, testbed: str | None) -> int:
    identity = {"key": series_key(of), "testbed": testbed}
    lookup = sa.select(series.c.id).filter_by(**identity)
    if (known := connection.scalar(lookup)) is not None:
        return int(known)
    values = identity | {name: getattr(of, name) for name in SERIES_COLUMNS}
    connection.execute(database.insert(connection, series).values(values).on_conflict_do_nothing())
    return int(connection.execute(lookup).scalar_one())


def _where(
    connection: sa.Connection, chosen: sa.ColumnElement[bool], samples: bool
) -> dict[int, Result]:
    baselines: dict[int, list[Baseline]] = defaultdict(list)
    query = baseline.select().join(result).where(chosen).order_by(baseline.c.value)
    for row in connection.execute(query).mappings():
        values = dict(row)
        baselines[values.pop("result_id")].append(Baseline(**values))

    raw: dict[int, dict[str, Samples]] = defaultdict(dict)
    if samples:
        for owner, variant, packed in connection.execute(
            sample.select().join(result).where(chosen)
        ):
            raw[owner][variant] = _unpack(packed)

    joined = result.join(series).outerjoin(detail)
    query = (
        sa.select(*result.c, *series.c[SERIES_COLUMNS], *detail.c).select_from(joined).where(chosen)
    )
    return {
        row["id"]: Result(
            **{name: row[name] for name in (*SERIES_COLUMNS, *RESULT_COLUMNS, "message")},
            status=Status(row["status"]),
            counters=row["counters"] or {},
            baselines=tuple(baselines[row["id"]]),
            base=row["base"] and _base(row["base"]),
            samples=raw[row["id"]],
        )
        for row in connection.execute(query.order_by(result.c.id)).mappings()
    }


def _base(stored: dict[str, Any]) -> Base:
    typed: dict[str, Any] = {
        "status": Status(stored["status"]),
        "log_ratios": tuple(stored["log_ratios"]),
    }
    return Base(**stored | typed)


def _pack(samples: Samples) -> bytes:
    return b"".join(struct.pack(f"<I{len(turns)}d", len(turns), *turns) for turns in samples)


def _unpack(packed: bytes) -> Samples:
    processes, offset = [], 0
    while offset < len(packed):
        (count,) = struct.unpack_from("<I", packed, offset)
        processes.append(struct.unpack_from(f"<{count}d", packed, offset + 4))
        offset += 4 + 8 * count
    return tuple(processes)
