"""Start measuring processes, and have them import a suite."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from speedgate.measure.kinds.files import SuiteFile
from speedgate.measure.processes.process import CaseError, ChildProcess, Poll
from speedgate.measure.revisions import git
from speedgate.model import Preset, Request, Result, Status

IMPORT_SECONDS = 60
"""Importing torch from a cold disk is slow, however short the cases' timeout is."""


def begin_loading(
    child: ChildProcess, suite: SuiteFile, request: Request, roots: Sequence[Path]
) -> None:
    child.send(
        "load",
        target=suite.target,
        roots=[str(root) for root in roots],
        full=request.preset is Preset.FULL,
        overrides=request.overrides,
    )


def finish_loading(child: ChildProcess, suite: SuiteFile) -> list[Result]:
    """The suite's cases, as results that lack only their figures."""
    listed = child.receive("importing the suite", at_least=IMPORT_SECONDS)
    child.pause()
    return [
        Result(
            suite=suite.name,
            name=case["name"],
            params=case["params"],
            source=case["source"],
            status=Status.OK,
        )
        for case in listed
    ]


class ProcessPool:
    """Processes that have imported a suite. They start when needed and serve case after case."""

    def __init__(
        self,
        suite: SuiteFile,
        request: Request,
        timeout: float,
        poll: Poll,
        env: Mapping[str, str] = {},
    ) -> None:
        self._suite, self._request, self._timeout = suite, request, timeout
        self._poll, self._env = poll, env
        self.children: list[ChildProcess] = []
        self._importing: list[ChildProcess] = []

    def ready(self, count: int) -> list[ChildProcess]:
        self.start(count)
        return self.children

    def close(self) -> None:
        self._importing.clear()
        while self.children:
            self.children.pop().close()

    def spawn(self, count: int) -> None:
        """Start processes until there are `count`, without waiting for their imports."""
        self.children = [child for child in self.children if child.alive]
        while len(self.children) < count:
            child = ChildProcess(timeout=self._timeout, poll=self._poll, env=self._env)
            self.children.append(child)
            self._importing.append(child)
            begin_loading(child, self._suite, self._request, self._roots())

    def start(self, count: int) -> list[Result]:
        """Start processes, wait until all have imported the suite, and return its cases."""
        self.spawn(count)
        cases: list[Result] = []
        try:
            while self._importing:
                cases = finish_loading(self._importing.pop(0), self._suite)
        except CaseError:
            self.close()
            raise
        return cases

    def _roots(self) -> list[Path]:
        """The import paths that let a user's suite find the code it measures."""
        if self._suite.builtin:
            return []
        project = git.top(self._suite.path.parent) or Path.cwd()
        return [project, project / "src", *self._suite.roots]
