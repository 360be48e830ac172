"""How long a comparison takes through HTTP, on a service that this script starts.

    python benchmarks/comparison_speed.py                      # on SQLite
    python benchmarks/comparison_speed.py postgresql://...     # on an empty database

Every case has a baseline and a full window of history, which is the most that a row can cost.
"""

import argparse
import contextlib
import hashlib
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import httpx

from speedgate.analysis.stored import WINDOW
from speedgate.model import Baseline, Result, Run, RunStatus, Status
from speedgate.store import Database, results, runs

VIEWS = {
    "JSON": "api/v1/compare?",
    "Markdown": "api/v1/compare?format=markdown&",
    "page": "compare?",
}


def measured(size: int, rng: random.Random) -> Iterator[Result]:
    for case in range(size):
        value = 0.001 * rng.lognormvariate(0, 0.01)
        ratio = 0.002 / value
        stock = Baseline(
            name="stock", value=0.002, speedup=ratio, low=ratio * 0.99, high=ratio * 1.01
        )
        result = Result(
            suite="suite", name="work", params={"n": case}, status=Status.OK, value=value
        )
        yield replace(result, low=value * 0.99, high=value * 1.01, rsd=0.02, baselines=(stock,))


def fill(database: Database, size: int) -> None:
    rng = random.Random(size)
    for number, branch in enumerate([f"main-{size}"] * (WINDOW + 2) + [f"change-{size}"]):
        commit = hashlib.sha1(f"{size} {number}".encode()).hexdigest()
        run = Run(
            suites=("suite",),
            status=RunStatus.FINISHED,
            testbed="box",
            branch=branch,
            commit=commit,
        )
        with database.write() as connection:
            run_id, _ = runs.insert(connection, run)
            results.add(connection, replace(run, id=run_id), list(measured(size, rng)))


@contextlib.contextmanager
def serving(url: str, home: str) -> Iterator[httpx.Client]:
    command = [sys.executable, "-m", "speedgate", "serve", "--no-worker", "--port", "0"]
    env = os.environ | {"SPEEDGATE_DATABASE_URL": url, "SPEEDGATE_HOME": home}
    with (
        Path(home, "log").open("w") as log,
        subprocess.Popen(command, env=env, stdout=log, stderr=log) as process,
    ):
        try:
            while not (address := re.search(r"http://[\d.:]+", Path(log.name).read_text())):
                if process.poll() is not None:
                    sys.exit(Path(log.name).read_text())
                time.sleep(0.1)
            with httpx.Client(base_url=address[0], timeout=60, trust_env=False) as client:
                yield client
        finally:
            process.terminate()


def milliseconds(client: httpx.Client, address: str, repeats: int) -> float:
    times = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        client.get(address).raise_for_status()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("url", nargs="?", help="of an empty database")
    parser.add_argument("--rows", type=int, nargs="+", default=[50, 500, 5000])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        url = options.url or f"sqlite:///{home}/speedgate.db"
        with contextlib.closing(Database(url)) as database:
            for size in options.rows:
                fill(database, size)
        print(f"| Rows | {' | '.join(f'{view} (ms)' for view in VIEWS)} |")
        with serving(url, home) as client:
            for size in options.rows:
                sides, repeats = (
                    f"base=main-{size}&head=change-{size}",
                    max(1, min(21, 3500 // size)),
                )
                times = (milliseconds(client, view + sides, repeats) for view in VIEWS.values())
                print(f"| {size:,} | {' | '.join(f'{each:,.0f}' for each in times)} |", flush=True)


if __name__ == "__main__":
    main()
