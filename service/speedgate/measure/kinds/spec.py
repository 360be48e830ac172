"""What is known about a suite before any process has loaded it."""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from speedgate.measure.processes.meters import WALL_CLOCK, Meter, meter_for
from speedgate.model import Refused, Request, Result
from speedgate.model.metrics import PEAK_MEMORY, TIME, Metric

BUILTIN_FOLDER = Path(__file__).parents[2] / "suites"
SUITE_FOLDERS = ("bench", "benches", "benchmark", "benchmarks", "perf")
"""In a folder of such a name, the modules beside a suite are its helpers, not code under test."""
TEST_FOLDERS = ("test", "tests")

ReadResults = Callable[[bytes], list[Result]]
"""Parses what a benchmark program printed. It comes from `importing`, which lies above us."""


class Kind(StrEnum):
    """Each but HARNESS is loaded by the module of that name in `speedgate.child.kinds`."""

    OWN = "own"
    PYTEST = "pytest"
    ASV = "asv"
    PYPERF = "pyperf"
    COMMANDS = "commands"
    HARNESS = "harness"


@dataclass(frozen=True, eq=False)
class SuiteSpec:
    name: str
    kind: Kind
    path: Path
    """A file or a folder, absolute. For commands and harnesses, the repository's root."""
    argument: str = ""
    """How a command line names it. Empty if it was given by --command or --harness."""
    files: tuple[Path, ...] = ()
    """For pytest and asv: the modules to load, all at or under `path`."""
    whole_folder: bool = False
    """Whether asv.conf.json says that all of `path` is the suite's, and none is code under test."""
    commands: Sequence[Mapping[str, Any]] = field(default=())
    read: ReadResults | None = None
    meter: Meter = WALL_CLOCK
    threads: int | None = None

    @property
    def builtin(self) -> bool:
        return self.path.parent == BUILTIN_FOLDER

    @property
    def is_program(self) -> bool:
        return self.kind in (Kind.COMMANDS, Kind.HARNESS)

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    @property
    def target(self) -> str:
        """What a measuring process is to import."""
        return f"speedgate.suites.{self.name}" if self.builtin else str(self.path)

    @property
    def roots(self) -> list[Path]:
        """The folders that make its neighbours importable. pytest sees to that by itself."""
        if self.builtin or self.is_program or self.kind is Kind.PYTEST:
            return []
        folder = self.folder
        root = next(each for each in (folder, *folder.parents) if not _is_package(each))
        # Other packages' own folders stay off the path, where their modules could shadow Python's.
        script = self.kind is Kind.PYPERF or folder.name.lower() in SUITE_FOLDERS
        return [root, folder] if script and self.kind is not Kind.ASV else [root]

    def shared(self, checkout: Path) -> list[Path]:
        """The parts of a checkout that belong to the suite, which every revision is to use."""
        if self.is_program or not self.folder.is_relative_to(checkout):
            return []
        above = (self.folder, *self.folder.parents)
        folders = [each for each in reversed(above) if checkout in each.parents]
        names = SUITE_FOLDERS + TEST_FOLDERS * (self.kind is Kind.PYTEST)
        own = [each for each in folders if each.name.lower() in names][:1]
        if self.whole_folder:
            own = own or folders[-1:]
        files = list(self.files)
        if self.kind is Kind.PYTEST:
            files += {each / "conftest.py" for file in files for each in file.parents}
        loose = (each for each in files if each.is_file() and checkout in each.parents)
        return own + [each for each in loose if not any(map(each.is_relative_to, own))]

    def extra_metrics(self, request: Request) -> list[Metric]:
        """They go with the time. A command's peak memory is always recorded."""
        if self.meter is not WALL_CLOCK:
            return []
        if self.kind is Kind.COMMANDS and not request.memory:
            return [*request.extra_metrics, PEAK_MEMORY]
        return request.extra_metrics

    @property
    def description(self) -> str:
        """The first line of its docstring."""
        try:
            docstring = ast.get_docstring(ast.parse(self.path.read_bytes()))
        except (OSError, SyntaxError, ValueError):
            return ""
        return (docstring or "").partition("\n")[0]


def variations(suites: Sequence[SuiteSpec], request: Request) -> list[SuiteSpec]:
    """Each suite once for each cost and thread count."""
    if request.threads and "threads" in request.overrides:
        raise Refused("give the thread counts with --threads or with --set threads, not both")
    if TIME not in request.costs and all(suite.kind is Kind.HARNESS for suite in suites):
        raise Refused(
            f"a harness reports only its own figures: to measure its {request.costs[0]}, "
            "run the program with --command"
        )
    return [
        replace(suite, meter=meter_for(cost), threads=threads)
        for suite in suites
        for cost in _costs(suite, request)
        for threads in request.threads or [None]
    ]


def _costs(suite: SuiteSpec, request: Request) -> list[str]:
    if suite.kind is Kind.HARNESS:
        return [TIME]
    # Some of asv's cases report their own figures, which a counter would distort.
    return list(dict.fromkeys([TIME] * (suite.kind is Kind.ASV) + request.costs))


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").exists()
