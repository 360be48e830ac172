"""Measure a range of a repository's commits: one run for each commit.

Only a worker can list the commits. So the submitted run, whose `base_ref` and `head_ref` are the
range's ends, queues a run for each of the others, and then measures the first one itself.
"""

import functools
from dataclasses import replace
from typing import Any

from speedgate import jobs
from speedgate.db import Connection
from speedgate.measure import backfill, service
from speedgate.measure.fetched import Fetched
from speedgate.measure.job import Job
from speedgate.model import DEFAULT_POOL, Refused, Run, RunStatus
from speedgate.runs.queries import runs
from speedgate.runs.schemas import CommitRange
from speedgate.runs.service import load

MOST_COMMITS = 1_000


def measure_commit(
    job: Job, fetched: Fetched, python: str, queue: jobs.Queue, step: jobs.Step
) -> None:
    run = job.read()
    if span := CommitRange.held_by(run):
        run = _split(job, run, span, fetched, queue)
    assert run.commit is not None
    job.update(suites=[suite.name for suite in fetched.suites])
    job.tell("preparing the revision")
    location = fetched.location(run.commit, python)
    revision = backfill.revision_at(fetched.mirror.path, run.commit, run.branch)
    service.measure(job, fetched.suites, revision, step, location)


def _split(job: Job, whole: Run, span: CommitRange, fetched: Fetched, queue: jobs.Queue) -> Run:
    """Turn `whole` into the run of the first commit that is missing, and queue the others.

    This is one transaction, so a worker that restarts queues nothing twice.
    """
    path = fetched.mirror.path
    first = fetched.mirror.commit_of(span.first)
    commits = backfill.commits_in(path, replace(span, first=first, last=fetched.head))
    if len(commits) > MOST_COMMITS:
        raise Refused(f"the range has over {MOST_COMMITS:,} commits: choose some with `steps`")
    shared: dict[str, Any] = {
        "suites": tuple(suite.name for suite in fetched.suites),
        "head_ref": fetched.head,  # Every commit is measured with this one's suites.
        "base_ref": None,
        "options": (),
        "branch": backfill.branch_of(
            path, fetched.config.base_branch, fetched.head, fetched.branch
        ),
    }
    template = Run(**vars(whole.request) | shared, status=RunStatus.QUEUED)

    def queue_all(connection: Connection) -> None:
        missing = [each for each in commits if not _covered(job, connection, template, each)]
        # The submitted run must measure something, so it repeats the newest if none is missing.
        own, *others = missing or commits[:1]
        for commit in others:
            run_id, _ = runs.insert(connection, replace(template, commit=commit))
            queue.enqueue(connection, run_id, whole.pool or DEFAULT_POOL)
        runs.update(connection, whole.id, commit=own, **shared)

    job.write(queue_all)
    return job.read()


def _covered(job: Job, connection: Connection, wanted: Run, commit: str) -> bool:
    """Whether the commit is stored, or another range has queued it."""
    known = [run for run in runs.at_commits(connection, [commit]) if run.branch == wanted.branch]
    waiting = (run for run in known if not run.status.over and run.pool == wanted.pool)
    if any(backfill.same_work(run, wanted) for run in waiting):
        return True
    read = functools.partial(load, connection)
    return backfill.stored_among(known, wanted, job.settings, read) is not None
