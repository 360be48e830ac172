"""Measure a range of a repository's commits: one run for each commit.

Only a worker can list the commits. So the submitted run, whose `base_ref` and `head_ref` are the
range's ends, queues a run for each of the others, and then measures the newest one itself.
"""

from dataclasses import fields, replace
from typing import Any

from speedgate import jobs
from speedgate.db import Connection
from speedgate.measure import backfill, service
from speedgate.measure.fetched import Fetched
from speedgate.measure.job import Job
from speedgate.measure.processes.pool import Location
from speedgate.model import DEFAULT_POOL, Refused, Request, Run, RunStatus
from speedgate.runs.queries import runs

MOST_COMMITS = 1_000


def measure_commit(
    job: Job, run: Run, fetched: Fetched, queue: jobs.Queue, step: jobs.Step
) -> None:
    if run.base_ref is not None:
        run = _split(job, run, fetched, queue)
    assert run.commit is not None
    job.tell("preparing the revision")
    location = Location.of(fetched.trees.side(run.commit), fetched.checkouts)
    revision = backfill.revision_at(fetched.mirror.path, run.commit, run.branch)
    service.measure(job, fetched.suites, revision, step, location)


def _split(job: Job, whole: Run, fetched: Fetched, queue: jobs.Queue) -> Run:
    """Queue the older commits that are not stored yet, and turn `whole` into the newest one."""
    assert whole.base_ref is not None
    path, steps = fetched.mirror.path, int(whole.options[1]) if whole.options else None
    first = fetched.mirror.commit_of(whole.base_ref)
    newest, *older = backfill.commits_between(path, first, fetched.head, steps)
    if len(older) >= MOST_COMMITS:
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
    asked = {each.name: getattr(whole, each.name) for each in fields(Request)}
    template = Run(**asked | shared, status=RunStatus.QUEUED)

    def queue_all(connection: Connection) -> None:
        for commit in older:
            if not backfill.stored_among(
                runs.at_commits(connection, [commit]), template, job.settings
            ):
                run_id, _ = runs.insert(connection, replace(template, commit=commit))
                queue.enqueue(connection, run_id, whole.pool or DEFAULT_POOL)
        runs.update(connection, whole.id, commit=newest, **shared)

    job.write(queue_all)
    return job.read()
