"""Summarise each suite of a run once it is over. The overview reads these summaries."""

import hashlib
import json
import math
import struct
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import sqlalchemy as sa

from speedgate.db import Connection, bulk, database
from speedgate.db.schema import summary, track
from speedgate.model import TIME, Direction, Result, RunStatus, Status
from speedgate.model.results import was_checked

ENTRY = struct.Struct("<Qff")


def add(connection: Connection, ended: Iterable[tuple[Any, Mapping[int, Result]]]) -> None:
    """Each run is given as its row, and its results by their series' ids."""
    tracks, rows = {}, []
    for owner, suite, results in _suites(ended):
        row = (
            _counts(results.values(), measured=owner.tool is None)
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


def tracks(connection: Connection, run_ids: Collection[int]) -> set[str]:
    query = sa.select(summary.c.track).where(database.among(summary.c.run_id, run_ids))
    return set(connection.scalars(query)) - {None}


def drop_unused(connection: Connection, keys: Collection[str]) -> None:
    """Forget those of these tracks whose suites now have no run on their branch."""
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
    ended: Iterable[tuple[Any, Mapping[int, Result]]],
) -> Iterator[tuple[Any, str, dict[int, Result]]]:
    """Each run's row with each of its suites, and that suite's results."""
    for owner, results in ended:
        found: dict[str, dict[int, Result]] = defaultdict(dict)
        for series_id, each in results.items():
            found[each.suite][series_id] = each
        yield from ((owner, suite, own) for suite, own in found.items())


def _counts(results: Collection[Result], *, measured: bool) -> dict[str, Any]:
    def cases(of: Iterable[Result]) -> set[tuple[str, str]]:
        return {(each.name, repr(each.params)) for each in of}

    statuses: dict[Status, list[Result]] = defaultdict(list)
    for each in results:
        statuses[each.status].append(each)
    ok, incorrect, failed = (
        cases(statuses.get(status, ())) for status in (Status.OK, Status.INCORRECT, Status.FAILED)
    )
    ran = statuses.get(Status.OK, []) if measured else []
    checked = cases(
        each
        for each in ran
        if was_checked(each.checked, has_baseline=bool(each.baselines), message=each.message)
    )
    return {
        "tally": {status: len(own) for status, own in statuses.items()},
        "cases": len(ok | incorrect | failed),
        "incorrect": len(incorrect),
        "failed": len(failed - incorrect),
        "checked": len(checked - incorrect - failed),
        "unchecked_speedups": len(cases(each for each in ran if each.baselines) - checked),
    }


def _figures(results: Mapping[int, Result]) -> dict[str, Any]:
    """The summary of a suite's times; or, if it has none, of its commonest metric."""
    metrics = defaultdict(list)
    for series_id, each in results.items():
        if each.value is not None and each.value > 0:
            higher = each.direction is Direction.HIGHER
            metrics[each.metric, higher].append((series_id, each, math.log(each.value)))
    metric, higher = min(
        metrics, key=lambda key: (key[0] != TIME, -len(metrics[key]), key), default=(TIME, False)
    )
    entries = [
        (
            # A case whose benchmark was edited is not comparable with its past.
            zlib.crc32((each.source or "").encode()) << 32 ^ series_id,
            log,
            math.log(speedup) if (speedup := each.speedup) else math.nan,
        )
        for series_id, each, log in metrics[metric, higher]
    ]
    speedups = [log for *_, log in entries if not math.isnan(log)]
    return {
        "metric": metric,
        "higher": higher,
        "compared": len(speedups),
        "speedup": math.exp(math.fsum(speedups) / len(speedups)) if speedups else None,
        "packed": b"".join(ENTRY.pack(*entry) for entry in sorted(entries)),
    }
