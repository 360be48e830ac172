"""How many results a second an import stores, through the real command and through HTTP.

    python benchmarks/import_rate.py [--results 50000] [--database-url postgresql://HOST/NAME]

Each time is the client's wall time, with start-up, reading, storing and the answer. SQLite is a
scratch file. A database that you name keeps the runs, on branches called import-rate-*.
"""

import argparse
import contextlib
import functools
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import httpx

COMMAND = [sys.executable, "-m", "speedgate"]
TARGET = 5_000
CASES = 500
FEW_CASES = 10
RANDOM = random.Random(0)


def table(results: int) -> list[str]:
    rows = [
        f"case {row % CASES},{RANDOM.uniform(1, 2):.4f},ms,{row // CASES + 1:07x}{'0' * 33}"
        for row in range(results)
    ]
    return ["\n".join(["name,value,unit,commit", *rows])]


def history(results: int) -> list[str]:
    entries = [
        {
            "commit": {"id": RANDOM.randbytes(20).hex(), "timestamp": 1_600_000_000 + 3600 * run},
            "date": (1_600_000_600 + 3600 * run) * 1000,
            "tool": "cargo",
            "benches": [
                {"name": f"case {n}", "value": RANDOM.uniform(90, 99), "range": "± 2", "unit": "ns"}
                for n in range(FEW_CASES)
            ],
        }
        for run in range(results // FEW_CASES)
    ]
    return [f"window.BENCHMARK_DATA = {json.dumps({'entries': {'suite': entries}})}"]


def ordinary_files(results: int) -> list[str]:
    def command(n: int) -> dict[str, object]:
        times = [RANDOM.uniform(1, 1.1) for _ in range(10)]
        return {"command": f"case {n}", "mean": 1.05, "times": times}

    documents = ({"results": [command(n) for n in range(CASES)]} for _ in range(results // CASES))
    return [json.dumps(document) for document in documents]


WORKLOADS: list[tuple[str, Callable[[int], list[str]], int]] = [
    ("One table", table, CASES),
    ("One data.js", history, FEW_CASES),
    ("Many hyperfine files, 10 samples a result", ordinary_files, CASES),
]
"""Each with the number of results in a run."""


@contextlib.contextmanager
def service(env: dict[str, str], python: str = sys.executable) -> Iterator[str]:
    command = [python, *COMMAND[1:], "serve", "--no-worker", "--port", "0"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://[\d.:]+", process.stdout.readline() if process.stdout else "")
            if url is None:
                sys.exit("the service did not start")
            httpx.get(f"{url[0]}/healthz", timeout=30, trust_env=False)
            yield url[0]
        finally:
            process.terminate()


def by_command(env: dict[str, str], paths: list[Path], branch: str) -> int:
    command = [*COMMAND, "import", "--branch", branch, *map(str, paths)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return int(re.findall(r"Stored ([\d,]+) new", done.stderr)[0].replace(",", ""))


def by_http(url: str, paths: list[Path], branch: str) -> int:
    with httpx.Client(
        base_url=url, params={"branch": branch}, timeout=600, trust_env=False
    ) as http:
        answers = [http.post("/api/v1/imports", content=path.read_bytes()) for path in paths]
    return sum(int(answer.raise_for_status().headers["Speedgate-New-Runs"]) for answer in answers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--results", type=int, default=50_000, help="in each workload")
    parser.add_argument("--database-url", default="", help="default: a scratch SQLite file")
    options = parser.parse_args()
    rates = []
    with tempfile.TemporaryDirectory() as scratch:
        foreign = re.compile("SPEEDGATE_|GITHUB_|GITLAB_")
        env = {name: value for name, value in os.environ.items() if not foreign.match(name)}
        env |= {"SPEEDGATE_HOME": scratch, "SPEEDGATE_DATABASE_URL": options.database_url}
        with service(env) as url:
            routes = {
                "`import`": functools.partial(by_command, env),
                "`import --server`": functools.partial(by_command, env | {"SPEEDGATE_SERVER": url}),
                "`POST /imports`": functools.partial(by_http, url),
            }
            print(f"| Results a second | {' | '.join(routes)} |\n|---|{'--:|' * len(routes)}")
            for title, write, size in WORKLOADS:
                paths = []
                for number, text in enumerate(write(options.results)):
                    paths.append(Path(scratch) / f"results-{number}")
                    paths[-1].write_text(text, encoding="utf-8")
                for route in routes.values():
                    start = time.perf_counter()
                    new_runs = route(paths, f"import-rate-{uuid.uuid4().hex[:8]}")
                    rates.append(new_runs * size / (time.perf_counter() - start))
                cells = (f"{round(rate, -2):,.0f}" for rate in rates[-len(routes) :])
                print(f"| {title}, runs of {size} | {' | '.join(cells)} |", flush=True)
    sys.exit(min(rates) < TARGET)


if __name__ == "__main__":
    main()
