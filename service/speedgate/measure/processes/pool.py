"""Start measuring processes, and have them load a suite."""

import itertools
import os
import random
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from speedgate.measure.kinds.spec import SuiteSpec
from speedgate.measure.processes.meters import WALL_CLOCK, Meter, thread_environment
from speedgate.measure.processes.process import CaseError, ChildProcess, Poll
from speedgate.measure.revisions import git
from speedgate.measure.revisions.trees import BuiltTree, output_folders
from speedgate.model import WHOLE_SUITE, Direction, Preset, Request, Result, Status
from speedgate.model.units import implied_direction, unit_of

IMPORT_SECONDS = 60
"""Importing torch from a cold disk is slow, however short the cases' timeout is."""


@dataclass(frozen=True)
class Location:
    """Where the code under test comes from: a built revision, or else the checkout as it is."""

    built: BuiltTree | None = None
    checkouts: Sequence[Path] = ()
    """The folders that suites are read from. A built revision imports no other code from them."""
    python: str = sys.executable

    @classmethod
    def of(cls, built: BuiltTree, checkouts: Sequence[Path]) -> "Location":
        return cls(built, checkouts, built.python)

    @property
    def failure(self) -> str | None:
        """Why the revision did not build."""
        return self.built.failure if self.built else None

    def folder(self, suite: SuiteSpec) -> Path | None:
        """The working directory; None for our own."""
        return self.built.tree if self.built else suite.path if suite.is_program else None

    def environment(self) -> dict[str, str]:
        env = {"PYTHON": self.python}
        if self.python != sys.executable:
            env["PATH"] = f"{Path(self.python).parent}{os.pathsep}{os.environ.get('PATH', '')}"
        if self.built:
            paths = [*map(str, self.built.roots), *filter(None, [os.environ.get("PYTHONPATH")])]
            env["PYTHONPATH"] = os.pathsep.join(paths)
            env["PYTHONDONTWRITEBYTECODE"] = ""  # Cache bytecode: every round imports this tree.
            env |= output_folders(self.built.tree)
        return env

    def imports(self, suite: SuiteSpec) -> dict[str, Any]:
        """The arguments of `Session.load` that say where modules come from."""
        if self.built is None:
            top = git.top(suite.folder) or Path.cwd()
            roots = [] if suite.builtin else [top, top / "src", *suite.roots]
            return {"roots": list(map(str, roots)), "revision": None}
        checkout = next((each for each in self.checkouts if suite.path.is_relative_to(each)), None)
        shared = suite.shared(checkout) if checkout else []
        roots = self.built.roots  # First, so that what the build installed hides the sources.
        for root in suite.roots:
            if (
                checkout
                and root.is_relative_to(checkout)
                and not any(map(root.is_relative_to, shared))
            ):
                root = self.built.tree / root.relative_to(checkout)
            roots.append(root)
        revision = {
            "tree": str(self.built.tree),
            "others": list(map(str, self.checkouts)),
            "shared": list(map(str, shared)),
        }
        return {"roots": list(map(str, roots)), "revision": revision}


IN_PLACE = Location()


