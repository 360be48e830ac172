"""Measure a suite's cases in a few fresh processes."""

import functools
import random
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from speedgate._benchmark import YARDSTICK
from speedgate.analysis.timing.estimates import median
from speedgate.analysis.timing.summary import summarise
from speedgate.measure.kinds.files import SuiteFile
from speedgate.measure.processes import metrics
from speedgate.measure.processes.pool import ProcessPool
from speedgate.measure.processes.process import CaseError, ChildProcess, Poll
from speedgate.measure.processes.profiling import ProfilingProcess, profile
from speedgate.measure.processes.turns import (
    BUDGETS,
    SamplingBudget,
    VariantTimer,
    describe,
    interleave,
    variants_of,
)
from speedgate.model import WHOLE_SUITE, Request, Result, Samples, Status
from speedgate.model.metrics import Metric

METRIC_PROCESSES = 3
"""An extra metric differs far less between processes than time does."""


@dataclass
class CaseSamples:
    """What the processes have given for one case so far."""

    samples: dict[str, Samples] = field(default_factory=dict)
    counters: dict[str, dict[str, float]] = field(default_factory=dict)
    checks: int = 0
    caution: str | None = None
    with_yardstick: bool = False
    """Whether to time the yardstick beside a case that has no baselines."""
    yardsticks: Samples = ()

    def check(self, child: ChildProcess, case: Result) -> list[VariantTimer]:
        """Set the case up in `child` and check it; the candidate's timer comes first."""
        names: list[str] = child.call("the set-up", "set_up", label=case.label)
        if self.counters and set(names) != self.counters.keys():
            raise CaseError(Status.FAILED, "the baselines differ from process to process", child)
        # Alternate the order between processes. Called first, a wrong candidate could change the
        # input until the baselines agree with it. Called last, it could return what they left in a
        # shared buffer.
        self.checks += 1
        for name in names if self.checks % 2 else reversed(names):
            self.counters[name] = child.call(describe(name), "first_call", variant=name)
        self.caution = child.call("the check", "check")
        return [VariantTimer(child, name) for name in names]

    def sample(self, child: ChildProcess, case: Result, seconds: float, rng: random.Random) -> None:
        """Check and time the case in one more process."""
        timers = self.check(child, case)
        wanted = self.with_yardstick and len(timers) == 1
        yardstick = [VariantTimer(child, YARDSTICK)] if wanted else []
        interleave(timers + yardstick, seconds, rng)
        if yardstick and child.call("the check", "computes"):
            self.yardsticks += (tuple(yardstick[0].samples),)
        child.call("the check", "check_again")
        for timer in timers:
            earlier = self.samples.get(timer.variant, ())
            self.samples[timer.variant] = (*earlier, tuple(timer.samples))

    def result(self, case: Result) -> Result:
        yardstick = median(self.yardsticks) if self.yardsticks else None
        noted = replace(case, message=self.caution, yardstick=yardstick)
        return summarise(noted, self.samples, self.counters)


def unmeasured(case: Result, error: CaseError) -> Result:
    return replace(case, status=error.status, message=str(error))


def unimportable(suite: SuiteFile, error: CaseError) -> Result:
    return Result(suite=suite.name, name=WHOLE_SUITE, status=error.status, message=str(error))


class SuiteMeasurement:
    """Measures the cases of one suite."""

    def __init__(
        self,
        suite: SuiteFile,
        request: Request,
        timeout: float | None,
        poll: Poll,
        budget: SamplingBudget | None = None,
    ) -> None:
        self._suite, self._poll = suite, poll
        self._budget = budget or BUDGETS[request.preset]
        pool = functools.partial(ProcessPool, suite, request, timeout or self._budget.timeout, poll)
        self._timers, self._profilers = pool(), pool()
        self._meters = {metric.name: pool(metric.environment) for metric in request.extra_metrics}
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
        samples = CaseSamples(with_yardstick=True)
        try:
            for child in self._timers.ready(self._budget.processes):
                self._poll()
                with child.releasing():
                    samples.sample(child, case, self._budget.seconds, self._rng)
                    self.versions = child.call("listing the libraries", "versions")
        except CaseError as error:
            return unmeasured(case, error)
        return samples.result(case)

    def profile(self, timing: Result) -> Result:
        """Add each variant's profiles to a timing."""
        stand = ProfilingProcess(lambda: self._profilers.ready(1)[0], timing)
        subjects = {variant: (stand, variant) for variant in variants_of(timing)}
        return replace(timing, profiles=profile(subjects))

    def measure_metric(self, metric: Metric, timing: Result) -> Result:
        """An extra metric of the variants that were timed."""
        variants = variants_of(timing)
        try:
            children = self._meters[metric.name].ready(METRIC_PROCESSES)
            values = [metrics.sample(metric, child, timing, variants) for child in children]
        except CaseError as error:
            return metrics.skipped(metric, timing, error)
        return metrics.result(metric, timing, values)

    def close(self) -> None:
        for pool in (self._timers, self._profilers, *self._meters.values()):
            pool.close()
