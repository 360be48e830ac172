"""Time imports, gates and large pages over HTTP, beside another version of speedgate.

    python benchmarks/crowded.py sqlite --beside /path/to/other/bin/python
    python benchmarks/crowded.py postgresql
    python benchmarks/crowded.py sqlite --beside PYTHON --filled URL URL

Each version gets a service and a new database, and they take turns. With --filled, each reads a
database that its own scale.py has filled. docs/operating.md has the method.
"""

import argparse
import contextlib
import json
import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psycopg
from _scale import databases, history
from import_rate import CASES, ordinary_files, service

EARLIER_RUNS = 100
LARGE = 50_000
CROWD = 50
ROUNDS = 21
RANDOM = random.Random(0)


@contextlib.contextmanager
def serving(python: str, database_url: str) -> Iterator[httpx.Client]:
    """A service on this database, or else on a new SQLite file."""
    env = {key: value for key, value in os.environ.items() if not key.startswith("SPEEDGATE_")}
    env["SPEEDGATE_DATABASE_URL"] = database_url
    with (
        tempfile.TemporaryDirectory() as home,
        service(env | {"SPEEDGATE_HOME": home}, python) as url,
        httpx.Client(base_url=url, timeout=600, trust_env=False) as http,
    ):
        yield http


def new_database(server: str, name: str) -> str:
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return server.replace("/postgres?", f"/{name}?")


def table(commits: range, cases: int) -> str:
    rows = (
        f"case {n},{(1 + n % 7) * RANDOM.gauss(1, 0.01):.4f},ms,{commit + 1:07x}{'0' * 33}"
        for commit in commits
        for n in range(cases)
    )
    return "\n".join(["name,value,unit,commit", *rows])


def upload(http: httpx.Client, text: str, **labels: str) -> httpx.Response:
    return http.post("/api/v1/imports", content=text, params=labels)


def seconds(work: Callable[[], httpx.Response]) -> float:
    start = time.perf_counter()
    work().raise_for_status()
    return time.perf_counter() - start


def in_turns(
    sides: Sequence[httpx.Client], rounds: int, work: Callable[[httpx.Client, int], httpx.Response]
) -> list[float]:
    """Each side's median in milliseconds."""
    times = [[seconds(lambda: work(http, n)) for http in sides] for n in range(rounds)]  # noqa: B023
    return [1e3 * statistics.median(each) for each in zip(*times, strict=True)]


def slowest_in_a_crowd(http: httpx.Client, page: str) -> str:
    """The slowest answer to /healthz or to a page while many imports wait, and the errors."""
    files = [table(range(n, n + 1), 3_000) for n in range(CROWD)]
    slowest, statuses = 0.0, []
    with ThreadPoolExecutor(CROWD) as clients:
        waiting = [clients.submit(upload, http, each, branch="crowd") for each in files]
        while not all(each.done() for each in waiting):
            for path in ("/healthz", page):
                start = time.perf_counter()
                statuses.append(http.get(path).status_code)
                slowest = max(slowest, time.perf_counter() - start)
            time.sleep(0.2)
    statuses += [each.result().status_code for each in waiting]
    return f"{1e3 * slowest:,.0f}, {sum(each != 200 for each in statuses)} errors"


def measure(sides: Sequence[httpx.Client]) -> Iterator[tuple[str, Sequence[float | str]]]:
    def store(text: str, **labels: str) -> int:
        (run_id,) = {json.loads(upload(http, text, **labels).text)[-1]["id"] for http in sides}
        return int(run_id)

    def read(path: str, rounds: int = ROUNDS) -> list[float]:
        return in_turns(sides, rounds, lambda http, _: http.get(path))

    # No branch is called main, so that no search for alerts runs beside the timings.
    files = ordinary_files(20 * CASES)
    yield "Import of 500 rows", in_turns(sides, 20, lambda h, n: upload(h, files[n], branch="x"))
    store(table(range(EARLIER_RUNS), CASES), branch="trunk")
    run = store(table(range(EARLIER_RUNS, EARLIER_RUNS + 1), CASES), branch="topic")
    yield "Gate of 500 rows", read(f"/api/v1/runs/{run}/gate?base_branch=trunk")
    yield "Comparison of 500 rows, as a page", read("/compare?base=trunk&head=topic")
    yield "First page of a 500-row run", read(f"/runs/{run}")
    base, head = (store(table(range(n, n + 1), LARGE), branch="large") for n in (200, 201))
    yield "First page of a 50,000-row run", read(f"/runs/{head}", 7)
    yield "First page of a 50,000-row comparison", read(f"/compare?base={base}&head={head}", 1)
    yield "Its second page", read(f"/compare?base={base}&head={head}&page=2", 1)
    crowded = [slowest_in_a_crowd(http, f"/runs/{run}") for http in sides]
    yield f"Slowest answer while {CROWD} imports wait", crowded


def measure_filled(sides: Sequence[httpx.Client]) -> Iterator[tuple[str, Sequence[float | str]]]:
    (run,) = {http.get("/api/v1/runs?branch=feature").json()[0]["id"] for http in sides}
    for title, path in {
        "Gate of 500 rows": f"/api/v1/runs/{run}/gate",
        "Comparison of 500 rows, as a page": f"/compare?base={history.commit(0)}&head=feature",
    }.items():
        yield title, in_turns(sides, ROUNDS, lambda http, _: http.get(path))  # noqa: B023


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("database", choices=["sqlite", "postgresql"])
    parser.add_argument("--beside", metavar="PYTHON", help="one that has the other version")
    parser.add_argument("--filled", nargs="+", metavar="URL", help="a database for each version")
    options = parser.parse_args()
    pythons = [sys.executable, *filter(None, [options.beside])]
    with contextlib.ExitStack() as stack:
        urls = options.filled or [""] * len(pythons)
        if options.database == "postgresql" and not options.filled:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            folder.chmod(0o755)
            server = stack.enter_context(databases.postgresql(folder / "postgresql"))
            urls = [new_database(server, f"side{n}") for n in range(len(pythons))]
        sides = [stack.enter_context(serving(*each)) for each in zip(pythons, urls, strict=True)]
        titles = ["Milliseconds", "This version", "The other"][: 1 + len(sides)]
        print(f"| {' | '.join(titles)} |\n|---|{'--:|' * len(sides)}")
        for title, figures in (measure_filled if options.filled else measure)(sides):
            cells = (each if isinstance(each, str) else f"{each:,.0f}" for each in figures)
            print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
