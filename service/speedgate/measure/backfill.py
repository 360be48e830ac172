"""Measure today's suites at past commits, so that a project has a history from the start."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from speedgate.db import Database
from speedgate.measure import service
from speedgate.measure.checkout import Checkout
from speedgate.measure.job import ProgressListener, local_job
from speedgate.measure.revisions import ancestry, git
from speedgate.model import Refused, Request, Revision, Run, RunStatus
from speedgate.runs.schemas import CommitRange
from speedgate.runs.service import read_run
from speedgate.settings import Settings

SAME_WORK = (
    "suites",
    "preset",
    "filter",
    "cases",
    "overrides",
    "profile",
    "metrics",
    "options",
    "threads",
    "python",
)


def commits_in(repository: Path, span: CommitRange) -> list[str]:
    """The range's commits from coarse to fine. The newest comes first."""
    ends = f"{git.resolve(repository, span.first)}..{git.resolve(repository, span.last)}"
    commits = git.run(repository, "rev-list", "--first-parent", ends, "--").split()
    if not commits:
        raise Refused(f"{span.first}..{span.last} holds no commit: give the older one first")
    steps = span.steps
    if steps is not None and steps < len(commits):
        spacing = (len(commits) - 1) / max(steps - 1, 1)
        commits = [commits[round(step * spacing)] for step in range(steps)]
    return [commits[index] for index in _coarse_to_fine(len(commits))]


def _coarse_to_fine(count: int) -> Iterator[int]:
    """Both ends, then the middle, then the middles of both halves, and so on."""
    yield from dict.fromkeys((0, count - 1))
    gaps = deque([(0, count - 1)])
    while gaps:
        low, high = gaps.popleft()
        if high - low > 1:
            yield (middle := (low + high) // 2)
            gaps += [(low, middle), (middle, high)]


def revision_at(repository: Path, commit: str, branch: str) -> Revision:
    date, known = ancestry.date_of(repository, commit), ancestry.of_commit(repository, commit)
    return Revision(branch=branch, commit=commit, date=date, ancestry=known)


def branch_of(repository: Path, base_branch: str, commit: str, otherwise: str) -> str:
    """The base branch, if that contains the commit."""
    for ref in (f"refs/heads/{base_branch}", f"refs/remotes/origin/{base_branch}"):
        if git.ask(repository, "merge-base", "--is-ancestor", commit, ref) is not None:
            return base_branch
    return otherwise


def same_work(run: Run, request: Request) -> bool:
    alike = all(getattr(run, name) == getattr(request, name) for name in SAME_WORK)
    return alike and not (run.dirty or run.paired)


def stored_among(
    runs: Iterable[Run], request: Request, settings: Settings, load: Callable[[int], Run]
) -> Run | None:
    """The run of a commit that has already measured this request on this testbed, if any.

    A run without any value does not count: its build or its environment may have been repaired.
    """
    testbed = service.testbed_for(settings, request)
    finished = (run for run in runs if run.status is RunStatus.FINISHED and run.testbed == testbed)
    loaded = (load(run.id) for run in finished if same_work(run, request))
    return next(
        (run for run in loaded if any(each.value is not None for each in run.results)), None
    )


def measure_here(
    database: Database, checkout: Checkout, revision: Revision, listener: ProgressListener
) -> Run:
    with local_job(database, checkout.settings, checkout.request, listener) as job:
        job.tell("preparing the revision")
        location = checkout.location(revision.commit, job.poll)
        service.measure(job, checkout.suites, revision, lambda work: work(), location)
    return read_run(database, job.run_id, samples=True)
