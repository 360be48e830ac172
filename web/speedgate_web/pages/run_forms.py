"""What can be done on a run's page: run it again, judge it, and accept its regressions."""

from collections.abc import Callable
from dataclasses import replace

from fastapi import Request, Response
from starlette.datastructures import QueryParams

from speedgate.db import Database
from speedgate.gate.acceptances import accept_regressions, withdraw_acceptances
from speedgate.gate.policy import PolicyDocument
from speedgate.gate.schemas import AcceptanceFilter, Decision
from speedgate.gate.service import gate, stored_policy
from speedgate.model import Refused
from speedgate.workers.service import confirm, rerun
from speedgate_web.forms import FormIn, form_status, lead_to
from speedgate_web.links import link
from speedgate_web.pages.run import RunView, run_context
from speedgate_web.rendering import render
from speedgate_web.routing import DatabaseIn, PathId, QueueIn, page_router

router = page_router()


@router.post("/runs/{id}/rerun")
def run_again(id: PathId, form: FormIn, database: DatabaseIn, queue: QueueIn) -> Response:
    return lead_to(link(f"/runs/{rerun(database, queue, id, form.get('key')).id}"))


@router.post("/runs/{id}/confirm")
def measure_suspects(id: PathId, form: FormIn, database: DatabaseIn, queue: QueueIn) -> Response:
    return lead_to(link(f"/runs/{confirm(database, queue, id, form.get('key')).id}"))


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
        fields = _fields(form, "filter", "reason", "unchanged_since")
        if form.get("action") == "withdraw":
            withdraw_acceptances(database, id, AcceptanceFilter.read(fields))
        else:
            accept_regressions(database, id, Decision.read(fields))

    return _done(decide, request, database, id, form)


def _fields(form: QueryParams, *names: str) -> dict[str, str]:
    return {name: text for name in names if (text := form.get(name, "").strip())}


def _done(
    work: Callable[[], None], request: Request, database: Database, run_id: int, form: QueryParams
) -> Response:
    """Lead back to the run's page. After a refusal, show it with the form as it was filled in."""
    try:
        work()
    except Refused as error:
        context = run_context(request, database, run_id, RunView(), form) | {"error": error}
        return render("run.html", form_status(error), **context)
    return lead_to(link(f"/runs/{run_id}"))
