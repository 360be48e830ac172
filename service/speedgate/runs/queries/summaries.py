"""Summarise each suite of a run once it is over. The overview reads these summaries."""

import hashlib
import json
import math
import struct
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from speedgate.db import Connection, bulk, database
from speedgate.db.schema import baseline, detail, result, run, series, summary, track
from speedgate.model import TIME, RunStatus, Status
from speedgate.model.results import was_checked

BATCH = 100
"""How many runs' results are held in memory at once."""
ENTRY = struct.Struct("<Qff")


class _Result(NamedTuple):
    name: str
    params: str
    metric: str
    series_id: int
    status: str
    value: float | None
    higher: bool
    source: str | None
    checked: bool | None
    message: str | None
    speedup: float | None


def add(connection: Connection, run_ids: Sequence[int]) -> None:
    """Call it once for a run, in the transaction that ends or imports it."""
    tracks, rows = {}, []
    for owner, suite, results in _suites(connection, run_ids):
        row = (
            _counts(results, measured=owner.tool is None)
            | _figures(results)
            | {"run_id": owner.id, "date": owner.date}
        )
        partial = owner.paired or owner.filter or owner.cases or owner.overrides
        if owner.status == RunStatus.FINISHED and not (partial or owner.hidden):
            place = {name: getattr(owner, name) for name in ("project", "branch", "testbed")}
            place |= {"suite": suite, "dirty": owner.dirty}
            key = hashlib.sha256(json.dumps(list(place.values())).encode()).hexdigest()[:32]
            tracks[key] = place | {"key": key}
            rows.append(row | {"track": key})
        else:
            rows.append(row | {"track": None, "packed": b""})
    if tracks:  # Sorted, so that two transactions cannot deadlock.
        new = [tracks[key] for key in sorted(tracks)]
        connection.execute(database.insert(connection, track).on_conflict_do_nothing(), new)
    bulk.insert(connection, summary, rows)


def redo(connection: Connection, run_id: int) -> None:
    """Summarise a run again, and forget the suites that now have no run on their branch."""
    own = summary.c.run_id == run_id
    keys = set(connection.scalars(sa.select(summary.c.track).where(own))) - {None}
    connection.execute(summary.delete().where(own))
    add(connection, [run_id])
    used = sa.exists().where(summary.c.track == track.c.key)
    connection.execute(track.delete().where(database.among(track.c.key, keys), ~used))


def tally(connection: Connection, run_ids: Collection[int]) -> dict[int, Counter[Status]]:
    """How many results of each status these runs hold. They must be over."""
    counts: dict[int, Counter[Status]] = {run_id: Counter() for run_id in run_ids}
    query = sa.select(summary.c.run_id, summary.c.tally).where(summary.c.run_id.in_(run_ids))
    for run_id, found in connection.execute(query):
        counts[run_id].update({Status(status): count for status, count in found.items()})
    return counts


def _suites(
    connection: Connection, run_ids: Sequence[int]
) -> Iterator[tuple[Any, str, list[_Result]]]:
    """Each run's row with each of its suites, and that suite's results."""
    places = run.c["id", "project", "branch", "testbed", "dirty", "date", "tool"]
    runs = sa.select(*places, *run.c["status", "paired", "filter", "cases", "overrides", "hidden"])
    # Only a time has a speedup, and there the fastest baseline has the lowest value.
    theirs = sa.select(baseline.c.speedup).where(baseline.c.result_id == result.c.id)
    results = sa.select(
        result.c.run_id,
        *series.c["suite", "name"],
        sa.cast(series.c.params, sa.Text),
        series.c.metric,
        *result.c["series_id", "status", "value", "higher", "source", "checked"],
        detail.c.message,
        theirs.order_by(baseline.c.value, baseline.c.name).limit(1).scalar_subquery(),
    ).select_from(result.join(series).outerjoin(detail))
    for start in range(0, len(run_ids), BATCH):
        some = run_ids[start : start + BATCH]
        owners = {row.id: row for row in connection.execute(runs.where(run.c.id.in_(some)))}
        found = defaultdict(list)
        for run_id, suite, *rest in connection.execute(
            results.where(result.c.run_id.in_(some))
        ).all():
            found[run_id, suite].append(_Result(*rest))
        yield from ((owners[run_id], suite, held) for (run_id, suite), held in found.items())


def _counts(results: Sequence[_Result], *, measured: bool) -> dict[str, Any]:
    cases: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for each in results:
        cases[each.status].add((each.name, each.params))
    incorrect, failed = cases[Status.INCORRECT], cases[Status.FAILED]
    ran = [each for each in results if measured and each.status == Status.OK]
    checked = {
        (each.name, each.params)
        for each in ran
        if was_checked(each.checked, has_baseline=bool(each.speedup), message=each.message)
    }
    return {
        "tally": Counter(each.status for each in results),
        "cases": len(cases[Status.OK] | incorrect | failed),
        "incorrect": len(incorrect),
        "failed": len(failed - incorrect),
        "checked": len(checked - incorrect - failed),
        "unchecked_speedups": len(
            {(each.name, each.params) for each in ran if each.speedup} - checked
        ),
    }


def _figures(results: Sequence[_Result]) -> dict[str, Any]:
    """The summary of a suite's times; or, if it has none, of its commonest metric."""
    metrics = defaultdict(list)
    for each in results:
        if each.value is not None and each.value > 0:
            metrics[each.metric, each.higher].append((each, math.log(each.value)))
    metric, higher = min(
        metrics, key=lambda key: (key[0] != TIME, -len(metrics[key]), key), default=(TIME, False)
    )
    entries = [
        (
            # A case whose benchmark was edited is not comparable with its past.
            zlib.crc32((each.source or "").encode()) << 32 ^ each.series_id,
            log,
            math.log(each.speedup) if metric == TIME and each.speedup else math.nan,
        )
        for each, log in metrics[metric, higher]
    ]
    speedups = [log for *_, log in entries if not math.isnan(log)]
    return {
        "metric": metric,
        "higher": higher,
        "compared": len(speedups),
        "speedup": math.exp(math.fsum(speedups) / len(speedups)) if speedups else None,
        "packed": b"".join(ENTRY.pack(*entry) for entry in sorted(entries)),
    }
