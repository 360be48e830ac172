"""Measure a run and store its results one by one, for a worker or for the command line."""

import contextlib
import functools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol, TypeVar

from speedgate.formats.requests import Labels
from speedgate.measure import ci, git, provenance
from speedgate.measure.bench import WHOLE_SUITE, Bench
from speedgate.measure.suites import SuiteFile, unknown
from speedgate.model import Refused, Request, Result, Revision, Run, RunStatus, Status, now
from speedgate.settings import Settings
from speedgate.store import Database
from speedgate.usecases.job import Job, Watcher, local_job
from speedgate.usecases.runs import read_run

if TYPE_CHECKING:  # A light install lacks DBOS.
    from speedgate.jobs import Step

KEPT_SUITES = 4
"""How many suites keep the processes that listed their cases, to save importing them again."""


class Rig(Protocol):
    """The processes that measure one suite."""

    def cases(self) -> list[Result]: ...
    def close(self) -> None: ...


R = TypeVar("R", bound=Rig)


def run_here(
    database: Database,
    settings: Settings,
    request: Request,
    suites: Sequence[SuiteFile],
    watcher: Watcher,
    labels: Labels,
) -> Run:
    told = ci.detect()
    told = replace(told, branch=labels.branch or told.branch)
    with local_job(database, settings, request, watcher) as job:
        revision = provenance.revision(
            suites, replace(told, bases=(labels.base,)) if labels.base else told
        )
        measure(job, suites, revision, lambda work: work())
    return read_run(database, job.run_id, samples=True)


def measure(job: Job, suites: Sequence[SuiteFile], revision: Revision, step: "Step") -> None:
    """Measure the cases that the run lacks, each in one `step`."""
    run = begin(job, suites, revision)
    benches = [Bench(suite, run, job.settings.timeout, job.poll) for suite in suites]
    with contextlib.ExitStack() as stack:
        for bench in benches[:KEPT_SUITES]:
            stack.callback(bench.close)
            bench.spawn(1)
        todo, _ = stack.enter_context(planned(job, suites, benches))
        # A step takes whichever case is next, so replaying recorded steps skips nothing.
        while todo:
            step(functools.partial(_measure_next, job, run, todo))
    # If the checkout moved meanwhile, later processes may have imported other code.
    after = provenance.revision(suites)
    job.update(dirty=run.dirty or after.dirty or after.commit not in (None, run.commit))


def _measure_next(job: Job, request: Request, todo: deque[tuple[Bench, Result]]) -> bool:
    bench, case = todo.popleft()
    job.tell(f"measuring {case.case_id}")
    timing = bench.measure(case) if case.status is Status.OK else case
    right = timing.status is Status.OK
    if right and request.profile:
        job.tell(f"profiling {case.case_id}")
        timing = bench.profile(timing)
    results = [timing]
    if right and request.memory:
        job.tell(f"weighing the memory of {case.case_id}")
        results.append(bench.weigh(timing))
    job.record(results, bench.versions)
    if not todo or todo[0][0] is not bench:
        bench.close()
    return True


def begin(job: Job, suites: Sequence[SuiteFile], revision: Revision) -> Run:
    """Label the run with what is about to be measured; or check that a resumed one still is."""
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
    job: Job, suites: Sequence[SuiteFile], rigs: Sequence[R]
) -> Iterator[tuple[deque[tuple[R, Result]], int]]:
    """The cases that the run has yet to measure, and how many it has in all."""
    run = job.read()
    with chosen_cases(run, suites, rigs, job.tell) as chosen:
        job.update(total=len(chosen))
        done = {result.key for result in run.results}
        yield deque((rig, case) for rig, case in chosen if case.key not in done), len(chosen)


@contextlib.contextmanager
def chosen_cases(
    request: Request, suites: Sequence[SuiteFile], rigs: Sequence[R], tell: Callable[[str], None]
) -> Iterator[list[tuple[R, Result]]]:
    """The request's cases, each with its rig. The rigs are closed at the end."""
    with contextlib.ExitStack() as stack:
        listed = []
        for index, (suite, rig) in enumerate(zip(suites, rigs, strict=True)):
            stack.callback(rig.close)
            tell(f"importing {suite.name}")
            listed += [(rig, case) for case in rig.cases()]
            if index >= KEPT_SUITES:
                rig.close()
        keys = {case.key for case in select([case for _, case in listed], request)}
        yield [(rig, case) for rig, case in listed if case.key in keys]


def select(cases: Sequence[Result], request: Request) -> list[Result]:
    """The cases that the request's filter picks. An option that picks nothing is a mistake."""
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
