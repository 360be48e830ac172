"""Log and count requests, and serve the figures to Prometheus."""

import logging
import time
from collections.abc import Iterator
from http import HTTPMethod

from fastapi import Request, Response
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from speedgate.db import Database
from speedgate.model import Refused
from speedgate.overview.workers import pool_loads

log = logging.getLogger(__name__)

GAUGES = {
    "queued": ("speedgate_runs_queued", "Runs that wait for a worker"),
    "running": ("speedgate_runs_running", "Runs that are being measured"),
    "waited": ("speedgate_queue_wait_seconds", "How long the oldest queued run has waited"),
    "workers": ("speedgate_workers_alive", "Workers that send heartbeats"),
}


class Pools(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            loads = pool_loads(self._database)
        except Refused:
            loads = None
        yield GaugeMetricFamily("speedgate_database_up", "1 if it answers", int(loads is not None))
        for field, (name, meaning) in GAUGES.items():
            gauge = GaugeMetricFamily(name, meaning, labels=["pool"])
            for pool, waited in loads or ():
                gauge.add_metric([pool.name], waited if field == "waited" else getattr(pool, field))
            yield gauge


class Meters:
    def __init__(self, database: Database) -> None:
        self.registry = registry = CollectorRegistry()
        labels = ["method", "route"]
        self.requests = Counter(
            "speedgate_http_requests", "Requests answered", [*labels, "status"], registry=registry
        )
        self.seconds = Histogram(
            "speedgate_http_request_seconds", "Time to answer", labels, registry=registry
        )
        ProcessCollector(registry=registry)
        registry.register(Pools(database))


class Telemetry:
    def __init__(self, app: ASGIApp, meters: Meters) -> None:
        self._app, self._meters = app, meters

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self._app(scope, receive, noting)
        finally:
            self._record(scope, status, time.perf_counter() - start)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # Labels come from fixed sets, or a stranger could create time series without limit.
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        route = getattr(scope.get("route"), "name", "none")
        self._meters.requests.labels(method, route, status).inc()
        self._meters.seconds.labels(method, route).observe(seconds)
        token = getattr(scope["state"].get("visit"), "token", None)
        facts = {
            "method": method,
            "path": scope["path"],
            "status": status,
            "seconds": round(seconds, 4),
            "project": scope["state"]["database"].project,
            "token": token and token.id,
        }
        log.debug("%s %s %s", method, scope["path"], status, extra={"facts": facts})


def metrics(request: Request) -> Response:
    """For Prometheus. The figures cover every project, and name none."""
    text = generate_latest(request.app.state.meters.registry)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