@dataclass
class Loader:
    """Starts the processes of one suite, and remembers what they have listed."""

    suite: SuiteSpec
    request: Request
    timeout: float
    poll: Poll
    paired: bool = False
    _files: dict[str, str] = field(default_factory=dict)
    """The file of each case, by its key."""
    _needed: set[str] = field(default_factory=set)
    _first_seed: int = field(default_factory=lambda: random.randrange(2**31))

    def start(self, location: Location, env: Mapping[str, str], number: int) -> ChildProcess:
        """Begin loading in a new process. `finish` waits for it.

        Processes of one `number` get the same hash seed. If they count instructions, the number is
        that seed and every other, so that another run repeats the count.
        """
        if location.failure:
            raise CaseError(Status.FAILED, location.failure)
        suite, meter = self.suite, self.suite.meter
        seed = os.environ.get("PYTHONHASHSEED") or str(
            number + self._first_seed * (not meter.counts)
        )
        env = {**meter.environment, **thread_environment(suite.threads), **env}
        own_threads = {"threads": [str(suite.threads)]} if suite.threads else {}
        child = ChildProcess(
            timeout=self.timeout * meter.slowdown,
            poll=self.poll,
            python=location.python,
            cwd=location.folder(suite),
            env={**location.environment(), **env, "PYTHONHASHSEED": seed},
            wrapper=meter.wrapper,
        )
        wanted = {
            "name": suite.name,
            "target": suite.target,
            "files": sorted(self._needed) or list(map(str, suite.files)),
            "commands": suite.commands,
            "full": self.request.preset is Preset.FULL,
            "overrides": self.request.overrides | own_threads,
            "threads": suite.threads,
            "scratch": child.scratch,
        }
        how = {"measure_by": meter.clock, "seed": number if meter.counts else None}
        where = location.imports(suite)
        child.send("load", kind=suite.kind, suite=wanted, paired=self.paired, **how, **where)
        return child

    def finish(self, child: ChildProcess) -> list[Result]:
        """The suite's cases, as results without figures, and a failure for each faulty file."""
        listed, errors = child.receive("importing the suite", at_least=IMPORT_SECONDS)
        child.pause()
        meter = self.suite.meter
        asked = meter.metric in self.request.costs
        # A case with a unit reports its own figure, whatever was asked, and needs no counter.
        listed = [e for e in listed if (asked if e["unit"] is None else meter is WALL_CLOCK)]
        cases = [_case(each, meter) for each in listed]
        self._files |= {case.key: each["file"] for case, each in zip(cases, listed, strict=True)}
        return cases + [
            Result(
                suite=self.suite.name,
                name=WHOLE_SUITE,
                params={"file": os.path.relpath(file, self.suite.folder)},
                status=Status.FAILED,
                message=str(CaseError(Status.FAILED, f"importing it raised {error}")),
            )
            for file, error in errors.items()
        ]

    def file_of(self, case: Result) -> str | None:
        """The file that holds a case, as the failures of `finish` name it."""
        file = self._files.get(case.key)
        return file and os.path.relpath(file, self.suite.folder)

    def narrow(self, cases: Iterable[Result]) -> None:
        """From now on, load only the files that hold these cases."""
        self._needed = set(filter(None, (self._files.get(case.key) for case in cases)))

    def afresh(self, cases: Iterable[Result]) -> "Loader":
        """A loader of only these cases, with hash seeds of its own."""
        loader = Loader(self.suite, self.request, self.timeout, self.poll, self.paired)
        loader._files = dict(self._files)
        loader.narrow(cases)
        return loader


def _case(listed: dict[str, Any], meter: Meter) -> Result:
    names = {name: listed[name] for name in ("suite", "name", "params", "source")}
    case = Result(**names, metric=meter.metric, unit=meter.unit, status=Status.OK)
    if listed["unit"] is None:
        return case
    unit = unit_of(listed["unit"])
    direction = implied_direction(unit.metric, unit) or Direction.LOWER
    return replace(case, metric=unit.metric, unit=unit.name, direction=direction)


class ProcessPool:
    """Processes that have loaded a suite. They start when needed and serve case after case."""

    def __init__(self, loader: Loader, location: Location, env: Mapping[str, str] = {}) -> None:
        self._loader, self._location, self._env = loader, location, env
        self.children: list[ChildProcess] = []
        self._loading: list[ChildProcess] = []
        self._numbers = itertools.count(1)

    def ready(self, count: int) -> list[ChildProcess]:
        self.start(count)
        return self.children

    def close(self) -> None:
        self._loading.clear()
        while self.children:
            self.children.pop().close()

    def spawn(self, count: int) -> None:
        """Start processes until there are `count`, without waiting for their imports."""
        self.children = [child for child in self.children if child.alive]
        while len(self.children) < count:
            child = self._loader.start(self._location, self._env, next(self._numbers))
            self.children.append(child)
            self._loading.append(child)

    def start(self, count: int) -> list[Result]:
        """Start processes, wait until all have loaded the suite, and return its cases."""
        cases: list[Result] = []
        try:
            self.spawn(count)
            while self._loading:
                cases = self._loader.finish(self._loading.pop(0))
        except CaseError:
            self.close()
            raise
        return cases
