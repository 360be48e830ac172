"""Wire the API, the pages and the worker into running processes."""

import contextlib
import gc
import socket

import uvicorn
from fastapi import FastAPI

import speedgate_web
from speedgate import logs
from speedgate.access import tokens
from speedgate.api import create_api
from speedgate.api.sites import is_loopback
from speedgate.db import Database, open_database
from speedgate.jobs import Queue
from speedgate.measure.kinds.discovery import builtin_suites
from speedgate.model import BUILTIN_NAMES, Refused, Request
from speedgate.model.runs import NO_BUILTIN_SUITES
from speedgate.runs import service as runs
from speedgate.runs.schemas import RunFilter
from speedgate.settings import Settings
from speedgate.workers import background
from speedgate.workers.service import submit
from speedgate.workers.worker import Worker, WorkerConfig

OPEN_RATE = 1_200
"""The default limit on each caller's requests a minute, when serving beyond loopback."""
YOUNG_OBJECTS = 50_000
"""Higher than most requests allocate, so their objects are freed before a collection runs."""


def create_app(database: Database, queue: Queue, settings: Settings) -> FastAPI:
    app = create_api(database, queue, settings)
    speedgate_web.mount(app)
    return app


def serve(
    settings: Settings, host: str, port: int, worker: WorkerConfig | None, *, demo: bool
) -> None:
    """Serve, with a worker if one is configured, until interrupted."""
    with logs.kept(settings), contextlib.ExitStack() as stack:
        database = stack.enter_context(contextlib.closing(open_database(settings)))
        if not is_loopback(host):
            settings = _opened_up(settings, database, host)
        listener = stack.enter_context(_listen(host, port))
        queue = stack.enter_context(contextlib.closing(Queue(database.url, settings.max_queue)))
        if demo and not builtin_suites():
            logs.announce(settings, f"There is no demo: {NO_BUILTIN_SUITES}.")
        elif demo and not runs.list_runs(database, RunFilter(limit=1)):
            submit(database, queue, Request(suites=BUILTIN_NAMES))
        if worker is None:
            stack.enter_context(background.running_tasks(database, queue, settings))
        else:
            stack.enter_context(Worker(database, settings, worker).working())
        app = create_app(database, queue, settings)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        logs.announce(settings, f"speedgate is at {url} (API docs: {url}/docs).")
        _spare_the_collector()
        config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=3)
        uvicorn.Server(config).run([listener])


def _spare_the_collector() -> None:
    """Make full garbage collections rare: each walks every imported object and stalls requests."""
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)


def _opened_up(settings: Settings, database: Database, host: str) -> Settings:
    if not (settings.guarded or tokens.any_tokens(database)):
        raise Refused(
            f"--host {host} lets other machines in, so requests will need a token: first run "
            "`speedgate token create`, or set SPEEDGATE_TOKEN to a secret"
        )
    rate = OPEN_RATE if settings.rate_limit is None else settings.rate_limit
    return settings.model_copy(update={"require_auth": True, "rate_limit": rate})


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise Refused(f"cannot listen on {host}:{port}: {error.strerror}. Try --port.") from None
    # Connections inherit this. asyncio sets it only on sockets of its own making, and without it
    # a response's body waits 40 ms for the client to acknowledge the headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
