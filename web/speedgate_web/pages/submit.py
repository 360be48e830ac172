"""Queue a run from a form."""

from fastapi import Request, Response
from pydantic import ValidationError
from starlette.datastructures import QueryParams

from speedgate.db import Database
from speedgate.model import Refused
from speedgate.model.metrics import METRIC_NAMES, PEAK_MEMORY
from speedgate.model.runs import parse_overrides
from speedgate.model.validation import problems
from speedgate.runs.schemas import Submission
from speedgate.workers.service import submit
from speedgate.workers.suites import list_pythons, list_repositories, list_suites
from speedgate_web.forms import FormIn, form_status, lead_to, new_key
from speedgate_web.links import link
from speedgate_web.rendering import render
from speedgate_web.routing import DatabaseIn, QueueIn, page_router

router = page_router()


@router.get("/submit")
def submit_page(request: Request, database: DatabaseIn) -> Response:
    """The address may fill in the fields, as in /submit?suites=cse&preset=full."""
    return _form(request, database, request.query_params, None)


@router.post("/submit")
def submit_form(form: FormIn, request: Request, database: DatabaseIn, queue: QueueIn) -> Response:
    typed = {name: text for name in Submission.model_fields if (text := form.get(name, "").strip())}
    lists = {name: form.getlist(name) for name in ("suites", "metrics")}
    try:
        overrides = {"set": parse_overrides(typed.get("set", "").split())}
        wanted = Submission.model_validate(typed | lists | overrides).request()
        run = submit(database, queue, wanted, form.get("key"))
    except (ValidationError, Refused) as error:
        return _form(request, database, form, error)
    return lead_to(link(f"/runs/{run.id}"))


def _form(
    request: Request, database: Database, form: QueryParams, error: ValidationError | Refused | None
) -> Response:
    suites = list_suites(database)
    return render(
        "submit.html",
        form_status(error),
        form=form,
        errors=_by_field(error) if error else {},
        key=new_key(),
        suites=suites,
        metrics=METRIC_NAMES,
        chosen_metrics=form.getlist("metrics")
        + [PEAK_MEMORY.name] * (form.get("memory") == "true"),
        pools=sorted({pool for suite in suites for pool in suite.pools}),
        pythons=list_pythons(database),
        repositories=list_repositories(database),
    )


def _by_field(error: ValidationError | Refused) -> dict[str, str]:
    if isinstance(error, Refused):
        return {error.field or "": str(error)}
    return {field.partition(".")[0]: why for field, why in problems(error.errors())}
