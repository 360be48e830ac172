"""Measure a run and store its results one by one, for a worker or for the command line."""

import contextlib
import functools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol, TypeVar

from speedgate.db import Database
from speedgate.measure.job import Job, ProgressListener, local_job
from speedgate.measure.kinds.files import SuiteFile
from speedgate.measure.kinds.single import SuiteMeasurement
from speedgate.measure.revisions import ci, git, provenance
from speedgate.model import (
    WHOLE_SUITE,
    Refused,
    Request,
    Result,
    Revision,
    Run,
    RunStatus,
    Status,
    now,
    unknown,
)
from speedgate.runs.schemas import Labels
from speedgate.runs.service import read_run
from speedgate.settings import Settings

if TYPE_CHECKING:  # A light install lacks DBOS.
    from speedgate.jobs import Step

KEPT_SUITES = 4
"""How many suites keep the processes that listed their cases, to save importing them again."""


class Measurement(Protocol):
    """What `SuiteMeasurement` and `PairedMeasurement` have in common."""

    def cases(self) -> list[Result]: ...
    def close(self) -> None: ...


R = TypeVar("R", bound=Measurement)


def run_here(
    database: Database,
    settings: Settings,
    request: Request,
    suites: Sequence[SuiteFile],
    listener: ProgressListener,
    labels: Labels,
) -> Run:
    told = ci.detect()
    told = replace(told, branch=labels.branch or told.branch)
    told = replace(told, bases=(labels.base,)) if labels.base else told
    with local_job(database, settings, request, listener) as job:
        measure(job, suites, provenance.revision(suites, told), lambda work: work())
    return read_run(database, job.run_id, samples=True)


def measure(job: Job, suites: Sequence[SuiteFile], revision: Revision, step: "Step") -> None:
    """Measure the cases that the run lacks, each in one `step`."""
    run = begin(job, suites, revision)
    measurements = [SuiteMeasurement(each, run, job.settings.timeout, job.poll) for each in suites]
    with contextlib.ExitStack() as stack:
        for measurement in measurements[:KEPT_SUITES]:
            stack.callback(measurement.close)
            measurement.spawn(1)
        todo, _ = stack.enter_context(planned(job, suites, measurements))
        # A step takes whichever case is next, so replaying recorded steps skips nothing.
        while todo:
            step(functools.partial(_measure_next, job, run, todo))
    # If the checkout moved meanwhile, later processes may have imported other code.
    after = provenance.revision(suites)
    job.update(dirty=run.dirty or after.dirty or after.commit not in (None, run.commit))


def _measure_next(job: Job, request: Request, todo: deque[tuple[SuiteMeasurement, Result]]) -> bool:
    measurement, case = todo.popleft()
    job.tell(f"measuring {case.case_id}")
    timing = measurement.measure(case) if case.status is Status.OK else case
    right = timing.status is Status.OK
    if right and request.profile:
        job.tell(f"profiling {case.case_id}")
        timing = measurement.profile(timing)
    results = [timing]
    for metric in request.extra_metrics if right else ():
        job.tell(f"measuring the {metric.description} of {case.case_id}")
        results.append(measurement.measure_metric(metric, timing))
    job.record(results, measurement.versions)
    if not todo or todo[0][0] is not measurement:
        measurement.close()
    return True


def begin(job: Job, suites: Sequence[SuiteFile], revision: Revision) -> Run:
    """Record the run's commit and machine. For a resumed run, check that they are unchanged."""
    run = job.read()
    testbed = job.settings.testbed or provenance.testbed()
    if not run.results:
        return job.update(
            **vars(revision),
            status=RunStatus.RUNNING,
            started=now(),
            testbed=testbed,
            environment=provenance.machine(),
            files={suite.name: _within_repository(suite) for suite in suites if not suite.builtin},
        )
    if (run.commit, run.dirty, run.testbed) != (revision.commit, revision.dirty, testbed):
        raise Refused("the code or the machine changed while it was interrupted: submit it again")
    return run


def _within_repository(suite: SuiteFile) -> str:
    top = git.top(suite.path.parent)
    return str(suite.path.relative_to(top) if top else suite.path)


@contextlib.contextmanager
def planned(
    job: Job, suites: Sequence[SuiteFile], measurements: Sequence[R]
) -> Iterator[tuple[deque[tuple[R, Result]], int]]:
    """The cases that the run has yet to measure, and how many it has in all."""
    run = job.read()
    with chosen_cases(run, suites, measurements, job.tell) as chosen:
        job.update(total=len(chosen))
        done = {result.key for result in run.results}
        yield deque((owner, case) for owner, case in chosen if case.key not in done), len(chosen)


@contextlib.contextmanager
def chosen_cases(
    request: Request,
    suites: Sequence[SuiteFile],
    measurements: Sequence[R],
    tell: Callable[[str], None],
) -> Iterator[list[tuple[R, Result]]]:
    """The request's cases, each with its measurement. The measurements are closed at the end."""
    with contextlib.ExitStack() as stack:
        listed = []
        for index, (suite, measurement) in enumerate(zip(suites, measurements, strict=True)):
            stack.callback(measurement.close)
            tell(f"importing {suite.name}")
            listed += [(measurement, case) for case in measurement.cases()]
            if index >= KEPT_SUITES:
                measurement.close()
        keys = {case.key for case in select([case for _, case in listed], request)}
        yield [(measurement, case) for measurement, case in listed if case.key in keys]


def select(cases: Sequence[Result], request: Request) -> list[Result]:
    """The cases that match the filter. A filter or --set that matches nothing is an error."""
    chosen = [case for case in cases if case.matches(request.filter) or case.name == WHOLE_SUITE]
    if all(case.name != WHOLE_SUITE for case in cases):
        known = {key for case in cases for key in case.params}
        for key in request.overrides.keys() - known:
            raise Refused(f"--set: {unknown('parameter', key, known)}")
    if not cases:
        raise Refused(f"the {request.preset} preset has no case: try --preset full")
    if not chosen:
        some = ", ".join(case.case_id for case in cases[:3])
        raise Refused(f"no case's id contains {request.filter!r}. Ids look like {some}")
    return chosen
