"""Queue runs of the suites that workers can measure."""

from dataclasses import replace

from speedgate.jobs import Queue
from speedgate.measure.suites import unknown
from speedgate.model import DEFAULT_POOL, Refused, Request, Run, RunStatus
from speedgate.store import Database, runs, workers
from speedgate.usecases.runs import load
from speedgate.usecases.suites import list_suites


def submit(database: Database, queue: Queue, request: Request) -> Run:
    pool = request.pool or DEFAULT_POOL
    if request.repository is None:
        _check_suites(database, pool, request.suites)
    else:  # Its suites are known only once it has been fetched.
        _check_repository(database, pool, request.repository)
    request = replace(request, suites=tuple(dict.fromkeys(request.suites)), pool=pool)
    with database.write() as connection:
        run_id, _ = runs.insert(connection, Run(**vars(request), status=RunStatus.QUEUED))
        queue.enqueue(connection, run_id, pool)
        return load(connection, run_id)


def _check_suites(database: Database, pool: str, wanted: tuple[str, ...]) -> None:
    names = [suite.name for suite in list_suites(database, pool)]
    for name in wanted:
        if name not in names:
            raise Refused(
                f"in the pool {pool}, {unknown('suite', name, names)} A request names suites, "
                "never files: register yours with `speedgate worker --suite FILE.py`.",
                "suites",
            )


def _check_repository(database: Database, pool: str, name: str) -> None:
    with database.read() as connection:
        names = {
            n for each in workers.every(connection) if each.pool == pool for n in each.repositories
        }
    if name not in names:
        raise Refused(
            f"in the pool {pool}, {unknown('repository', name, names)} A request names one, and "
            "never a URL: register it with `speedgate worker --repository NAME=URL`.",
            "repository",
        )
