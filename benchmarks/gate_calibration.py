"""Count how often a comparison blocks identical code, and how often it catches a planted slowdown.

It builds a scratch repository, starts a bursty neighbour on one core, and runs the real command
again and again. See docs/error-rates.md.

    python benchmarks/gate_calibration.py --planted 10 --trials 100
    python benchmarks/gate_calibration.py --kind pytest --cases 1 --planted 10 --trials 30
    python benchmarks/gate_calibration.py --metric instructions --busy 2 --threshold 0.5 --planted 1
"""

import argparse
import contextlib
import copy
import json
import multiprocessing
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

UNITS = 20
"""Each case repeats one unit of work this often, so one more unit is 5% more work.

For a smaller slowdown, it has 100 units.
"""

PYTHON_CASES = {
    "arithmetic": "sum(i * i % 7 for i in range(600))",
    "sorting": "sorted(NUMBERS)",
    "dicts": "{word: len(word) for word in WORDS}",
    "strings": "' '.join(WORDS).upper().split()",
    "parsing": "json.loads(DOCUMENT)",
}
PYTHON_DATA = """
import json, random
NUMBERS = random.Random(0).sample(range(10**6), 800)
WORDS = [f"word{number}" for number in NUMBERS]
DOCUMENT = json.dumps([{"id": n, "name": w} for n, w in zip(NUMBERS[:150], WORDS)])
"""
TORCH_CASES = {
    "matmul": "SQUARE @ SQUARE",
    "softmax": "torch.softmax(WIDE, 1)",
    "pointwise": "torch.sigmoid(WIDE)",
    "reduction": "WIDE.sum(0)",
    "scatter": "torch.zeros(256, 256).index_add_(0, INDEX, WIDE)",
}
TORCH_DATA = """
import torch
torch.manual_seed(0)
SQUARE, WIDE, INDEX = torch.randn(192, 192), torch.randn(1024, 256), torch.randint(256, (1024,))
"""
PYPROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "work"
version = "1"
[tool.setuptools]
py-modules = ["work"]
"""
HARNESS = """
import timeit, work
for name in {names}:
    seconds = timeit.timeit(getattr(work, name), number=20)
    print(f"Benchmark_{{name}} 20 {{seconds / 20 * 1e9:.0f}} ns/op")
"""
"""Times its own cases, and reports them as Go does."""
ASV_CONFIG = {"version": 1, "project": "work", "repo": ".", "branches": ["main"]}
KINDS = {
    "own": ["--suite", "suite.py"],
    "pytest": ["--suite", "test_suite.py"],
    "asv": ["--suite", "asv.conf.json"],
    "pyperf": ["--suite", "script.py"],
    "commands": [],
    "harness": ["--harness", "$PYTHON -S harness.py"],
}


def neighbour(core: int) -> None:
    """Alternate between rest and bursts of arithmetic and memory traffic, each of about 0.3 s."""
    os.sched_setaffinity(0, {core})
    rng, memory = random.Random(0), bytearray(16 << 20)
    while True:
        time.sleep(rng.expovariate(1 / 0.3))
        end = time.monotonic() + rng.expovariate(1 / 0.3)
        while time.monotonic() < end:
            bytes(memory)
            sum(range(100_000))


def spin() -> None:
    while True:
        sum(range(100_000))


@contextlib.contextmanager
def noisy_machine(busy: int | None) -> Iterator[None]:
    """Keep to two cores, beside so many busy processes, or else beside the bursty neighbour."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    os.sched_setaffinity(0, cores)
    works = [partial(neighbour, cores[-1])] if busy is None else [spin] * busy
    processes = [multiprocessing.Process(target=work, daemon=True) for work in works]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.kill()


class Repository:
    """main, and for each case a branch in which that case alone does more work."""

    def __init__(self, folder: Path, *, torch: bool, planted: int, count: int) -> None:
        self.folder, self._units = folder, 100 if planted % 5 else UNITS
        cases, self._data = (TORCH_CASES, TORCH_DATA) if torch else (PYTHON_CASES, PYTHON_DATA)
        self.cases = dict(list(cases.items())[:count])

        def for_each(code: str) -> str:
            return "import work\n" + "".join(code.format(name) + "\n" for name in self.cases)

        files = {
            "suite.py": "from speedgate import benchmark\n"
            + for_each("@benchmark\ndef {0}(): return work.{0}"),
            "test_suite.py": for_each("def test_{0}(benchmark): benchmark(work.{0})"),
            "script.py": "import pyperf\nrunner = pyperf.Runner()\n"
            + for_each("runner.bench_func('{0}', work.{0})"),
            "harness.py": HARNESS.format(names=list(self.cases)),
            "benchmarks/__init__.py": "",
            "benchmarks/suite.py": for_each("def time_{0}(): work.{0}()"),
            "asv.conf.json": json.dumps(ASV_CONFIG | {"environment_type": "virtualenv"}),
            "pyproject.toml": PYPROJECT,
        }
        (folder / "benchmarks").mkdir()
        for name, text in files.items():
            (folder / name).write_text(text)
        self._git("init", "-qb", "main")
        self._commit(None, 0)
        for name in self.cases:
            self._git("switch", "-qc", name, "main")
            self._commit(name, planted)

    def _commit(self, slowed: str | None, percent: int) -> None:
        units = self._units
        more = units + units * percent // 100
        functions = [
            f"def {name}():\n    for _ in range({more if name == slowed else units}):"
            f"\n        result = {unit}\n    return result\n"
            for name, unit in self.cases.items()
        ]
        (self.folder / "work.py").write_text(self._data + "".join(functions))
        for name in self.cases:  # Python takes too long to start for a command's work to count.
            steps = 20_000 * (more if name == slowed else units)
            (self.folder / f"{name}.awk").write_text(f"BEGIN {{ while (i < {steps}) i++ }}")
        self._git("add", "-A")
        self._git("commit", "-q", "--allow-empty", "-m", slowed or "base")

    def _git(self, *arguments: str) -> None:
        identity = ["-c", "user.name=calibration", "-c", "user.email=calibration@example.com"]
        subprocess.run(["git", *identity, *arguments], cwd=self.folder, check=True)

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        env = os.environ | {"SPEEDGATE_LOCK": f"{self.folder}/.git/measuring"}
        return subprocess.run(
            command, cwd=self.folder, env=env, capture_output=True, text=True, check=False
        )

    @contextlib.contextmanager
    def copied(self) -> Iterator["Repository"]:
        """A copy with a database and a lock of its own, so that two can measure at once."""
        with tempfile.TemporaryDirectory() as folder:
            other = copy.copy(self)
            other.folder = Path(shutil.copytree(self.folder, f"{folder}/copy"))
            yield other


