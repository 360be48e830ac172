"""Measure a case's extra metrics, such as peak memory, once it has been checked and timed.

Each metric gets processes of its own, because its instruments would distort a timing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from speedgate.analysis.timing.summary import summarise
from speedgate.measure.processes.process import CaseError, ChildProcess
from speedgate.measure.processes.turns import describe
from speedgate.model import Result, Status
from speedgate.model.metrics import Metric


def sample(
    metric: Metric, child: ChildProcess, case: Result, variants: Sequence[str]
) -> dict[str, float]:
    """Each variant's value in one process."""
    values = {}
    with child.releasing():
        child.set_up(case)
        for variant in variants:
            doing = f"measuring the {metric.description} of {describe(variant)}"
            value = child.call(doing, metric.name, variant=variant)
            values[variant] = float(max(value, metric.floor))
    return values


def result(metric: Metric, case: Result, processes: Sequence[Mapping[str, float]]) -> Result:
    """Combine the values that `sample` gave in each process."""
    samples = {variant: tuple((each[variant],) for each in processes) for variant in processes[0]}
    return summarise(_blank(metric, case), samples, {variant: {} for variant in samples})


def skipped(metric: Metric, case: Result, error: CaseError) -> Result:
    """The metric is skipped, not failed: the case itself has run and is right."""
    return replace(_blank(metric, case), status=Status.SKIPPED, message=str(error))


def _blank(metric: Metric, case: Result) -> Result:
    return Result(
        **case.case_fields,
        source=case.source,
        checked=case.checked,
        metric=metric.name,
        unit=metric.unit,
        status=Status.OK,
    )
