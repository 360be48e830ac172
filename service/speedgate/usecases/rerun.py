"""Queue what an earlier run asked for."""

from speedgate.formats.requests import Submission
from speedgate.jobs import Queue
from speedgate.model import DEFAULT_POOL, Conflict, Refused, Request, Run
from speedgate.store import Database
from speedgate.usecases.runs import read_summary
from speedgate.usecases.submit import check_offered, submit


def rerun(database: Database, queue: Queue, run_id: int, key: str | None = None) -> Run:
    """Measures the code as the worker has it now: a branch may have moved."""
    return submit(database, queue, repeated(database, read_summary(database, run_id)), key)


def repeated(database: Database, run: Run) -> Request:
    """The request that repeats a run. The refusal says why there is none."""
    try:
        request = _submission(run).request()
        check_offered(database, request)
    except Refused as error:
        raise Conflict(f"run {run.id} cannot be run again here: {error}") from None
    return request


def _submission(run: Run) -> Submission:
    """An uploaded run may hold anything, so it gets the checks that a caller's request gets."""
    if run.tool:
        raise Refused(f"it was imported from {run.tool}. Run that tool again, and import its file.")
    if run.paired and not run.repository:
        raise Refused("it compared two revisions of a checkout. Repeat `speedgate compare` there.")
    if run.overrides:
        raise Refused("a queued run cannot --set parameters. Repeat `speedgate run`.")
    names = ("suites", "preset", "filter", "profile", "memory")
    asked = {name: getattr(run, name) for name in names} | {"pool": run.pool or DEFAULT_POOL}
    if run.repository:
        asked |= {"repository": run.repository, "head": run.head_ref, "base": run.base_ref}
        asked |= {"threshold": None if run.threshold is None else f"{run.threshold * 100:.12g}%"}
    return Submission.read(asked)