def blamed_by_speedgate(
    repository: Repository, branch: str, options: argparse.Namespace
) -> set[str]:
    commands = [f"--command=awk -f {name}.awk" for name in repository.cases]
    arguments = ["main", branch, *(KINDS[options.kind] or commands)]
    arguments += ["--threshold", f"{options.threshold}%", "--metric", options.metric]
    arguments += ["--threads", options.threads] if options.threads else []
    done = repository.run(sys.executable, "-m", "speedgate", "compare", *arguments, "--json")
    if done.returncode not in (0, 1):
        sys.exit(done.stdout + done.stderr)
    rows = json.loads(done.stdout)["rows"]
    print(*(f"{row['change']:+.2%} {row['cause'] or row['verdict']}" for row in rows), sep=", ")
    rows = [row for row in rows if row["verdict"] == "regressed"]
    return {name for name in repository.cases if any(name in row["name"] for row in rows)}


def blamed_by_asv(repository: Repository, branch: str, threshold: float, asv: str) -> set[str]:
    factor = str(1 + threshold / 100)
    done = repository.run(asv, "continuous", "--interleave-rounds", "-f", factor, "main", branch)
    if "BENCHMARKS" not in done.stdout:
        sys.exit(done.stdout + done.stderr)
    slower = "".join(line for line in done.stdout.splitlines() if line.startswith("| +"))
    return {name for name in repository.cases if f"time_{name}" in slower}


def trial(
    shared: Repository, options: argparse.Namespace, number: int
) -> tuple[bool, bool, float, float]:
    """Whether it caught the slowdown, whether it blamed another case, its seconds, and the load."""
    with shared.copied() if options.at_once > 1 else contextlib.nullcontext(shared) as repository:
        branch, start = list(repository.cases)[number % len(repository.cases)], time.monotonic()
        if options.asv:
            blamed = blamed_by_asv(repository, branch, options.threshold, options.asv)
        else:
            blamed = blamed_by_speedgate(repository, branch, options)
        seconds = time.monotonic() - start
    print(f"{number + 1}: {branch}, {seconds:.1f} s, blamed {sorted(blamed)}", flush=True)
    guilty = {branch} if options.planted else set()
    return bool(blamed & guilty), bool(blamed - guilty), seconds, os.getloadavg()[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--planted", type=int, default=0, choices=range(101), metavar="PERCENT")
    parser.add_argument("--threshold", type=float, default=5, help="percent")
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--kind", choices=KINDS, default="own", help="of the suite")
    parser.add_argument("--cases", type=int, default=5, choices=range(1, 6))
    parser.add_argument("--torch", action="store_true", help="threaded torch operators")
    parser.add_argument("--metric", default="time")
    parser.add_argument("--busy", type=int, metavar="N", help="N busy neighbours, not a bursty one")
    parser.add_argument("--threads", metavar="N")
    parser.add_argument("--at-once", type=int, default=1, metavar="N", help="N trials at a time")
    parser.add_argument("--asv", metavar="PROGRAM", help="try this asv instead of speedgate")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, noisy_machine(options.busy):
        repository = Repository(
            Path(folder), torch=options.torch, planted=options.planted, count=options.cases
        )
        if options.asv:  # Making its virtual environment is not counted.
            repository.run(options.asv, "machine", "--yes")
            repository.run(options.asv, "setup")
        with ThreadPoolExecutor(options.at_once) as pool:
            trials = list(pool.map(partial(trial, repository, options), range(options.trials)))
    caught, false_alarms, seconds, loads = zip(*trials, strict=True)
    print(
        f"{options.trials} comparisons: caught {sum(caught)}, blamed unchanged code in "
        f"{sum(false_alarms)}; median {statistics.median(seconds):.1f} s, longest "
        f"{max(seconds):.1f} s; median load {statistics.median(loads):.1f}"
    )


if __name__ == "__main__":
    main()
