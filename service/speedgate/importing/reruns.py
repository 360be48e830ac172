"""Run a user's benchmark command again, and read the result files that it writes anew."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from speedgate.importing.files import STANDARD_INPUT
from speedgate.importing.gating import read_for_gate
from speedgate.model import Refused, Run, now
from speedgate.runs.schemas import Labels

MOST_BYTES = 100_000
"""Linux allows 128 KiB in one environment variable."""


def rerun(
    command: str, names: Sequence[str], paths: Sequence[str], labels: Labels, firsts: Sequence[Run]
) -> list[Run]:
    """The runs that `command` gives, each labelled as a rerun of one of `firsts`.

    If the results first came from standard input, the command's output is read in its place.
    """
    listed = "\n".join(names)
    env = os.environ | {"SPEEDGATE_SUSPECTS": listed if len(listed.encode()) < MOST_BYTES else ""}
    before = {path: _versions(path) for path in paths if path != STANDARD_INPUT}
    with tempfile.NamedTemporaryFile() as printed:
        output = printed if STANDARD_INPUT in paths else sys.stderr
        code = subprocess.run(command, shell=True, env=env, stdout=output, check=False).returncode
        if code:
            raise Refused(f"the --rerun command exited with code {code}")
        # Reading a file that was not written again would confirm every suspect.
        stale = {name for path, old in before.items() for name, _ in _versions(path) & old}
        fresh = [path for path, old in before.items() if _versions(path) - old]
        fresh += [printed.name] * (STANDARD_INPUT in paths)
        if not fresh:
            raise Refused(f"the --rerun command did not write {paths[0]} again")
        runs, judged = read_for_gate(fresh, labels, None, skipped=stale)
    return [_as_rerun(runs[index], firsts) for index in judged]


def _versions(path: str) -> set[tuple[str, int]]:
    """The file, or each file of the folder, with the time of its last change."""
    files = Path(path).rglob("*") if Path(path).is_dir() else [Path(path)]
    return {(str(each), each.stat().st_ctime_ns) for each in files if each.is_file()}


def _as_rerun(run: Run, firsts: Sequence[Run]) -> Run:
    keys = {(each.suite, each.name) for each in run.results}
    for first in firsts:
        if first.testbed == run.testbed and any(
            (each.suite, each.name) in keys for each in first.results
        ):
            place = ("branch", "commit", "dirty", "date", "base", "base_date")
            made = first.rerun_of or first.created
            same = {name: getattr(first, name) for name in place}
            return replace(run, **same, rerun_of=made, created=max(now(), made))
    raise Refused(
        "the --rerun command gave none of the first run's cases, or named another testbed"
    )
