"""Where one case's time goes, before and after."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

from fastapi import Query, Response

from speedgate import model
from speedgate.model import BASE
from speedgate.profiles.schemas import ProfileQuery
from speedgate.profiles.service import explain
from speedgate.profiles.tables import BRIEF_LINES, CAVEAT, contest, shortened, view_table
from speedgate.render.tables import Table
from speedgate_web.charts.flame import flame_graphs
from speedgate_web.rendering import render
from speedgate_web.routing import DatabaseIn, PathId, page_router
from speedgate_web.views import PageQuery

router = page_router()


class WhyView(PageQuery, ProfileQuery):
    pass


@dataclass(frozen=True)
class ProfilePanel:
    table: Table
    bars: list[float]
    """Each line's difference relative to the largest. Empty if a side is missing."""


@router.get("/runs/{id}/why")
def why_page(id: PathId, view: Annotated[WhyView, Query()], database: DatabaseIn) -> Response:
    if view.against:  # The form keeps the baseline, which another run replaces.
        view = view.model_copy(update={"baseline": None})
    explanation = explain(database, id, **view.model_dump(), limit=1)
    shown = explanation.breakdowns
    flames = flame_graphs(shown[0]) if shown else []
    if brief := len(shown) > 1:
        shown = tuple(shortened(each, BRIEF_LINES, kinds=1) for each in shown)
    case = shown[0].case_id if shown else view.case
    return render(
        "why.html",
        explanation=explanation,
        view=view,
        case=case,
        url=partial(view.url, f"/runs/{id}/why", case=case, against=None),
        api=partial(view.url, f"/api/v1/runs/{id}/why", case=case),
        sections=[(each, contest(each), list(map(_panel, each.views))) for each in shown],
        befores=_befores(shown[0]) if shown else (),
        brief=brief,
        flames=flames,
        caveat=CAVEAT,
    )


def _befores(breakdown: model.Breakdown) -> tuple[str | None, ...]:
    """The choices of `baseline`, beginning with the default."""
    names = breakdown.baselines
    return (None, *names) if names[1:] and BASE not in names else names


def _panel(view: model.View) -> ProfilePanel:
    largest = max(abs(line.difference) for line in view.lines) or 1.0
    both = view.before is not None and view.after is not None
    return ProfilePanel(
        view_table(view), [line.difference / largest for line in view.lines if both]
    )
