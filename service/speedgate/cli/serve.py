"""speedgate serve, speedgate worker"""

import contextlib
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from speedgate.cli import options
from speedgate.model import DEFAULT_POOL, Refused, unknown

if TYPE_CHECKING:
    from speedgate.workers.worker import WorkerConfig


@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    """What a worker offers. Each option can be repeated."""

    suites: Annotated[
        list[str] | None,
        Option("--suite", metavar="PATH", help="Register a suite's file or folder."),
    ] = None
    repositories: Annotated[
        list[str] | None,
        Option("--repository", metavar="NAME=URL", help="Let runs compare its commits."),
    ] = None
    watched: Annotated[
        list[str] | None,
        Option("--watch", metavar="NAME[=PROJECT]", help="Measure this repository's new commits."),
    ] = None
    pythons: Annotated[
        list[str] | None,
        Option("--python", metavar="NAME=PATH", help="Let runs use this interpreter, by its name."),
    ] = None


def serve(
    host: Annotated[str, Option(help="Any but loopback needs tokens.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    no_worker: Annotated[bool, Option("--no-worker", help="Leave measuring to others.")] = False,
    *,
    offered: WorkerOptions,
    demo: Annotated[
        bool, Option("--demo", help="On an empty database, queue the built-in suites.")
    ] = False,
) -> None:
    """Serve the API and the dashboard, with a worker."""
    if no_worker and any(vars(offered).values()):
        raise Refused(
            "--suite, --repository, --watch and --python configure a worker: give them to "
            "`speedgate worker`"
        )
    with contextlib.suppress(KeyboardInterrupt):
        from speedgate import app
        from speedgate.settings import load_settings

        settings = load_settings()
        config = None if no_worker else _config(DEFAULT_POOL, offered, settings.project)
        app.serve(settings, host, port, config, demo=demo)


WAITING = "PostgreSQL is not taking connections. Waiting for it: is SPEEDGATE_DATABASE_URL right?"


def worker(pool: options.Pool = DEFAULT_POOL, *, offered: WorkerOptions) -> None:
    """Measure the runs that are queued in the database."""
    with contextlib.suppress(KeyboardInterrupt):
        from speedgate import logs
        from speedgate.db.database import await_server, open_database
        from speedgate.settings import load_settings
        from speedgate.workers.worker import Worker

        settings = load_settings()
        config = _config(pool, offered, settings.project)
        with logs.kept(settings):
            await_server(settings, lambda: logs.announce(settings, WAITING))
            with Worker(open_database(settings), settings, config).working():
                logs.announce(settings, f"Serving the pool {pool}.")
                while True:
                    time.sleep(1)


def _config(pool: str, offered: WorkerOptions, project: str) -> "WorkerConfig":
    from speedgate.importing.result_file import read_results
    from speedgate.measure.checkout import interpreter
    from speedgate.measure.kinds.discovery import find_suites
    from speedgate.runs.schemas import check_pool
    from speedgate.workers.worker import WorkerConfig

    urls = _named(
        offered.repositories,
        "--repository takes NAME=URL, as in mylib=https://example.com/mylib.git",
    )
    for name, url in urls.items():
        folder = Path(url).expanduser()
        urls[name] = str(folder.resolve()) if folder.exists() else url
    paths = _named(offered.pythons, "--python takes NAME=PATH, as in nightly=venvs/nightly")
    pythons = {name: str(interpreter("--python", path)) for name, path in paths.items()}
    suites = find_suites(offered.suites or [])
    watched = {}
    for name, _, own_project in (each.partition("=") for each in offered.watched or []):
        if name not in urls:
            raise Refused(
                f"--watch: {unknown('repository', name, urls)} Add --repository NAME=URL."
            )
        if "/" in name:  # It is a part of the route that announces a push.
            raise Refused(f"--watch {name}: give the repository a name without a slash")
        watched[name] = own_project or project
    return WorkerConfig(check_pool(pool), suites, urls, read_results, pythons, watched)


def _named(pairs: list[str] | None, usage: str) -> dict[str, str]:
    split = [pair.partition("=")[::2] for pair in pairs or []]
    if not all(map(all, split)):
        raise Refused(usage)
    return dict(split)
