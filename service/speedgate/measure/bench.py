"""Measure a suite's cases in a few fresh processes."""

import functools
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from speedgate._benchmark import YARDSTICK
from speedgate.analysis.estimates import median
from speedgate.analysis.summary import summarise
from speedgate.measure import git, weighing
from speedgate.measure.process import CaseError, Child, Poll
from speedgate.measure.profiling import Stand, profile
from speedgate.measure.suites import SuiteFile
from speedgate.measure.turns import Arm, describe, interleave, variants_of
from speedgate.model import Preset, Request, Result, Samples, Status

WHOLE_SUITE = "(import)"
"""The name of the result that stands for a suite which could not be imported."""

IMPORT_SECONDS = 60
"""Importing torch from a cold disk is slow, however short the cases' timeout is."""

WEIGHERS = 3
"""Peak memory differs far less between processes than time does."""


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


class Crew:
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
        self.children: list[Child] = []
        self._importing: list[Child] = []

    def ready(self, count: int) -> list[Child]:
        self.start(count)
        return self.children

    def close(self) -> None:
        self._importing.clear()
        while self.children:
            self.children.pop().close()

    def spawn(self, count: int) -> None:
        """Have `count` live processes, without waiting for their imports."""
        self.children = [child for child in self.children if child.alive]
        while len(self.children) < count:
            child = Child(timeout=self._timeout, poll=self._poll, env=self._env)
            self.children.append(child)
            self._importing.append(child)
            begin_loading(child, self._suite, self._request, self._roots())

    def start(self, count: int) -> list[Result]:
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


class Bench:
    """Measures the cases of one suite."""

    def __init__(
        self,
        suite: SuiteFile,
        request: Request,
        timeout: float | None,
        poll: Poll,
        effort: Effort | None = None,
    ) -> None:
        self._suite, self._poll = suite, poll
        self._effort = effort or EFFORTS[request.preset]
        crew = functools.partial(Crew, suite, request, timeout or self._effort.timeout, poll)
        self._timers, self._profilers, self._weighers = crew(), crew(), crew(weighing.THRIFTY)
        self._rng = random.Random()
        self.versions: Mapping[str, str] = {}

    def spawn(self, count: int) -> None:
        self._timers.spawn(count)

    def cases(self) -> list[Result]:
        """List the cases; or give one result that says why the suite cannot be imported."""
        try:
            return self._timers.start(1)
        except CaseError as error:
            return [unimportable(self._suite, error)]

    def measure(self, case: Result) -> Result:
        tally = Tally(with_yardstick=True)
        try:
            for child in self._timers.ready(self._effort.processes):
                self._poll()
                with child.releasing():
                    tally.sample(child, case, self._effort.seconds, self._rng)
                    self.versions = child.call("listing the libraries", "versions")
        except CaseError as error:
            return unmeasured(case, error)
        return tally.result(case)

    def profile(self, timing: Result) -> Result:
        """The timing with its variants' profiles."""
        stand = Stand(lambda: self._profilers.ready(1)[0], timing)
        subjects = {variant: (stand, variant) for variant in variants_of(timing)}
        return replace(timing, profiles=profile(subjects))

    def weigh(self, timing: Result) -> Result:
        """The peak memory of the same variants."""
        variants = variants_of(timing)
        try:
            children = self._weighers.ready(WEIGHERS)
            peaks = [weighing.weigh(child, timing, variants) for child in children]
        except CaseError as error:
            return weighing.unweighed(timing, error)
        return weighing.weighed(timing, peaks)

    def close(self) -> None:
        for crew in (self._timers, self._profilers, self._weighers):
            crew.close()
