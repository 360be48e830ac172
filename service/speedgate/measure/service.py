"""Measure a run and store its results one by one, for a worker or for the command line."""

import contextlib
import functools
import os
import sys
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol, TypeVar

from speedgate.db import Database
from speedgate.measure.checkout import Checkout
from speedgate.measure.job import Job, ProgressListener, local_job
from speedgate.measure.kinds.harness import HarnessMeasurement
from speedgate.measure.kinds.single import SuiteMeasurement
from speedgate.measure.kinds.spec import Kind, SuiteSpec, variations
from speedgate.measure.processes.pool import Location
from speedgate.measure.revisions import ci, provenance
from speedgate.measure.revisions.trees import BuildRecipe
from speedgate.model import (
    WHOLE_SUITE,
    Refused,
    Request,
    Result,
    Revision,
    Run,
    RunStatus,
    now,
    unknown,
)
from speedgate.render import figures
from speedgate.runs.schemas import Labels
from speedgate.runs.service import read_run
from speedgate.settings import Settings

if TYPE_CHECKING:  # DBOS is slow to import.
    from speedgate.jobs import Step

KEPT_SUITES = 4
"""How many suites keep the processes that listed their cases, to save importing them again."""


class Measurement(Protocol):
    """What the measurements of every kind of suite, paired or not, have in common."""

    def cases(self) -> list[Result]: ...
    def close(self) -> None: ...


Single = SuiteMeasurement | HarnessMeasurement
R = TypeVar("R", bound=Measurement)


def run_here(
    database: Database,
    checkout: Checkout,
    listener: ProgressListener,
    labels: Labels,
    *,
    in_ci: bool = True,
) -> Run:
    """Measure the working tree: in place, or in a built copy if it has a build or `paths`.

    Without `in_ci`, what CI says is about another repository.
    """
    told = ci.detect() if in_ci else ci.CiContext()
    told = replace(told, branch=labels.branch or told.branch)
    told = replace(told, bases=(labels.base,)) if labels.base else told
    with local_job(database, checkout.settings, checkout.request, listener) as job:
        revision = provenance.revision(checkout.suites, told)
        location = Location(python=checkout.python or sys.executable)
        if checkout.recipe != BuildRecipe():
            location = checkout.location(None, job.poll)
        measure(job, checkout.suites, revision, lambda work: work(), location)
    return read_run(database, job.run_id, samples=True)


def measure(
    job: Job, suites: Sequence[SuiteSpec], revision: Revision, step: "Step", location: Location
) -> None:
    """Measure the cases that the run lacks, each in one `step`."""
    run, timeout = begin(job, suites, revision), job.settings.timeout
    varied = variations(suites, run)
    measurements: list[Single] = [
        HarnessMeasurement(suite, run, timeout, job.poll, location)
        if suite.kind is Kind.HARNESS
        else SuiteMeasurement(suite, run, timeout, job.poll, location=location)
        for suite in varied
    ]
    with contextlib.ExitStack() as stack:
        for measurement in measurements[:KEPT_SUITES]:
            stack.callback(measurement.close)
            measurement.start()
        todo, _ = stack.enter_context(planned(job, varied, measurements))
        for measurement in measurements:
            measurement.narrow([case for owner, case in todo if owner is measurement])
        # A step takes whichever case is next, so replaying recorded steps skips nothing.
        while todo:
            step(functools.partial(_measure_next, job, todo))
    if location.built is None:
        # If the checkout moved meanwhile, later processes may have imported other code.
        after = provenance.revision(suites)
        job.update(dirty=run.dirty or after.dirty or after.commit not in (None, run.commit))


def _measure_next(job: Job, todo: deque[tuple[Single, Result]]) -> bool:
    measurement, case = todo.popleft()
    job.tell(f"measuring {case.title}")
    job.record(measurement.results(case, job.tell), measurement.versions)
    if not todo or todo[0][0] is not measurement:
        measurement.close()
    return True


def testbed_for(settings: Settings, request: Request) -> str:
    """Each of a worker's named interpreters has a history of its own."""
    return ", ".join(filter(None, [settings.testbed or provenance.testbed(), request.python]))


