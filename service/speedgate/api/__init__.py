"""The REST API: HTTP in, use cases out."""

from importlib import metadata

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from speedgate.api import alerts, errors, gates, imports, overview, runs, series
from speedgate.api.access import Access
from speedgate.api.context import DatabaseIn
from speedgate.api.projects import Projects
from speedgate.formats.native import MAX_BYTES
from speedgate.jobs import Queue
from speedgate.store import Database

ROUTES = (
    overview,
    runs,
    gates,
    imports,
    series,
    alerts,
)


def create_api(database: Database, queue: Queue, token: str | None) -> FastAPI:
    api = FastAPIOffline(
        title="speedgate",
        summary="Submit benchmark runs, read their results and gate on them.",
        version=metadata.version("speedgate"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    api.state.queue = queue
    for module in ROUTES:
        api.include_router(module.router, prefix="/api/v1", responses=errors.RESPONSES)
    api.get("/healthz", tags=["service"])(health)
    errors.install(api)
    api.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BYTES)
    api.add_middleware(Access, token=token)
    api.add_middleware(Projects, database=database)
    return api


def health(database: DatabaseIn) -> dict[str, str]:
    """Answers 200 while the database does."""
    database.ping()
    return {"status": "ok"}
