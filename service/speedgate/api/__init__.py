"""The REST API: HTTP in, use cases out."""

from importlib import metadata

from fastapi import Depends, FastAPI
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from speedgate.api import (
    alerts,
    archive,
    decisions,
    description,
    diff,
    errors,
    gate,
    history,
    imports,
    overview,
    runs,
    tokens,
)
from speedgate.api.access import Access
from speedgate.api.limits import BodyLimit
from speedgate.api.projects import Projects
from speedgate.api.routing import DatabaseIn
from speedgate.api.telemetry import Meters, Telemetry, metrics
from speedgate.db import Database
from speedgate.jobs import Queue
from speedgate.settings import Settings

ROUTES = (overview, runs, gate, imports, archive, diff, history, alerts, decisions, tokens)
BEARER = Depends(HTTPBearer(auto_error=False, description="Where the service asks for one"))
"""This only documents the header. `Access` does the checking."""


def create_api(database: Database, queue: Queue, settings: Settings) -> FastAPI:
    api = FastAPIOffline(
        title="speedgate",
        summary="Submit benchmark runs, read their results and gate on them.",
        version=metadata.version("speedgate"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    api.state.queue, api.state.settings, api.state.meters = queue, settings, Meters(database)
    api.state.imports = imports.ImportQueues()
    for module in ROUTES:
        api.include_router(
            module.router, prefix="/api/v1", dependencies=[BEARER], responses=errors.RESPONSES
        )
    api.get("/healthz", tags=["service"])(health)
    api.get("/metrics", tags=["service"], response_class=PlainTextResponse)(metrics)
    errors.install(api)
    description.install(api)
    # The last one added sees a request first.
    api.add_middleware(BodyLimit, largest=settings.max_body)
    api.add_middleware(Access, settings=settings)
    api.add_middleware(Telemetry, meters=api.state.meters)
    api.add_middleware(Projects, database=database)
    return api


def health(database: DatabaseIn) -> dict[str, str]:
    """Answers 200 if the database can be reached."""
    database.ping()
    return {"status": "ok"}
