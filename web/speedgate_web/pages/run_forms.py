"""What can be done on a run's page: run it again, judge it, accept its regressions, hide it."""

from collections.abc import Callable
from dataclasses import replace
from http import HTTPStatus

from fastapi import Request, Response
from starlette.datastructures import QueryParams

from speedgate.db import Database
from speedgate.decisions.schemas import Hiding
from speedgate.decisions.service import hide_run, restore_run
from speedgate.gate.acceptances import accept_regressions, withdraw_acceptances
from speedgate.gate.policy import PolicyDocument
from speedgate.gate.schemas import AcceptanceFilter, Decision
from speedgate.gate.service import gate, stored_policy
from speedgate.model import Conflict, Refused, Run
from speedgate.workers.service import confirm, rerun
from speedgate_web.forms import FormIn, form_status, lead_to
from speedgate_web.links import link
from speedgate_web.pages.run import RunView, run_context
from speedgate_web.rendering import render
from speedgate_web.routing import DatabaseIn, PathId, QueueIn, page_router

router = page_router()


@router.post("/runs/{id}/rerun")
def run_again(
    id: PathId, form: FormIn, request: Request, database: DatabaseIn, queue: QueueIn
) -> Response:
    return _done(lambda: rerun(database, queue, id, form.get("key")), request, database, id, form)


@router.post("/runs/{id}/confirm")
def measure_suspects(
    id: PathId, form: FormIn, request: Request, database: DatabaseIn, queue: QueueIn
) -> Response:
    return _done(lambda: confirm(database, queue, id, form.get("key")), request, database, id, form)


@router.post("/runs/{id}/gate")
def judge(id: PathId, form: FormIn, request: Request, database: DatabaseIn) -> Response:
    """Under the policy that last judged the run, with the form's branch and threshold."""

    def store() -> None:
        given = PolicyDocument.read(_fields(form, "base_branch", "threshold"))
        chosen = {name: getattr(given, name) for name in given.model_fields_set}
        gate(database, id, replace(stored_policy(database, id), **chosen))

    return _done(store, request, database, id, form)


@router.post("/runs/{id}/acceptances")
def accept(id: PathId, form: FormIn, request: Request, database: DatabaseIn) -> Response:
    def decide() -> None:
        fields = _fields(form, "case", "reason", "unchanged_since")
        if form.get("action") == "withdraw":
            withdraw_acceptances(database, id, AcceptanceFilter.read(fields))
        else:
            accept_regressions(database, id, Decision.read(fields))

    return _done(decide, request, database, id, form)


@router.post("/runs/{id}/hide")
def hide(id: PathId, form: FormIn, request: Request, database: DatabaseIn) -> Response:
    def decide() -> None:
        given = Hiding.read({"reason": form.get("why")})
        (restore_run if form.get("action") == "restore" else hide_run)(database, id, given)

    return _done(decide, request, database, id, form)


def back_to_run(id: PathId, request: Request) -> Response:
    """A refused form leaves the browser at the form's address, and signing in comes back there."""
    return lead_to(f"{link(f'/runs/{id}')}?{request.url.query}".removesuffix("?"))


for name in ("rerun", "confirm", "gate", "acceptances", "hide"):
    router.add_api_route(f"/runs/{{id}}/{name}", back_to_run)


def _fields(form: QueryParams, *names: str) -> dict[str, str]:
    return {name: text for name in names if (text := form.get(name, "").strip())}


def _done(
    work: Callable[[], Run | None],
    request: Request,
    database: Database,
    run_id: int,
    form: QueryParams,
) -> Response:
    """Lead to the page of the run that `work` makes, or else back to this run's.

    After a refusal, show this run's page with the form as it was filled in.
    """
    try:
        made = work()
    except Refused as error:
        status = HTTPStatus.CONFLICT if isinstance(error, Conflict) else form_status(error)
        context = run_context(request, database, run_id, RunView(), form) | {"error": error}
        return render("run.html", status, **context)
    return lead_to(link(f"/runs/{made.id if made else run_id}"))
