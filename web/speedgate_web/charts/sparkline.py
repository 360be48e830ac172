"""A word-sized line, drawn on the server."""

import itertools
from collections.abc import Sequence

from markupsafe import Markup

WIDTH, HEIGHT, MARGIN = 120, 22, 3
LEAST_SPAN = 0.1
"""The least range, relative to the largest value, so that noise does not look like a big change."""

PICTURE = Markup(
    '<svg class="sparkline" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
    'role="img" aria-label="{label}"><title>{label}</title>'
    '<path d="{line}"/><circle cx="{x:.1f}" cy="{y:.1f}" r="2"/></svg>'
)


def sparkline(values: Sequence[float | None], label: str = "Trend") -> Markup:
    """Oldest first. None breaks the line, and the latest value gets a dot."""
    known = [value for value in values if value is not None]
    if not known:
        return Markup()
    size = max(map(abs, known)) or 1.0
    low, high = min(known) / size, max(known) / size
    rise = (HEIGHT - 2 * MARGIN) / max(high - low, LEAST_SPAN)
    stride = (WIDTH - 2 * MARGIN) / max(len(values) - 1, 1)
    first = WIDTH - MARGIN - stride * (len(values) - 1)
    line = []
    for at, (previous, value) in enumerate(itertools.pairwise([None, *values])):
        if value is not None:
            x, y = first + at * stride, HEIGHT / 2 - (value / size - (low + high) / 2) * rise
            # A stroke of no length shows a value that has no neighbour.
            line.append(f"M{x:.1f} {y:.1f}h0" if previous is None else f"L{x:.1f} {y:.1f}")
    return PICTURE.format(width=WIDTH, height=HEIGHT, label=label, line="".join(line), x=x, y=y)
