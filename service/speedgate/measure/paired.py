"""Measure two revisions against each other as one run."""

import functools
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from speedgate.analysis.verdicts.stopping import StoppingRule
from speedgate.db import Database
from speedgate.gate import service as gate
from speedgate.gate.policy import ConfigDocument, config_in
from speedgate.measure import service
from speedgate.measure.checkout import Checkout
from speedgate.measure.job import Job, ProgressListener, local_job
from speedgate.measure.kinds.files import SuiteFile
from speedgate.measure.kinds.paired import PAIRED_BUDGETS, PairedMeasurement
from speedgate.measure.processes.pair import PairedSetup
from speedgate.measure.revisions import git, provenance
from speedgate.measure.revisions.mirrors import Mirror
from speedgate.measure.revisions.trees import BuildRecipe, TreeCache
from speedgate.model import (
    BASE,
    DETACHED,
    HEAD,
    Policy,
    Refused,
    Request,
    Result,
    Run,
    RunStatus,
    unknown,
)
from speedgate.runs.service import read_run

if TYPE_CHECKING:  # A light install lacks DBOS.
    from speedgate.jobs import Step


def compare_here(
    database: Database,
    checkout: Checkout,
    base: str | None,
    head: str | None,
    listener: ProgressListener,
) -> Run:
    """Compare `head` with its merge base with `base`. None stands for the working tree."""
    revision = checkout.revision(base, head)
    request = replace(checkout.request, head_ref=head, base_ref=base)
    with local_job(database, checkout.settings, request, listener) as job:
        job.tell("preparing both revisions")
        setup = checkout.setup(revision.base, revision.commit if head else None, job.poll)
        service.begin(job, checkout.suites, revision)
        measure(job, setup, checkout.suites, checkout.policy, lambda work: work(), checkout.budget)
    return read_run(database, job.run_id, samples=True)


def compare_fetched(
    job: Job, run: Run, url: str, registered: Sequence[SuiteFile], step: "Step"
) -> None:
    """Fetch the run's two commits and compare them, as head's own configuration says."""
    assert run.head_ref is not None
    assert run.base_ref is not None
    job.tell(f"fetching {run.repository}")
    mirror = Mirror(job.settings.folder("mirrors"), url, job.poll)
    # A resumed run keeps its commits, wherever the refs have moved.
    head = run.commit or mirror.commit_of(run.head_ref)
    base = run.base or git.merge_base(mirror.path, mirror.commit_of(run.base_ref), head)
    cache = job.settings.folder("trees")
    source = TreeCache(mirror.path, cache, BuildRecipe(), job.poll).side(head).tree
    config = config_in(source) or ConfigDocument()
    declared = [SuiteFile(source / path) for path in config.suites]
    known = {suite.name: suite for suite in (*registered, *declared)}
    for name in set(run.suites) - known.keys():
        raise Refused(f"{unknown('suite', name, known)} List it under `suites` in speedgate.toml.")
    suites = [known[name] for name in run.suites] or declared
    if not suites:
        raise Refused(
            "name a suite, or list some under `suites` in the repository's speedgate.toml"
        )

    job.tell("preparing both revisions")
    trees = TreeCache(mirror.path, cache, BuildRecipe.of(config.build, config.paths), job.poll)
    tops = {
        git.top(suite.path.parent) for suite in suites if suite in registered and not suite.builtin
    }
    setup = PairedSetup(
        head=trees.side(head),
        base=trees.side(base),
        checkouts=[source, *filter(None, tops)],
        request=run,
        timeout=job.settings.timeout,
        poll=job.poll,
    )
    branch = run.head_ref if mirror.has_branch(run.head_ref) else DETACHED
    service.begin(job, suites, provenance.between(mirror.path, base, head, branch))
    policy = config.policy()
    if run.threshold is not None:
        policy = replace(policy, threshold=run.threshold)
    files = {Path(path).stem: path for path in config.suites}
    job.update(
        threshold=policy.threshold,
        suites=[suite.name for suite in suites],
        files=job.read().files | files,
    )
    measure(job, setup, suites, policy, step)
    job.tell("judging")
    finished = replace(job.read(), status=RunStatus.FINISHED)
    report = job.patiently(lambda: gate.judge(job.database, finished, policy))
    job.end(RunStatus.FINISHED, report=report)


def stopping_rule(request: Request, policy: Policy, cases: int) -> Callable[[Result], StoppingRule]:
    first = PAIRED_BUDGETS[request.preset].first_look
    rows = cases * (1 + len(request.metrics))
    return lambda case: StoppingRule(
        first, math.inf if policy.ignores(case) else policy.threshold_for(case), rows
    )


def measure(
    job: Job,
    setup: PairedSetup,
    suites: Sequence[SuiteFile],
    policy: Policy,
    step: "Step",
    budget: float | None = None,
) -> None:
    """Measure the cases that the run lacks. A round covers a suite, so each suite is one step."""
    measurements = [PairedMeasurement(setup, suite, budget) for suite in suites]
    with service.planned(job, suites, measurements) as (todo, total):
        rule = stopping_rule(setup.request, policy, total)
        while todo:
            step(functools.partial(_measure_suite, job, todo, rule))


def _measure_suite(
    job: Job, todo: deque[tuple[PairedMeasurement, Result]], rule: Callable[[Result], StoppingRule]
) -> bool:
    measurement, cases = todo[0][0], []
    while todo and todo[0][0] is measurement:
        cases.append(todo.popleft()[1])
    for results in measurement.inspect(measurement.measure(cases, rule, job.tell), job.tell):
        job.record(results, measurement.versions[HEAD], measurement.versions[BASE])
    measurement.close()
    return True
