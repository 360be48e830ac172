"""Measure a suite's cases in a few fresh processes."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from speedgate._benchmark import YARDSTICK
from speedgate.analysis.estimates import median
from speedgate.analysis.summary import summarise
from speedgate.measure import git
from speedgate.measure.process import CaseError, Child, Poll
from speedgate.measure.suites import SuiteFile
from speedgate.measure.turns import Arm, describe, interleave
from speedgate.model import Preset, Request, Result, Samples, Status

WHOLE_SUITE = "(import)"
"""The name of the result that stands for a suite which could not be imported."""

IMPORT_SECONDS = 60
"""Importing torch from a cold disk is slow, however short the cases' timeout is."""


@dataclass(frozen=True)
class Effort:
    processes: int
    seconds: float
    """The sampling budget of one case in one process."""
    timeout: float
    """For each step: a set-up, a check or a turn."""


EFFORTS = {Preset.QUICK: Effort(4, 0.25, 60), Preset.FULL: Effort(8, 1.0, 600)}


@dataclass
class Tally:
    """What the processes have given for one case so far."""

    samples: dict[str, Samples] = field(default_factory=dict)
    counters: dict[str, dict[str, float]] = field(default_factory=dict)
    checks: int = 0
    caution: str | None = None
    with_yardstick: bool = False
    """Whether a case without baselines is interleaved with fixed work in their place."""
    yardsticks: Samples = ()

    def check(self, child: Child, case: Result) -> list[Arm]:
        """Set the case up in `child` and check it; the candidate's arm comes first."""
        names: list[str] = child.call("the set-up", "set_up", label=case.label)
        if self.counters and set(names) != self.counters.keys():
            raise CaseError(Status.FAILED, "the baselines differ from process to process", child)
        # Going first, a wrong candidate can spoil the input until the baselines agree with it;
        # going last, it can return what they left in a shared buffer. Processes take both orders.
        self.checks += 1
        for name in names if self.checks % 2 else reversed(names):
            self.counters[name] = child.call(describe(name), "first_call", variant=name)
        self.caution = child.call("the check", "check")
        return [Arm(child, name) for name in names]

    def sample(self, child: Child, case: Result, seconds: float, rng: random.Random) -> None:
        """Check and time the case in one more process."""
        arms = self.check(child, case)
        yardstick = [Arm(child, YARDSTICK)] if self.with_yardstick and len(arms) == 1 else []
        interleave(arms + yardstick, seconds, rng)
        if yardstick and child.call("the check", "computes"):
            self.yardsticks += (tuple(yardstick[0].samples),)
        child.call("the check", "check_again")
        for arm in arms:
            self.samples[arm.variant] = (*self.samples.get(arm.variant, ()), tuple(arm.samples))

    def result(self, case: Result) -> Result:
        yardstick = median(self.yardsticks) if self.yardsticks else None
        noted = replace(case, message=self.caution, yardstick=yardstick)
        return summarise(noted, self.samples, self.counters)


def begin_loading(child: Child, suite: SuiteFile, request: Request, roots: Sequence[Path]) -> None:
    child.send(
        "load",
        target=suite.target,
        roots=[str(root) for root in roots],
        full=request.preset is Preset.FULL,
        overrides=request.overrides,
    )


def finish_loading(child: Child, suite: SuiteFile) -> list[Result]:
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


def unmeasured(case: Result, error: CaseError) -> Result:
    return replace(case, status=error.status, message=str(error))


def unimportable(suite: SuiteFile, error: CaseError) -> Result:
    return Result(suite=suite.name, name=WHOLE_SUITE, status=error.status, message=str(error))


class Bench:
    """The processes of one suite. They start when needed and serve case after case."""

    def __init__(
        self,
        suite: SuiteFile,
        request: Request,
        timeout: float | None,
        poll: Poll,
        effort: Effort | None = None,
    ) -> None:
        self._suite, self._request, self._poll = suite, request, poll
        self._effort = effort or EFFORTS[request.preset]
        self._timeout = timeout or self._effort.timeout
        self._children: list[Child] = []
        self._importing: list[Child] = []
        self._rng = random.Random()
        self.versions: Mapping[str, str] = {}

    def cases(self) -> list[Result]:
        """List the cases; or give one result that says why the suite cannot be imported."""
        try:
            return self._start(1)
        except CaseError as error:
            return [unimportable(self._suite, error)]

    def measure(self, case: Result) -> Result:
        tally = Tally(with_yardstick=True)
        try:
            self._start(self._effort.processes)
            for child in self._children:
                self._poll()
                with child.releasing():
                    tally.sample(child, case, self._effort.seconds, self._rng)
                    self.versions = child.call("listing the libraries", "versions")
        except CaseError as error:
            return unmeasured(case, error)
        return tally.result(case)

    def close(self) -> None:
        self._importing.clear()
        while self._children:
            self._children.pop().close()

    def spawn(self, count: int) -> None:
        """Have `count` live processes, without waiting for their imports."""
        self._children = [child for child in self._children if child.alive]
        while len(self._children) < count:
            child = Child(timeout=self._timeout, poll=self._poll)
            self._children.append(child)
            self._importing.append(child)
            begin_loading(child, self._suite, self._request, self._roots())

    def _start(self, count: int) -> list[Result]:
        """The processes import side by side, and all are done before anything is timed."""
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
        """Where a user's suite finds the code it measures, with no set-up."""
        if self._suite.builtin:
            return []
        project = git.top(self._suite.path.parent) or Path.cwd()
        return [project, project / "src", *self._suite.roots]
