"""Plotly figures as plain JSON. static/charts.js colours them, fits them and draws them."""

import html
from dataclasses import dataclass
from typing import Any

from speedgate.render.text import printable


@dataclass(frozen=True)
class Chart:
    id: str
    title: str
    caption: str
    figure: dict[str, Any]
    """Plotly's `data` and `layout`. A trace's `meta` is the tone that gives it its colour."""
    script: str | None = None
    """A module in static/ that adds behaviour: charts.js calls its `prepare` and `attach`."""


def axis_title(text: str) -> dict[str, Any]:
    return {"title": {"text": literal(text), "standoff": 10, "font": {"size": 12}}}


def literal(text: str) -> str:
    """Plotly reads tags and entities in a label, LaTeX in $...$, and fields in %{...}."""
    return html.escape(printable(text), quote=False).replace("$", "&#36;").replace("%", "&#37;")
