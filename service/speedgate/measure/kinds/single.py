"""Measure a suite's cases in a few fresh processes."""

import contextlib
import functools
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from speedgate._benchmark import CANDIDATE, YARDSTICK
from speedgate.analysis.timing.estimates import median
from speedgate.analysis.timing.summary import summarise
from speedgate.measure.kinds.spec import SuiteSpec
from speedgate.measure.processes import metrics
from speedgate.measure.processes.pool import IN_PLACE, Loader, Location, ProcessPool
from speedgate.measure.processes.process import CaseError, ChildProcess, Poll
from speedgate.measure.processes.profiling import ProfilingProcess, profile
from speedgate.measure.processes.turns import (
    BUDGETS,
    SamplingBudget,
    VariantTimer,
    describe,
    take_samples,
    typical_waiting,
    variants_of,
)
from speedgate.model import TIME, WHOLE_SUITE, Request, Result, Samples, Status
from speedgate.model.metrics import Metric

METRIC_PROCESSES = 3
"""A count or an extra metric differs far less between processes than time does."""


@dataclass
class CaseSamples:
    """What the processes have given for one case so far."""

    samples: dict[str, Samples] = field(default_factory=dict)
    counters: dict[str, dict[str, float]] = field(default_factory=dict)
    checks: int = 0
    caution: str | None = None
    checked: bool = False
    with_yardstick: bool = False
    """Whether to time the yardstick beside a case that has no baselines."""
    yardsticks: Samples = ()
    waits: list[float] = field(default_factory=list)
    """For each process, the share of the candidate's turns that it waited for a CPU."""

    def check(self, child: ChildProcess, case: Result) -> list[VariantTimer]:
        """Set the case up in `child` and check it; the candidate's timer comes first."""
        names = child.set_up(case)
        if self.counters and set(names) != self.counters.keys():
            raise CaseError(Status.FAILED, "the baselines differ from process to process", child)
        # Alternate the order between processes. Called first, a wrong candidate could change the
        # input until the baselines agree with it. Called last, it could return what they left in a
        # shared buffer.
        self.checks += 1
        for name in names if self.checks % 2 else reversed(names):
            self.counters[name] = child.call(describe(name), "first_call", variant=name)
        self.caution, self.checked = child.call("the check", "check")
        if threads := child.call("the check", "changed_threads"):
            self.counters[CANDIDATE]["threads"] = threads
            if str(labelled := case.params.get("threads", threads)) != str(threads):
                own = f"it set torch's thread count to {threads} itself, in place of {labelled}"
                self.caution = "; ".join(filter(None, [self.caution, own]))
        return [VariantTimer(child, name) for name in names]

    def sample(
        self, timers: list[VariantTimer], case: Result, seconds: float, rng: random.Random
    ) -> None:
        """Time the case in the process that has just checked it."""
        child = timers[0].child
        wanted = self.with_yardstick and len(timers) == 1 and case.metric == TIME
        yardstick = [VariantTimer(child, YARDSTICK)] if wanted else []
        take_samples(case, timers + yardstick, seconds, rng)
        if yardstick and yardstick[0].samples and child.call("the check", "computes"):
            self.yardsticks += (yardstick[0].samples,)
        child.call("the check", "check_again")
        for timer in timers:
            earlier = self.samples.get(timer.variant, ())
            self.samples[timer.variant] = (*earlier, timer.samples)
        self.waits.append(timers[0].waiting)

    def result(self, case: Result) -> Result:
        yardstick = median(self.yardsticks) if self.yardsticks else None
        waiting = typical_waiting(self.waits)
        noted = replace(
            case, message=self.caution, checked=self.checked, yardstick=yardstick, waiting=waiting
        )
        return summarise(noted, self.samples, self.counters)


def can_inspect(result: Result) -> bool:
    """Whether a result is a valid timing, which can be given profiles and extra metrics."""
    return result.status is Status.OK and result.metric == TIME


def unmeasured(case: Result, error: CaseError) -> Result:
    return replace(case, status=error.status, message=str(error))


def unimportable(suite: SuiteSpec, error: CaseError) -> Result:
    return Result(suite=suite.name, name=WHOLE_SUITE, status=error.status, message=str(error))


class SuiteMeasurement:
    """Measures the cases of one suite."""

    def __init__(
        self,
        suite: SuiteSpec,
        request: Request,
        timeout: float | None,
        poll: Poll,
        budget: SamplingBudget | None = None,
        location: Location = IN_PLACE,
    ) -> None:
        self._suite, self._request, self._poll = suite, request, poll
        self._budget = budget or BUDGETS[request.preset]
        self._loader = Loader(suite, request, timeout or self._budget.timeout, poll)
        pool = functools.partial(ProcessPool, self._loader, location)
        self._timers, self._profilers = pool(), pool()
        self._meters = {m.name: pool(m.environment) for m in suite.extra_metrics(request)}
        self._rng = random.Random()
        self.versions: Mapping[str, str] = {}

    def start(self) -> None:
        """Begin to load the suite, without waiting for that."""
        with contextlib.suppress(CaseError):  # `cases` will report it.
            self._timers.spawn(1)

    def narrow(self, cases: Sequence[Result]) -> None:
        self._loader.narrow(cases)

    def results(self, case: Result, tell: Callable[[str], None]) -> list[Result]:
        """A case's timing, with any profiles, and then its extra metrics."""
        timing = self.measure(case) if case.status is Status.OK else case
        if not can_inspect(timing):
            return [timing]
        if self._request.profile and not self._suite.is_program:
            tell(f"profiling {case.case_id}")
            timing = self.profile(timing)
        results = [timing]
        for metric in self._suite.extra_metrics(self._request):
            tell(f"measuring the {metric.description} of {case.case_id}")
            results.append(self.measure_metric(metric, timing))
        return results

    def cases(self) -> list[Result]:
        """List the cases; or give one result that says why the suite cannot be imported."""
        try:
            return self._timers.start(1)
        except CaseError as error:
            return [unimportable(self._suite, error)]

    def measure(self, case: Result) -> Result:
        samples = CaseSamples(with_yardstick=True)
        try:
            processes = METRIC_PROCESSES if self._suite.meter.counts else self._budget.processes
            for child in self._timers.ready(processes):
                self._poll()
                with child.releasing():
                    timers = samples.check(child, case)
                    samples.sample(timers, case, self._budget.seconds, self._rng)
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
