"""The dashboard. A page is a module in `pages`, a template, and one entry in `PAGES`."""

from fastapi import FastAPI

from speedgate_web import assets, errors
from speedgate_web.comparisons import RecentComparisons
from speedgate_web.pages import (
    alert,
    alerts,
    badge,
    compare,
    decisions,
    overview,
    projects,
    result,
    run,
    run_forms,
    runs,
    series,
    series_search,
    signin,
    submit,
    why,
)

PAGES = (
    overview.router,
    badge.router,
    alerts.router,
    alert.router,
    runs.router,
    run.router,
    run_forms.router,
    compare.router,
    decisions.router,
    series_search.router,
    series.router,
    projects.router,
    signin.router,
    why.router,
    result.router,
    submit.router,
)


def mount(app: FastAPI) -> None:
    """Add the pages to the service."""
    for router in (*PAGES, assets.router):
        app.include_router(router, include_in_schema=False)
    app.state.comparisons = RecentComparisons()
    errors.install(app)
