"""Queue runs of the suites that workers can measure."""

from dataclasses import replace

from speedgate.jobs import Queue
from speedgate.measure.suites import unknown
from speedgate.model import DEFAULT_POOL, Refused, Request, Run, RunStatus
from speedgate.store import Database, runs
from speedgate.usecases.runs import load
from speedgate.usecases.suites import list_suites


def submit(database: Database, queue: Queue, request: Request) -> Run:
    pool = request.pool or DEFAULT_POOL
    names = [suite.name for suite in list_suites(database, pool)]
    for name in request.suites:
        if name not in names:
            raise Refused(
                f"in the pool {pool}, {unknown('suite', name, names)} A request names suites, "
                "never files: register yours with `speedgate worker --suite FILE.py`.",
                "suites",
            )
    request = replace(request, suites=tuple(dict.fromkeys(request.suites)), pool=pool)
    with database.write() as connection:
        run_id, _ = runs.insert(connection, Run(**vars(request), status=RunStatus.QUEUED))
        queue.enqueue(connection, run_id, pool)
        return load(connection, run_id)
