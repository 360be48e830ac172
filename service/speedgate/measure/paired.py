"""Measure two revisions against each other as one run."""

import functools
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from speedgate.analysis.verdicts.stopping import StoppingRule
from speedgate.db import Database
from speedgate.gate import service as gate
from speedgate.measure import service
from speedgate.measure.checkout import Checkout
from speedgate.measure.fetched import Fetched
from speedgate.measure.job import Job, ProgressListener, local_job
from speedgate.measure.kinds.harness import PairedHarnessMeasurement
from speedgate.measure.kinds.paired import PairedMeasurement
from speedgate.measure.kinds.paired_case import PAIRED_BUDGETS
from speedgate.measure.kinds.spec import Kind, SuiteSpec, variations
from speedgate.measure.processes.pair import PairedSetup
from speedgate.measure.processes.pool import Location
from speedgate.measure.revisions import ci, git, provenance
from speedgate.model import BASE, HEAD, Policy, Report, Request, Result, Run, RunStatus
from speedgate.model.metrics import INSTRUCTIONS
from speedgate.runs.service import read_run

if TYPE_CHECKING:  # DBOS is slow to import.
    from speedgate.jobs import Step


Paired = PairedMeasurement | PairedHarnessMeasurement


def compare_here(
    database: Database,
    checkout: Checkout,
    base: str | None,
    head: str | None,
    listener: ProgressListener,
) -> Run:
    """Compare `head` with its merge base with `base`. None stands for the working tree."""
    revision = checkout.revision(base, head)
    if not checkout.base_python:
        ci.detect().check_measured(revision.commit, revision.base)
    request = replace(checkout.request, head_ref=head, base_ref=base)
    with local_job(database, checkout.settings, request, listener) as job:
        job.tell("preparing both revisions")
        setup = checkout.setup(revision.base, revision.commit if head else None, job.poll)
        service.begin(job, checkout.suites, revision)
        measure(job, setup, checkout.suites, checkout.policy, lambda work: work())
    return read_run(database, job.run_id, samples=True)


def compare_fetched(job: Job, fetched: Fetched, pythons: tuple[str, str], step: "Step") -> None:
    """Compare the run's two commits, as head's configuration says. `pythons` has head's first."""
    policy = measure_fetched(job, fetched, pythons, fetched.config.policy(), step)
    job.end(RunStatus.FINISHED, report=judged(job, policy))


def measure_fetched(
    job: Job, fetched: Fetched, pythons: tuple[str, str], policy: Policy, step: "Step"
) -> Policy:
    """Measure the run's two commits, and return the policy with the run's own threshold."""
    run, mirror = job.read(), fetched.mirror
    assert run.base_ref is not None
    head = mirror.commit_of(run.commit) if run.commit else fetched.head
    base = mirror.commit_of(run.base or run.base_ref)
    base = base if run.base else git.merge_base(mirror.path, base, head)
    job.tell("preparing both revisions")
    sides = fetched.location(head, pythons[0]), fetched.location(base, pythons[1])
    branch = run.branch if run.commit else fetched.branch
    service.begin(job, fetched.suites, provenance.between(mirror.path, base, head, branch))
    return _measure_sides(job, fetched.suites, sides, policy, step)


def compare_interpreters(
    job: Job, suites: Sequence[SuiteSpec], pythons: tuple[str, str], step: "Step"
) -> None:
    """Compare two interpreters on a worker's own suites. `pythons` has head's first."""
    service.begin(job, suites, replace(provenance.revision(suites), base=None, base_date=None))
    sides = Location(python=pythons[0]), Location(python=pythons[1])
    policy = _measure_sides(job, suites, sides, Policy(), step)
    job.end(RunStatus.FINISHED, report=judged(job, policy))


def _measure_sides(
    job: Job,
    suites: Sequence[SuiteSpec],
    sides: tuple[Location, Location],
    policy: Policy,
    step: "Step",
) -> Policy:
    if (threshold := job.read().threshold) is not None:
        policy = replace(policy, threshold=threshold)
    run = job.update(threshold=policy.threshold, suites=[suite.name for suite in suites])
    setup = PairedSetup(
        head=sides[0], base=sides[1], request=run, timeout=job.settings.timeout, poll=job.poll
    )
    measure(job, setup, suites, policy, step)
    return policy


def judged(job: Job, policy: Policy) -> Report:
    """The report on a run whose cases are all measured."""
    job.tell("judging")
    finished = replace(job.read(), status=RunStatus.FINISHED)
    return job.patiently(lambda: gate.judge(job.database, finished, policy))


def measurement_of(setup: PairedSetup, suite: SuiteSpec) -> Paired:
    kind = PairedHarnessMeasurement if suite.kind is Kind.HARNESS else PairedMeasurement
    return kind(setup, suite)


def stopping_rule(request: Request, policy: Policy, cases: int) -> Callable[[Result], StoppingRule]:
    limits = PAIRED_BUDGETS[request.preset]
    rows = cases * (1 + len(request.extra_metrics))
    return lambda case: StoppingRule(
        limits.first_look_for(case.metric),
        math.inf if policy.ignores(case) else policy.threshold_for(case),
        rows,
        repeatable=case.metric == INSTRUCTIONS,
    )


def measure(
    job: Job, setup: PairedSetup, suites: Sequence[SuiteSpec], policy: Policy, step: "Step"
) -> None:
    """Measure the cases that the run lacks. A round covers a suite, so each suite is one step."""
    varied = variations(suites, setup.request)
    measurements = [measurement_of(setup, suite) for suite in varied]
    with service.planned(job, varied, measurements) as (todo, total):
        rule = stopping_rule(setup.request, policy, total)
        while todo:
            step(functools.partial(_measure_suite, job, todo, total, rule))


def _measure_suite(
    job: Job,
    todo: deque[tuple[Paired, Result]],
    total: int,
    rule: Callable[[Result], StoppingRule],
) -> bool:
    measurement, before, cases = todo[0][0], total - len(todo), []
    while todo and todo[0][0] is measurement:
        cases.append(todo.popleft()[1])

    def tell(activity: str, share: float) -> None:
        job.tell(activity, (before + share * len(cases)) / total)

    for results in measurement.inspect(measurement.measure(cases, rule, tell), job.tell):
        job.record(results, measurement.versions[HEAD], measurement.versions[BASE])
    measurement.close()
    return True
