"""Profile both revisions of a suite's cases and measure their extra metrics, after the timing."""

import contextlib
import functools
import math
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from speedgate._benchmark import CANDIDATE
from speedgate.measure.kinds.single import can_inspect
from speedgate.measure.processes import metrics
from speedgate.measure.processes.pair import PairedSetup, ProcessPair
from speedgate.measure.processes.pool import Loader
from speedgate.measure.processes.process import CaseError
from speedgate.measure.processes.profiling import ProfilingProcess, profile
from speedgate.measure.processes.turns import variants_of
from speedgate.model import BASE, HEAD, Base, Result, Status
from speedgate.model.metrics import Metric

PAIRS = 4
"""With fewer pairs, the interval is so wide that a few pages of noise would hide a doubling."""


def inspect_both(
    setup: PairedSetup, loader: Loader, timings: Sequence[Result], tell: Callable[[str], None]
) -> list[list[Result]]:
    """Each case's results: its timing, with any profiles, and then its extra metrics."""
    results = {each.key: [each] for each in timings}
    suite, right = loader.suite, list(filter(can_inspect, timings))
    if setup.request.profile and not suite.is_program:
        with contextlib.closing(ProcessPair(setup, loader, random.Random())) as pair:
            for case in right:
                tell(f"profiling {case.case_id}")
                results[case.key] = [_profiled(pair, case)]
    for metric in suite.extra_metrics(setup.request) if right else ():
        tell(f"measuring the {metric.description} of {suite.name}")
        samples = _MetricSamples(metric, right)
        for _ in range(PAIRS):
            pair = ProcessPair(setup, loader, random.Random(), metric.environment)
            with contextlib.closing(pair):
                samples.add(pair, setup.poll)
        for case in right:
            results[case.key].append(samples.result(case))
    return list(results.values())


def _has_base(case: Result) -> bool:
    return case.base is not None and case.base.status is Status.OK


def _profiled(pair: ProcessPair, case: Result) -> Result:
    head, base = (
        ProfilingProcess(functools.partial(pair.child, side), case) for side in (HEAD, BASE)
    )
    subjects = {variant: (head, variant) for variant in variants_of(case)}
    if _has_base(case):
        subjects[BASE] = (base, CANDIDATE)
    return replace(case, profiles=profile(subjects))


class _MetricSamples:
    """The values that pairs of processes have given so far, by case and side."""

    def __init__(self, metric: Metric, cases: Sequence[Result]) -> None:
        self._metric, self._cases = metric, cases
        self._values: dict[tuple[str, str], list[dict[str, float]]] = defaultdict(list)
        self._errors: dict[tuple[str, str], CaseError] = {}

    def add(self, pair: ProcessPair, poll: Callable[[], None]) -> None:
        for case in self._cases:
            poll()
            self._attempt(pair, case, HEAD, variants_of(case))
            if _has_base(case):
                self._attempt(pair, case, BASE, [CANDIDATE])

    def _attempt(self, pair: ProcessPair, case: Result, side: str, variants: Sequence[str]) -> None:
        if (case.key, side) not in self._errors:
            try:
                values = metrics.sample(self._metric, pair.child(side), case, variants)
                self._values[case.key, side].append(values)
            except CaseError as error:
                self._errors[case.key, side] = error

    def result(self, case: Result) -> Result:
        base = Base(status=Status.OK) if _has_base(case) else case.base
        if error := self._errors.get((case.key, BASE)):
            base = Base(status=Status.SKIPPED, message=str(error))
        if error := self._errors.get((case.key, HEAD)):
            return replace(metrics.skipped(self._metric, case, error), base=base)
        result = metrics.result(self._metric, case, self._values[case.key, HEAD])
        if base is None or base.status is not Status.OK:
            return replace(result, base=base)
        heads = result.samples[CANDIDATE]
        bases = tuple((each[CANDIDATE],) for each in self._values[case.key, BASE])
        logs = tuple(math.log(a / b) for (a,), (b,) in zip(heads, bases, strict=True))
        samples = result.samples | {HEAD: heads, BASE: bases}
        return replace(result, base=replace(base, log_ratios=logs), samples=samples)
