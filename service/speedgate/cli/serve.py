"""speedgate serve, speedgate worker"""

from __future__ import annotations

import contextlib
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from speedgate.cli import options
from speedgate.model import DEFAULT_POOL, Refused

if TYPE_CHECKING:
    from speedgate.workers.worker import WorkerConfig

Suites = Annotated[
    list[str] | None,
    Option("--suite", metavar="PATH", help="Register a suite's file or folder. Repeatable."),
]
Repositories = Annotated[
    list[str] | None,
    Option("--repository", metavar="NAME=URL", help="Let runs compare its commits. Repeatable."),
]


def serve(
    host: Annotated[str, Option(help="Any but loopback needs tokens.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    no_worker: Annotated[bool, Option("--no-worker", help="Leave measuring to others.")] = False,
    suites: Suites = None,
    repositories: Repositories = None,
    demo: Annotated[
        bool, Option("--demo", help="On an empty database, queue the built-in suites.")
    ] = False,
) -> None:
    """Serve the API and the dashboard, with a worker."""
    if no_worker and (suites or repositories):
        raise Refused(
            "--suite and --repository configure a worker: give them to `speedgate worker`"
        )
    with contextlib.suppress(KeyboardInterrupt):
        from speedgate import app
        from speedgate.settings import load_settings

        config = None if no_worker else _config(DEFAULT_POOL, suites, repositories)
        app.serve(load_settings(), host, port, config, demo=demo)


def worker(
    pool: options.Pool = DEFAULT_POOL, suites: Suites = None, repositories: Repositories = None
) -> None:
    """Measure the runs that are queued in the database."""
    with contextlib.suppress(KeyboardInterrupt):
        from speedgate import logs
        from speedgate.db import open_database
        from speedgate.settings import load_settings
        from speedgate.workers.worker import Worker

        config, settings = _config(pool, suites, repositories), load_settings()
        with logs.kept(settings), Worker(open_database(settings), settings, config).working():
            logs.announce(settings, f"Serving the pool {pool}.")
            while True:
                time.sleep(1)


def _config(pool: str, suites: list[str] | None, repositories: list[str] | None) -> WorkerConfig:
    from speedgate.importing.result_file import read_results
    from speedgate.measure.kinds.discovery import find_suites
    from speedgate.runs.schemas import check_pool
    from speedgate.workers.worker import WorkerConfig

    urls = {}
    for given in repositories or []:
        name, _, url = given.partition("=")
        if not (name and url):
            raise Refused("--repository takes NAME=URL, as in mylib=https://example.com/mylib.git")
        folder = Path(url).expanduser()
        urls[name] = str(folder.resolve()) if folder.exists() else url
    return WorkerConfig(check_pool(pool), find_suites(suites or []), urls, read_results)
