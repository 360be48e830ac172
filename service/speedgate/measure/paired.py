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
from speedgate.measure.kinds.spec import Kind, SuiteSpec
from speedgate.measure.processes.pair import PairedSetup
from speedgate.measure.revisions import ci, git, provenance
from speedgate.model import BASE, HEAD, Policy, Request, Result, Run, RunStatus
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
        measure(job, setup, checkout.suites, checkout.policy, lambda work: work(), checkout.budget)
    return read_run(database, job.run_id, samples=True)


def compare_fetched(job: Job, run: Run, fetched: Fetched, step: "Step") -> None:
    """Compare the run's two commits, as head's own configuration says."""
    assert run.base_ref is not None
    mirror, head, suites = fetched.mirror, fetched.head, fetched.suites
    base = run.base or git.merge_base(mirror.path, mirror.commit_of(run.base_ref), head)
    job.tell("preparing both revisions")
    setup = PairedSetup(
        head=fetched.trees.side(head),
        base=fetched.trees.side(base),
        checkouts=fetched.checkouts,
        request=run,
        timeout=job.settings.timeout,
        poll=job.poll,
    )
    service.begin(job, suites, provenance.between(mirror.path, base, head, fetched.branch))
    policy = fetched.config.policy()
    if run.threshold is not None:
        policy = replace(policy, threshold=run.threshold)
    job.update(threshold=policy.threshold, suites=[suite.name for suite in suites])
    measure(job, setup, suites, policy, step)
    job.tell("judging")
    finished = replace(job.read(), status=RunStatus.FINISHED)
    report = job.patiently(lambda: gate.judge(job.database, finished, policy))
    job.end(RunStatus.FINISHED, report=report)


def measurement_of(setup: PairedSetup, suite: SuiteSpec, budget: float | None = None) -> Paired:
    kind = PairedHarnessMeasurement if suite.kind is Kind.HARNESS else PairedMeasurement
    return kind(setup, suite, budget)


def stopping_rule(request: Request, policy: Policy, cases: int) -> Callable[[Result], StoppingRule]:
    first = PAIRED_BUDGETS[request.preset].first_look
    rows = cases * (1 + len(request.metrics))
    return lambda case: StoppingRule(
        first, math.inf if policy.ignores(case) else policy.threshold_for(case), rows
    )


def measure(
    job: Job,
    setup: PairedSetup,
    suites: Sequence[SuiteSpec],
    policy: Policy,
    step: "Step",
    budget: float | None = None,
) -> None:
    """Measure the cases that the run lacks. A round covers a suite, so each suite is one step."""
    measurements = [measurement_of(setup, suite, budget) for suite in suites]
    with service.planned(job, suites, measurements) as (todo, total):
        rule = stopping_rule(setup.request, policy, total)
        while todo:
            step(functools.partial(_measure_suite, job, todo, rule))


def _measure_suite(
    job: Job, todo: deque[tuple[Paired, Result]], rule: Callable[[Result], StoppingRule]
) -> bool:
    measurement, cases = todo[0][0], []
    while todo and todo[0][0] is measurement:
        cases.append(todo.popleft()[1])
    for results in measurement.inspect(measurement.measure(cases, rule, job.tell), job.tell):
        job.record(results, measurement.versions[HEAD], measurement.versions[BASE])
    measurement.close()
    return True
