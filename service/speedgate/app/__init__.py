"""Wire the API, the pages and the worker into running processes."""

import contextlib
import socket

import uvicorn
from fastapi import FastAPI

import speedgate_web
from speedgate.api import create_api
from speedgate.api.access import is_loopback
from speedgate.jobs import Queue
from speedgate.measure.suites import BUILTIN_NAMES
from speedgate.model import Refused, Request
from speedgate.settings import Settings
from speedgate.store import Database
from speedgate.usecases import background, open_database, runs, submit
from speedgate.usecases.worker import Offer, Worker


def create_app(
    database: Database, queue: Queue, token: str | None, *, commit_url: str | None = None
) -> FastAPI:
    app = create_api(database, queue, token)
    speedgate_web.mount(app, commit_url)
    return app


def serve(settings: Settings, host: str, port: int, offer: Offer | None, *, demo: bool) -> None:
    """Serve, with a worker if there is an `offer`, until interrupted."""
    if settings.token is None and not is_loopback(host):
        raise Refused(
            f"--host {host} lets other machines in: set SPEEDGATE_TOKEN to a secret first"
        )
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        database = stack.enter_context(contextlib.closing(open_database(settings)))
        queue = stack.enter_context(contextlib.closing(Queue(database.url)))
        if demo and not runs.list_runs(database, limit=1):
            submit.submit(database, queue, Request(suites=BUILTIN_NAMES))
        if offer is None:
            stack.enter_context(background.doing_chores(database, settings))
        else:
            stack.enter_context(Worker(database, settings, offer).working())
        app = create_app(database, queue, settings.token, commit_url=settings.commit_url)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        print(f"speedgate is at {url} (API docs: {url}/docs). Ctrl-C stops it.", flush=True)
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3)
        uvicorn.Server(config).run([listener])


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
