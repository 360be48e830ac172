"""Two fresh processes, one for each revision, that have imported the same suite."""

import itertools
import random
import time
from collections.abc import Mapping
from dataclasses import dataclass

from speedgate.measure.kinds.spec import SuiteSpec
from speedgate.measure.processes.pool import Loader, Location
from speedgate.measure.processes.process import CaseError, ChildProcess, Poll
from speedgate.measure.processes.turns import BUDGETS
from speedgate.model import BASE, HEAD, Request, Result, Status

UNUSED = (
    "the suite imported nothing from the repository, so both sides may have run the same code: "
    "import the code under test from a module of its own"
)


@dataclass(frozen=True, kw_only=True)
class PairedSetup:
    """Where and how two revisions are measured."""

    head: Location
    base: Location
    request: Request
    timeout: float | None
    poll: Poll

    def location(self, side: str) -> Location:
        return self.head if side == HEAD else self.base

    def loader(self, suite: SuiteSpec) -> Loader:
        timeout = self.timeout or BUDGETS[self.request.preset].timeout
        return Loader(suite, self.request, timeout, self.poll, paired=True)


class ProcessPair:
    def __init__(
        self, setup: PairedSetup, loader: Loader, rng: random.Random, env: Mapping[str, str] = {}
    ) -> None:
        self._setup, self._loader, self._rng, self._env = setup, loader, rng, env
        self._sides = {HEAD: setup.head, BASE: setup.base}
        self.children: dict[str, ChildProcess] = {}
        self.cases: dict[str, list[Result]] = {HEAD: [], BASE: []}
        self.start_up = 0.0
        """The seconds that the latest pair took to import the suite."""
        self._numbers = itertools.count(1)
        self._ids: dict[str, set[str]] = {}
        self.errors = {
            name: CaseError(Status.FAILED, side.failure)
            for name, side in self._sides.items()
            if side.failure
        }
        """The sides that cannot import the suite. They are not tried again."""

    def ready(self) -> None:
        """Start both processes. If one has died, restart both, so that they stay alike."""
        if self.children and all(child.alive for child in self.children.values()):
            return
        self.close()
        start = time.monotonic()
        # Give both sides one hash seed, so that set and dict order adds no noise to their ratio.
        number = next(self._numbers)
        names = [name for name in self.shuffled() if name not in self.errors]
        for name in names:
            self.children[name] = self._loader.start(self._sides[name], self._env, number)
        for name in names:
            try:
                self.cases[name] = self._loader.finish(self.children[name])
                self._ids[name] = {case.case_id for case in self.cases[name]}
            except CaseError as error:
                self.errors[name] = error
                self.children.pop(name).close()
        self.start_up = time.monotonic() - start

    def child(self, side: str) -> ChildProcess:
        """One side's process, ready for work."""
        self.ready()
        if side in self.errors:
            raise self.errors[side]
        return self.children[side]

    def lacks(self, side: str, case: Result) -> CaseError | None:
        """Why one side cannot run a case, if it cannot."""
        if side in self.errors or case.case_id in self._ids[side]:
            return self.errors.get(side)
        file = self._loader.file_of(case)
        for failure in self.cases[side]:
            if failure.message and failure.params["file"] == file:
                return CaseError(failure.status, failure.message)
        return CaseError(Status.SKIPPED, "this revision lists no such case")

    def doubt(self) -> str | None:
        """A warning if both sides may have run the same code. Call it after a set-up."""
        head, base = self._setup.head, self._setup.base
        alive = HEAD in self.children and self.children[HEAD].alive
        other_code = head.python != base.python or self._loader.suite.is_program
        if other_code or not alive or head.built is None:
            return None
        used, installed = self.children[HEAD].call("listing the libraries", "imports")
        for name in installed:
            if folder := head.built.source_of(name):
                return (
                    f"both sides imported one installed {name}, not the revisions' own: "
                    f'add "{folder}" to `paths` in the configuration'
                )
        return None if used else UNUSED

    def shuffled(self) -> list[str]:
        return self._rng.sample([HEAD, BASE], 2)

    def side_of(self, error: CaseError) -> str:
        return BASE if error.child is self.children.get(BASE) else HEAD

    def close(self) -> None:
        while self.children:
            self.children.popitem()[1].close()
