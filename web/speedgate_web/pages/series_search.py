"""Find a series."""

from typing import Annotated

from fastapi import Query, Response

from speedgate.history.schemas import SeriesSearch
from speedgate.history.service import find_series, list_facets
from speedgate_web.rendering import render
from speedgate_web.routing import DatabaseIn, page_router
from speedgate_web.views import PageQuery

router = page_router()


class SearchView(PageQuery, SeriesSearch):
    pass


@router.get("/series")
def search_page(view: Annotated[SearchView, Query()], database: DatabaseIn) -> Response:
    found, more = find_series(database, view)
    return render(
        "series_search.html",
        view=view,
        found=found,
        facets=list_facets(database),
        following=view.url("/series", after=found[-1].id) if more else None,
    )
