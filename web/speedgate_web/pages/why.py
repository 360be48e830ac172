"""Where one case's time goes, before and after."""

import re
from dataclasses import dataclass
from typing import Annotated

from fastapi import Path, Query, Response
from markupsafe import Markup

from speedgate.formats.requests import Inquiry
from speedgate.model import View
from speedgate.report.breakdowns import CAVEAT, contest, view_table
from speedgate.report.tables import Table
from speedgate.report.text import printable
from speedgate.usecases.why import explain
from speedgate_web.rendering import render
from speedgate_web.routing import DatabaseIn, page_router

router = page_router()


@dataclass(frozen=True)
class Panel:
    table: Table
    bars: list[float]
    """For each line, its difference over the largest; none where a side is lacking."""


@router.get("/runs/{id}/why")
def why_page(
    id: Annotated[int, Path(ge=0)], inquiry: Annotated[Inquiry, Query()], database: DatabaseIn
) -> Response:
    explanation = explain(database, id, **inquiry.model_dump(), limit=1)
    breakdown = next(iter(explanation.breakdowns), None)
    return render(
        "why.html",
        explanation=explanation,
        inquiry=inquiry,
        breakdown=breakdown,
        contest=breakdown and contest(breakdown),
        panels=[_panel(view) for view in breakdown.views] if breakdown else [],
        caveat=CAVEAT,
        foldable=_foldable,
    )


def _foldable(name: str) -> Markup:
    """A name has few spaces, so say where a narrow column may break it."""
    return Markup("<wbr>").join(re.split(r"(?<=::)|(?<=[^\W_][._])", printable(name)))


def _panel(view: View) -> Panel:
    largest = max(abs(line.difference) for line in view.lines) or 1.0
    both = view.before is not None and view.after is not None
    return Panel(view_table(view), [line.difference / largest for line in view.lines if both])
