"""Two fresh processes, one for each revision, that have imported the same suite."""

import os
import random
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from speedgate.measure.kinds.files import SUITE_FOLDERS, SuiteFile
from speedgate.measure.processes.pool import IMPORT_SECONDS, begin_loading, finish_loading
from speedgate.measure.processes.process import CaseError, ChildProcess, Poll
from speedgate.measure.processes.turns import BUDGETS
from speedgate.measure.revisions.trees import BuiltTree
from speedgate.model import BASE, HEAD, Request, Result, Status

UNUSED = (
    "the suite imported nothing from the repository, so both sides may have run the same code: "
    "import the code under test from a module of its own"
)


@dataclass(frozen=True, kw_only=True)
class PairedSetup:
    """Where and how two revisions are measured."""

    head: BuiltTree
    base: BuiltTree
    checkouts: Sequence[Path]
    """The folders that suites are read from, and that neither side may import code from."""
    request: Request
    timeout: float | None
    poll: Poll


class ProcessPair:
    def __init__(
        self, setup: PairedSetup, suite: SuiteFile, rng: random.Random, env: Mapping[str, str] = {}
    ) -> None:
        self._setup, self._suite, self._rng, self._env = setup, suite, rng, env
        self._sides = {HEAD: setup.head, BASE: setup.base}
        self.children: dict[str, ChildProcess] = {}
        self.cases: dict[str, list[Result]] = {HEAD: [], BASE: []}
        self.start_up = 0.0
        """The seconds that the latest pair took to import the suite."""
        self._labels: dict[str, set[str]] = {}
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
        seed = os.environ.get("PYTHONHASHSEED") or str(self._rng.randrange(1, 2**32))
        names = [name for name in self.shuffled() if name not in self.errors]
        for name in names:
            self.children[name] = self._start(self._sides[name], seed)
        for name in names:
            try:
                self.children[name].receive("starting Python", at_least=IMPORT_SECONDS)
                self.cases[name] = finish_loading(self.children[name], self._suite)
                self._labels[name] = {case.label for case in self.cases[name]}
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

    def lists(self, side: str, case: Result) -> bool:
        return case.label in self._labels[side]

    def doubt(self) -> str | None:
        """A warning if both sides may have run the same code. Call it after a set-up."""
        head, base = self._setup.head, self._setup.base
        if head.python != base.python or not (HEAD in self.children and self.children[HEAD].alive):
            return None
        used, installed = self.children[HEAD].call("listing the libraries", "imports")
        for name in installed:
            if folder := head.source_of(name):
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

    def _start(self, side: BuiltTree, seed: str) -> ChildProcess:
        setup, folder = self._setup, self._suite.path.parent
        checkout = next((each for each in setup.checkouts if folder.is_relative_to(each)), None)
        within = folder.relative_to(checkout).parts if checkout else ()
        shared = [
            checkout.joinpath(*within[: depth + 1])
            for depth, part in enumerate(within)
            if checkout and part.lower() in SUITE_FOLDERS
        ][:1]
        roots = side.roots  # First, so that what the build installed hides the sources.
        for root in [] if self._suite.builtin else self._suite.roots:
            own = (
                checkout
                and root.is_relative_to(checkout)
                and not any(map(root.is_relative_to, shared))
            )
            roots.append(side.tree / root.relative_to(checkout) if checkout and own else root)
        paths = [*map(str, side.roots), *filter(None, [os.environ.get("PYTHONPATH")])]
        child = ChildProcess(
            timeout=setup.timeout or BUDGETS[setup.request.preset].timeout,
            poll=setup.poll,
            python=side.python,
            cwd=side.tree,
            env={
                **self._env,
                "PYTHONHASHSEED": seed,
                "PYTHONPATH": os.pathsep.join(paths),
                "PYTHONDONTWRITEBYTECODE": "",  # Cache bytecode: every round imports this tree.
            },
        )
        others = [str(each) for each in setup.checkouts]
        child.send("isolate", tree=str(side.tree), others=others, shared=list(map(str, shared)))
        begin_loading(child, self._suite, setup.request, roots)
        return child