def begin(job: Job, suites: Sequence[SuiteSpec], revision: Revision) -> Run:
    """Record the run's commit and machine. For a resumed run, check that they are unchanged."""
    run = job.read()
    testbed = testbed_for(job.settings, run)
    if not run.results:
        return job.update(
            **vars(revision),
            status=RunStatus.RUNNING,
            started=now(),
            testbed=testbed,
            environment=provenance.machine(),
            files={suite.name: suite.argument for suite in suites if not suite.builtin},
        )
    if (run.commit, run.dirty, run.testbed) != (revision.commit, revision.dirty, testbed):
        raise Refused("the code or the machine changed while it was interrupted: submit it again")
    return run


@contextlib.contextmanager
def planned(
    job: Job, suites: Sequence[SuiteSpec], measurements: Sequence[R]
) -> Iterator[tuple[deque[tuple[R, Result]], int]]:
    """The cases that the run has yet to measure, and how many it has in all."""
    run = job.read()
    with chosen_cases(run, suites, measurements, job.tell) as chosen:
        # Another tool's cases keep that tool's names for their suites.
        specs = dict(zip(map(id, measurements), suites, strict=True))
        arguments = defaultdict(set)
        for measurement, case in chosen:
            if not specs[id(measurement)].builtin:
                arguments[case.suite].add(specs[id(measurement)].argument)
        files = {name: _covering(each) for name, each in arguments.items()}
        job.update(total=len(chosen), files=run.files | files)
        done = {result.quantity_key for result in run.results}
        yield deque(each for each in chosen if each[1].quantity_key not in done), len(chosen)


def _covering(arguments: set[str]) -> str:
    """One path that covers these suites. If there is none, nothing: the configured suites."""
    try:
        return os.path.commonpath(list(arguments))
    except ValueError:  # Some lie inside the repository, and some do not.
        return ""


@contextlib.contextmanager
def chosen_cases(
    request: Request,
    suites: Sequence[SuiteSpec],
    measurements: Sequence[R],
    tell: Callable[[str], None],
) -> Iterator[list[tuple[R, Result]]]:
    """The request's cases, each with its measurement. The measurements are closed at the end."""
    with contextlib.ExitStack() as stack:
        listed: list[tuple[R, Result]] = []
        for index, (suite, measurement) in enumerate(zip(suites, measurements, strict=True)):
            stack.callback(measurement.close)
            tell(f"importing {suite.name}")
            # A suite that cannot be imported fails alike for each cost and thread count.
            failed = {case.key for _, case in listed if case.name == WHOLE_SUITE}
            listed += [(measurement, c) for c in measurement.cases() if c.key not in failed]
            if index >= KEPT_SUITES:
                measurement.close()
        keys = {case.key for case in select([case for _, case in listed], request)}
        chosen = [(measurement, case) for measurement, case in listed if case.key in keys]
        for title, count in Counter(case.title for _, case in chosen).items():
            if count > 1:
                raise Refused(f"{count} suites have the case {title}: measure them separately")
        yield chosen


def select(cases: Sequence[Result], request: Request) -> list[Result]:
    """The cases that match the filter. A filter or --set that matches nothing is an error."""
    matching = [case for case in cases if request.selects(case)]
    # A suite that failed to load may hold the wanted case. So may one faulty file of a folder,
    # unless the filter has matched elsewhere.
    chosen = [
        case
        for case in cases
        if request.selects(case) or (case.name == WHOLE_SUITE and not (case.params and matching))
    ]
    if all(case.name != WHOLE_SUITE for case in cases):
        known = {key for case in cases for key in case.params}
        for key in request.overrides.keys() - known:
            raise Refused(f"--set: {unknown('parameter', key, known)}")
    if not cases:
        raise Refused(f"the {request.preset} preset has no case: try --preset full")
    if not chosen and request.cases:
        raise Refused(f"the suites have no case {figures.listed(request.cases)}")
    if not chosen:
        some = ", ".join(case.case_id for case in cases[:3])
        raise Refused(f"no case's id contains {request.filter!r}. Ids look like {some}")
    return chosen
