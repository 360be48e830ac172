"""What a pass over the alerts costs, and for how long it holds SQLite's write lock.

python benchmarks/alert_passes.py
"""

import contextlib
import random
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

import sqlalchemy as sa

from speedgate.alerts.detection import WINDOW, catch_up
from speedgate.alerts.schemas import AlertFilter
from speedgate.alerts.service import list_alerts, read_alert
from speedgate.archive.records import Archive
from speedgate.archive.storing import store_archive
from speedgate.db import Database
from speedgate.model import Result, Run, RunStatus, Status
from speedgate.settings import Settings

CASES = 500


class TimedDatabase(Database):
    locked = 0.0

    @contextlib.contextmanager
    def write(self) -> Iterator[sa.Connection]:
        start = time.perf_counter()
        with super().write() as connection:
            yield connection
        TimedDatabase.locked = time.perf_counter() - start


def run_at(number: int, level: float) -> Run:
    rng = random.Random(number)
    results = tuple(
        Result(
            suite="suite", name=f"case{case}", status=Status.OK, value=level * rng.gauss(1, 0.01)
        )
        for case in range(CASES)
    )
    return Run(
        suites=("suite",),
        status=RunStatus.FINISHED,
        testbed="box",
        commit=f"{number:040x}",
        date=datetime(2030, 1, 1, tzinfo=UTC) + timedelta(hours=number),
        results=results,
    )


def main(database: TimedDatabase) -> None:
    stages = {
        f"{WINDOW} runs imported": [run_at(number, 1) for number in range(WINDOW)],
        "one more run": [run_at(WINDOW, 1)],
        "every series steps": [run_at(WINDOW + number, 1.2) for number in (1, 2, 3)],
    }
    for name, runs in stages.items():
        store_archive(database, Archive(tuple(runs)))
        start = time.perf_counter()
        catch_up(database, Settings())
        took, found = time.perf_counter() - start, list_alerts(database, AlertFilter(limit=50))
        sizes = [each.series_count for each in found]
        print(f"{name}: {took:.2f} s, locked {database.locked * 1e3:.0f} ms; alerts of {sizes}")
    start = time.perf_counter()
    read_alert(database, found[0].id)
    print(f"reading the last alert: {(time.perf_counter() - start) * 1e3:.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(TimedDatabase.in_file(Path(folder) / "bench.db"))
