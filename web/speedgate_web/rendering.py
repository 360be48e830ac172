"""Turn a template into a response."""

import hashlib
import math
from collections.abc import Callable
from datetime import UTC, datetime

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from markupsafe import Markup

from speedgate.alerts import tables as alerts
from speedgate.gate import findings
from speedgate.model import Run, RunStatus, Status, abbreviated, now
from speedgate.profiles.tables import variant_name
from speedgate.render import figures
from speedgate.render.tables import Tone
from speedgate.render.text import printable
from speedgate.runs.speedups import TONES
from speedgate_web import terms
from speedgate_web.assets import asset_url
from speedgate_web.charts.sparkline import sparkline
from speedgate_web.links import (
    commit_link,
    here,
    link,
    page_problem,
    reader,
    search_for,
    section,
    server,
)
from speedgate_web.prose import prose, sentence
from speedgate_web.table_rows import foldable, table_rows

POLICY = (
    "default-src 'self'",
    # Plotly styles its drawings inline, and saves an image by way of a blob.
    "style-src 'self' 'unsafe-inline'",
    "img-src 'self' data: blob:",
    "object-src 'none'",
    "base-uri 'none'",
    "form-action 'self'",
    "frame-ancestors 'none'",
)
HEADERS = {
    "Content-Security-Policy": "; ".join(POLICY),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
RUN_TONES = {RunStatus.FAILED: Tone.BAD, RunStatus.CANCELLED: Tone.MUTED}
RESULT_TONES = TONES | {Status.OK: Tone.PLAIN}


def _printable(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _moment(when: datetime) -> str:
    return f"{when.astimezone(UTC):%Y-%m-%d %H:%M}"


def _took(run: Run) -> str:
    """How long a run took. Blank for an imported run, which was not timed."""
    if run.tool or not (run.started and run.finished and run.started < run.finished):
        return ""
    minutes, seconds = divmod(math.ceil((run.finished - run.started).total_seconds()), 60)
    return f"{minutes:,} min {seconds:02} s" if minutes else f"{seconds} s"


templates = jinja2.Environment(
    loader=jinja2.PackageLoader("speedgate_web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_printable,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters.update(foldable=foldable, moment=_moment, prose=prose, sentence=sentence)
templates.globals.update(
    abbreviated=abbreviated,
    asset_url=asset_url,
    link=link,
    table_rows=table_rows,
    now=now,
    page_problem=page_problem,
    here=here,
    server=server,
    term=terms.term,
    term_of=terms.term_of,
    question_mark=terms.question_mark,
    meanings=terms.meanings,
    PLAINER=terms.PLAINER,
    variant_name=variant_name,
    search_for=search_for,
    reader=reader,
    commit_link=commit_link,
    sparkline=sparkline,
    section=section,
    wording=alerts,
    findings=findings,
    amount=figures.amount,
    change=figures.change,
    count=figures.count,
    scale_of=figures.scale_of,
    span=figures.span,
    times=figures.times,
    took=_took,
    RUN_TONES=RUN_TONES,
    RESULT_TONES=RESULT_TONES,
)


def render(template: str, status_code: int = 200, /, **context: object) -> Response:
    terms.begin_page()
    return HTMLResponse(templates.get_template(template).render(context), status_code, HEADERS)


def render_live(
    request: Request, template: str, state: object, context: Callable[[], dict[str, object]]
) -> Response:
    """A page that polls for a newer copy of itself.

    `state` must be cheap to read, and change whenever the page would. While it is unchanged, a poll
    is answered without calling `context`, since the server may share its cores with the
    measurements.
    """
    version = f'"{hashlib.sha256(repr(state).encode()).hexdigest()[:16]}"'
    if version in request.headers.get("If-None-Match", ""):
        response = Response(status_code=304)
    else:
        response = render(template, version=version, **context())
    response.headers["ETag"] = version
    return response
