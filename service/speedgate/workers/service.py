"""Queue runs of the suites that workers can measure."""

import hashlib
from dataclasses import replace
from typing import Any

from speedgate.db import Connection, Database, take_turns
from speedgate.gate.service import preview, stored_policy, to_confirm
from speedgate.jobs import Queue
from speedgate.model import (
    BUILTIN_NAMES,
    DEFAULT_POOL,
    Conflict,
    Overloaded,
    Refused,
    Request,
    Run,
    RunStatus,
    threshold_text,
    unknown,
)
from speedgate.model.runs import NO_BUILTIN_SUITES
from speedgate.runs.queries import runs, workers
from speedgate.runs.schemas import Submission
from speedgate.runs.service import load, read_summary
from speedgate.workers.suites import suites_of


def submit(
    database: Database, queue: Queue, request: Request, key: str | None = None, **place: Any
) -> Run:
    """Queue a run. The same request with the same `key` returns the run queued before.

    `place` gives the commit and the branch, if they are already known.
    """
    check_offered(database, request)
    pool = request.pool or DEFAULT_POOL
    request = replace(request, suites=tuple(dict.fromkeys(request.suites)), pool=pool)
    key = key and hashlib.sha256(repr((key, request)).encode()).hexdigest()
    with database.write() as connection:
        take_turns(connection, "submit")
        run = Run(**vars(request), **place, status=RunStatus.QUEUED)
        run_id, new = runs.insert(connection, run, key=key)
        if new:
            _check_room(connection, queue.limit)
            queue.enqueue(connection, run_id, pool)
        return load(connection, run_id)


def check_offered(database: Database, request: Request) -> None:
    pool = request.pool or DEFAULT_POOL
    if request.repository is None:  # A repository's suites are unknown until it has been fetched.
        _check_suites(database, pool, request.suites)
    with database.read() as connection:
        known = [each for each in workers.every(connection) if each.pool == pool]
    repositories = {name for each in known for name in each.repositories}
    pythons = {name for each in known for name in each.pythons}
    _check_registered("repository", request.repository, repositories, pool, "repository", "URL")
    _check_registered("python", request.python, pythons, pool, "python", "PATH")
    _check_registered("base_python", request.base_python, pythons, pool, "python", "PATH")


def _check_room(connection: Connection, limit: int | None) -> None:
    queued = sum(status is RunStatus.QUEUED for _, _, status in runs.backlog(connection))
    if limit is not None and queued > limit:
        raise Overloaded(
            f"the queue is full, with {limit} waiting: try again later, cancel a run, "
            "or raise SPEEDGATE_MAX_QUEUE"
        )


def _check_suites(database: Database, pool: str, wanted: tuple[str, ...]) -> None:
    names = [suite.name for suite in suites_of(database, pool)]
    for name in wanted:
        if name in BUILTIN_NAMES and name not in names:
            raise Refused(f"no worker of the pool {pool} has {name}: {NO_BUILTIN_SUITES}", "suites")
        if name not in names:
            raise Refused(
                f"in the pool {pool}, {unknown('suite', name, names)} A request names suites, "
                "never files: register yours with `speedgate worker --suite FILE.py`.",
                "suites",
            )


def _check_registered(
    field: str, name: str | None, names: set[str], pool: str, kind: str, place: str
) -> None:
    """A worker registers such a name with the option `--kind NAME=place`."""
    if name is not None and name not in names:
        raise Refused(
            f"in the pool {pool}, {unknown(kind, name, names)} A request names one, "
            f"and never a {place}: register it with `speedgate worker --{kind} NAME={place}`.",
            field,
        )


def rerun(database: Database, queue: Queue, run_id: int, key: str | None = None) -> Run:
    """Queue a run's request again. It measures today's code, since a branch may have moved."""
    return submit(database, queue, repeated(database, read_summary(database, run_id)), key)


def confirm(database: Database, queue: Queue, run_id: int, key: str | None = None) -> Run:
    """Queue a run of the suspects that the run has under the policy that last judged it."""
    run = read_summary(database, run_id)
    report = preview(database, run_id, stored_policy(database, run_id))
    if not report.suspects:
        raise Conflict(f"run {run_id} has no suspect, so there is nothing to confirm")
    request = run.request if run.repository and run.pool else repeated(database, run)
    request = replace(request, cases=to_confirm(report, run), rerun_of=run.rerun_of or run.created)
    place = {"commit": run.commit, "branch": run.branch} if run.repository else {}
    return submit(database, queue, request, key, **place)


def repeated(database: Database, run: Run) -> Request:
    """The request that repeats a run. Raise Conflict if it cannot be repeated here."""
    try:
        request = _submission(run).request()
        check_offered(database, request)
    except Refused as error:
        raise Conflict(f"run {run.id} cannot be run again here: {error}") from None
    return request


def _submission(run: Run) -> Submission:
    """Rebuild a run's submission, and validate it: an uploaded run may hold anything."""
    if run.tool:
        raise Refused(f"it was imported from {run.tool}. Run that tool again, and import its file.")
    if run.paired and not (run.repository or run.base_python):
        raise Refused("it compared two revisions of a checkout. Repeat `speedgate compare` there.")
    if run.watched or (run.repository and run.cases and run.paired):
        raise Refused("it belongs to a watched repository or to an alert's investigation.")
    if run.repository and not run.paired:
        raise Refused("it measured one commit of a range. Submit the range again.")
    names = (
        "suites",
        "preset",
        "filter",
        "profile",
        "metrics",
        "threads",
        "budget",
        "python",
        "base_python",
    )
    asked = {name: getattr(run, name) for name in names} | {"pool": run.pool or DEFAULT_POOL}
    if run.repository:
        asked |= {"repository": run.repository, "head": run.head_ref, "base": run.base_ref}
    if run.paired:
        asked |= {"threshold": None if run.threshold is None else threshold_text(run.threshold)}
    return Submission.read(asked | {"set": run.overrides})
