"""The list of runs."""

from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import BaseModel, Field, field_validator

from speedgate.formats.policy import Name
from speedgate.model import RunStatus
from speedgate.store import Database
from speedgate.usecases.runs import list_runs, tally_results
from speedgate_web.links import link
from speedgate_web.rendering import render, render_live
from speedgate_web.routing import DatabaseIn, page_router

router = page_router()

PAGE_SIZE = 50


class View(BaseModel):
    """Which runs to list."""

    branch: Name | None = None
    status: RunStatus | None = None
    before: int | None = Field(default=None, ge=1)

    @field_validator("*", mode="before")
    @classmethod
    def _blank_is_any(cls, value: object) -> object:
        """A form sends its empty fields too."""
        return value or None

    def url(self, path: str = "/", **changes: object) -> str:
        return link(path, **self.model_dump() | changes)


@router.get("/")
@router.get("/runs")
def runs_page(view: Annotated[View, Query()], request: Request, database: DatabaseIn) -> Response:
    # Asked first, so that a run ending meanwhile cannot be left on the page as running.
    live = _any_under_way(database)
    found = list_runs(database, PAGE_SIZE + 1, **view.model_dump())
    runs = found[:PAGE_SIZE]

    def context() -> dict[str, object]:
        return {
            "view": view,
            "runs": runs,
            "tallies": tally_results(database, [run.id for run in runs]),
            "older": view.url(before=runs[-1].id) if len(found) > PAGE_SIZE else None,
            "statuses": RunStatus,
            "server": str(request.base_url).rstrip("/"),
        }

    if live or any(not run.status.over for run in runs):
        return render_live(request, "runs.html", found, context)
    return render("runs.html", **context())


def _any_under_way(database: Database) -> bool:
    """Whether listed or not: a filter may come to match it."""
    return any(list_runs(database, 1, status=status) for status in RunStatus if not status.over)
