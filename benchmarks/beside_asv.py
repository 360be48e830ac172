"""Time `speedgate compare` and `asv continuous` by turns, on one commit of a project's asv suite.

Both have run once before, so that building is not counted. See docs/error-rates.md.

    python benchmarks/beside_asv.py ../packaging f2bbd4f57864 TimeVersionSuite --asv PROGRAM
"""

import argparse
import statistics
import subprocess
import sys
import time
from pathlib import Path


def seconds_of(command: list[str], project: Path, verdict: tuple[str, ...]) -> float:
    start = time.monotonic()
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
    if not any(each in done.stdout for each in verdict):
        sys.exit(done.stdout + done.stderr)
    return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("project", type=Path, help="a checkout with asv.conf.json")
    parser.add_argument("commit", help="it is compared with its parent")
    parser.add_argument("cases", help="a part of the benchmarks' names")
    parser.add_argument("--asv", metavar="PROGRAM", default="asv")
    parser.add_argument("--trials", type=int, default=3)
    options = parser.parse_args()

    commits = [f"{options.commit}~1", options.commit]
    python = f"--python={sys.version_info.major}.{sys.version_info.minor}"
    ours = [sys.executable, "-m", "speedgate", "compare", *commits, "--suite", "asv.conf.json"]
    theirs = [options.asv, "continuous", python, *commits]
    tools = {
        "speedgate": ([*ours, "-k", options.cases], ("Pass:", "Regression:")),
        "asv": ([*theirs, "--bench", options.cases], ("BENCHMARKS",)),
    }
    seconds: dict[str, list[float]] = {name: [] for name in tools}
    for trial in range(options.trials + 1):
        for name, (command, verdict) in tools.items():
            spent = seconds_of(command, options.project, verdict)
            print(f"{name}: {spent:.1f} s" + ("" if trial else ", not counted"), flush=True)
            if trial:
                seconds[name].append(spent)
    medians = {name: statistics.median(each) for name, each in seconds.items()}
    print(f"asv takes {medians['asv'] / medians['speedgate']:.1f} times as long")


if __name__ == "__main__":
    main()
