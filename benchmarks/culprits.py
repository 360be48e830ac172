"""Count how often a watched repository's alerts name exactly the commits that slowed it down.

Each trial pushes 30 commits to a real service, beside a bursty neighbour. Two slow different cases
by 15%, one does not build, one changes only a comment, and the rest change code that no case runs.
See docs/watching.md.

    python benchmarks/culprits.py --trials 20
    python benchmarks/culprits.py --trials 10 --planted 0
"""

import argparse
import contextlib
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
from gate_calibration import PYTHON_CASES, PYTHON_DATA, UNITS, noisy_machine

COMMITS = 30
CONFIG = "suites = ['suite.py']\nbuild = '$PYTHON -S -m py_compile work.py'\n"


class Origin:
    """The repository. Commits gather on a draft branch, and a push moves main to them."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._extra = folder, ""
        self._units = dict.fromkeys(PYTHON_CASES, UNITS)
        cases = "".join(f"@benchmark\ndef {name}(): return work.{name}\n" for name in PYTHON_CASES)
        (folder / "suite.py").write_text(f"import work\nfrom speedgate import benchmark\n{cases}")
        (folder / "speedgate.toml").write_text(CONFIG)
        self._git("init", "-qb", "draft")
        self._commit("Start")

    def prepare(self, rng: random.Random, planted: int) -> set[str]:
        """Make one push's commits, and return the guilty ones."""
        while True:
            *slowing, broken, comment = rng.sample(range(COMMITS), 4)
            # A commit that follows a broken one has no parent to be measured against.
            if broken + 1 not in (*slowing, COMMITS):
                break
        cases, guilty = dict(zip(slowing, rng.sample(list(self._units), 2), strict=True)), set()
        for place in range(COMMITS):
            if place in cases and planted:
                self._units[cases[place]] += UNITS * planted // 100
                guilty.add(self._commit(f"Slow {cases[place]} down"))
            elif place == broken:
                self._commit("Break the build", "def (")
            else:
                self._extra += "# A comment.\n" if place == comment else f"def f{place}(): pass\n"
                self._commit("Add what no case runs")
        return guilty

    def push(self) -> str:
        self._git("branch", "-f", "main", "draft")
        return self._git("rev-parse", "main")

    def _commit(self, subject: str, fault: str = "") -> str:
        functions = "".join(
            f"def {name}():\n    for _ in range({self._units[name]}):\n        result = {unit}\n"
            "    return result\n"
            for name, unit in PYTHON_CASES.items()
        )
        (self.folder / "work.py").write_text(PYTHON_DATA + self._extra + functions + fault)
        self._git("add", "-A")
        self._git("commit", "-qm", subject)
        return self._git("rev-parse", "HEAD")

    def _git(self, *arguments: str) -> str:
        identity = ["-c", "user.name=calibration", "-c", "user.email=calibration@example.com"]
        command = ["git", *identity, *arguments]
        return subprocess.check_output(command, cwd=self.folder, text=True).strip()


@contextlib.contextmanager
def watching(origin: Origin, home: Path) -> Iterator[httpx.Client]:
    command = [sys.executable, "-m", "speedgate", "serve", "--port", "0"]
    command += ["--repository", f"work={origin.folder}", "--watch", "work"]
    env = {name: value for name, value in os.environ.items() if not name.startswith("SPEEDGATE_")}
    env |= {"SPEEDGATE_HOME": str(home), "SPEEDGATE_LOCK": f"{home}.lock"}
    log = home.with_suffix(".log")
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=env, stdout=output, stderr=output) as server,
    ):
        try:
            while not (address := re.search(r"http://[\d.]+:\d+", log.read_text())):
                if server.poll() is not None:
                    sys.exit(log.read_text())
                time.sleep(0.2)
            with httpx.Client(base_url=f"{address[0]}/api/v1", timeout=60, trust_env=False) as api:
                yield api
        finally:
            server.terminate()


def settled_after(origin: Origin, api: httpx.Client) -> list[dict[str, Any]]:
    """Push, wait until the service has nothing left to do, and return its alerts."""
    head = origin.push()
    api.post("/repositories/work/pushes").raise_for_status()
    while True:
        time.sleep(2)
        overview = api.get("/overview").json()
        branches = overview["watches"][0]["branches"]
        seen = any(each["tried"] == head and not each["measuring"] for each in branches)
        if seen and not any(pool["running"] or pool["queued"] for pool in overview["pools"]):
            alerts: list[dict[str, Any]] = api.get("/alerts").json()
            return alerts


def trial(seed: int, planted: int) -> tuple[bool, bool, float]:
    """Whether the answer was right, whether it named an innocent commit, and its seconds."""
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "origin")).mkdir()
        origin = Origin(folder)
        with watching(origin, Path(scratch, "home")) as api:
            settled_after(origin, api)
            guilty, start = origin.prepare(random.Random(seed), planted), time.monotonic()
            alerts = settled_after(origin, api)
            seconds = time.monotonic() - start
    searches = [each["investigation"] for each in alerts]
    named = {culprit["commit"] for each in searches for culprit in each["culprits"]}
    right = named == guilty and sum(each["state"] == "open" for each in alerts) == bool(guilty)
    sizes = [f"{culprit['change']:+.1%}" for each in searches for culprit in each["culprits"]]
    ends = [(each["state"], each["message"], len(each["ranges"])) for each in searches]
    print(f"{seed}: {'right' if right else 'WRONG'}, {seconds:.0f} s", *sizes, *ends, flush=True)
    return right, bool(named - guilty), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument(
        "--planted", type=int, default=15, choices=range(0, 101, 5), metavar="PERCENT"
    )
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.trials)
    with noisy_machine(None):
        right, innocent, seconds = zip(*(trial(n, options.planted) for n in seeds), strict=True)
    print(
        f"{options.trials} pushes: {sum(right)} exactly right, {sum(innocent)} named an innocent "
        f"commit; median {statistics.median(seconds):.0f} s, longest {max(seconds):.0f} s"
    )


if __name__ == "__main__":
    main()
