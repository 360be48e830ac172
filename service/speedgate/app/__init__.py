"""Wire the API, the pages and the worker into running processes."""

import contextlib
import gc
import socket

import uvicorn
from fastapi import FastAPI

import speedgate_web
from speedgate import logs
from speedgate.api import create_api
from speedgate.api.sites import is_loopback
from speedgate.jobs import Queue
from speedgate.measure.suites import BUILTIN_NAMES
from speedgate.model import Refused, Request
from speedgate.settings import Settings
from speedgate.store import Database
from speedgate.usecases import background, open_database, runs, submit, tokens
from speedgate.usecases.worker import Offer, Worker

OPEN_RATE = 1_200
"""Requests a minute for each caller, beyond loopback, unless the settings say otherwise."""
YOUNG_OBJECTS = 50_000
"""More than most requests hold at once, so that their objects are freed before any collection."""


def create_app(database: Database, queue: Queue, settings: Settings) -> FastAPI:
    app = create_api(database, queue, settings)
    speedgate_web.mount(app)
    return app


def serve(settings: Settings, host: str, port: int, offer: Offer | None, *, demo: bool) -> None:
    """Serve, with a worker if there is an `offer`, until interrupted."""
    with logs.kept(settings), contextlib.ExitStack() as stack:
        database = stack.enter_context(contextlib.closing(open_database(settings)))
        if not is_loopback(host):
            settings = _opened_up(settings, database, host)
        listener = stack.enter_context(_listen(host, port))
        queue = stack.enter_context(contextlib.closing(Queue(database.url, settings.max_queue)))
        if demo and not runs.list_runs(database, limit=1):
            submit.submit(database, queue, Request(suites=BUILTIN_NAMES))
        if offer is None:
            stack.enter_context(background.doing_chores(database, queue, settings))
        else:
            stack.enter_context(Worker(database, settings, offer).working())
        app = create_app(database, queue, settings)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        logs.announce(settings, f"speedgate is at {url} (API docs: {url}/docs).")
        _spare_the_collector()
        config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=3)
        uvicorn.Server(config).run([listener])


def _spare_the_collector() -> None:
    """A full collection walks all that was imported, and stalls every request meanwhile."""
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
