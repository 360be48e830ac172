"""Measure two revisions against each other as one run."""

import functools
import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from speedgate.analysis.sequential import StoppingRule
from speedgate.formats.config import ConfigDocument, config_in
from speedgate.measure import git, provenance
from speedgate.measure.duel import PACES, Duel
from speedgate.measure.mirrors import Mirror
from speedgate.measure.pair import BASE, HEAD, Arena
from speedgate.measure.suites import SuiteFile, unknown
from speedgate.measure.trees import Recipe, Trees
from speedgate.model import Policy, Refused, Request, Result, Run, RunStatus
from speedgate.store import Database
from speedgate.usecases import gate, measuring
from speedgate.usecases.job import Job, Watcher, local_job
from speedgate.usecases.project import Project
from speedgate.usecases.runs import read_run

if TYPE_CHECKING:  # A light install lacks DBOS.
    from speedgate.jobs import Step


def compare_here(
    database: Database, project: Project, base: str | None, head: str | None, watcher: Watcher
) -> Run:
    """Compare `head` with its merge base with `base`. None stands for the working tree."""
    revision = project.revision(base, head)
    request = replace(project.request, head_ref=head, base_ref=base)
    with local_job(database, project.settings, request, watcher) as job:
        job.tell("preparing both revisions")
        arena = project.arena(revision.base, revision.commit if head else None, job.poll)
        measuring.begin(job, project.suites, revision)
        measure(job, arena, project.suites, project.policy, lambda work: work(), project.budget)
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
    source = Trees(mirror.path, cache, Recipe(), job.poll).side(head).tree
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
    trees = Trees(mirror.path, cache, Recipe.of(config.build, config.paths), job.poll)
    tops = {
        git.top(suite.path.parent) for suite in suites if suite in registered and not suite.builtin
    }
    arena = Arena(
        head=trees.side(head),
        base=trees.side(base),
        checkouts=[source, *filter(None, tops)],
        request=run,
        timeout=job.settings.timeout,
        poll=job.poll,
    )
    branch = run.head_ref if mirror.has_branch(run.head_ref) else provenance.DETACHED
    measuring.begin(job, suites, provenance.between(mirror.path, base, head, branch))
    policy = config.policy()
    if run.threshold is not None:
        policy = replace(policy, threshold=run.threshold)
    files = {Path(path).stem: path for path in config.suites}
    job.update(
        threshold=policy.threshold,
        suites=[suite.name for suite in suites],
        files=job.read().files | files,
    )
    measure(job, arena, suites, policy, step)
    job.tell("judging")
    finished = replace(job.read(), status=RunStatus.FINISHED)
    report = job.patiently(lambda: gate.judge(job.database, finished, policy))
    job.end(RunStatus.FINISHED, report=report)


def stopping_rule(request: Request, policy: Policy, cases: int) -> Callable[[Result], StoppingRule]:
    first = PACES[request.preset].first_look
    rows = cases * (2 if request.memory else 1)
    return lambda case: StoppingRule(
        first, math.inf if policy.ignores(case) else policy.threshold_for(case), rows
    )


def measure(
    job: Job,
    arena: Arena,
    suites: Sequence[SuiteFile],
    policy: Policy,
    step: "Step",
    budget: float | None = None,
) -> None:
    """Measure the cases that the run lacks. Rounds span a suite's cases, so a suite is one step."""
    duels = [Duel(arena, suite, budget) for suite in suites]
    with measuring.planned(job, suites, duels) as (todo, total):
        rule = stopping_rule(arena.request, policy, total)
        while todo:
            step(functools.partial(_measure_suite, job, todo, rule))


def _measure_suite(
    job: Job, todo: deque[tuple[Duel, Result]], rule: Callable[[Result], StoppingRule]
) -> bool:
    duel, cases = todo[0][0], []
    while todo and todo[0][0] is duel:
        cases.append(todo.popleft()[1])
    for results in duel.inspect(duel.measure(cases, rule, job.tell), job.tell):
        job.record(results, duel.versions[HEAD], duel.versions[BASE])
    duel.close()
    return True
