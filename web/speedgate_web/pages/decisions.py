"""The record of decisions, and the form that hides and restores a suite."""

from typing import Annotated

from fastapi import Query, Response

from speedgate.decisions import service
from speedgate.decisions.schemas import DecisionsPage, SuiteHiding
from speedgate_web.forms import FormIn, lead_to
from speedgate_web.links import link
from speedgate_web.rendering import render
from speedgate_web.routing import DatabaseIn, page_router
from speedgate_web.views import PageQuery

router = page_router()


class DecisionsView(PageQuery, DecisionsPage):
    pass


@router.get("/decisions")
def decisions_page(view: Annotated[DecisionsView, Query()], database: DatabaseIn) -> Response:
    found = service.list_decisions(database, view)
    older = view.url("/decisions", before=found[-1].id) if len(found) == view.limit else None
    return render("decisions.html", view=view, decisions=found, older=older)


@router.post("/suites/hide")
def hide_suite(form: FormIn, database: DatabaseIn) -> Response:
    change = service.restore_suite if form.get("action") == "restore" else service.hide_suite
    change(database, SuiteHiding.read({"suite": form.get("suite"), "reason": form.get("why")}))
    return lead_to(link("/"))
