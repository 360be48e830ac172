"""github-action-benchmark's `range`, which is free text."""

import re

from speedgate.analysis.timing.spread import Spread
from speedgate.model.units import unit_of

RANGE = re.compile(
    r"(?:±|\+/?-|(?P<deviation>std\.? ?dev:?))? ?"
    r"(?P<size>(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:e[-+]?\d+)?) ?(?P<unit>\S*)"
)


def spread_of(stated: object, value: float, unit: str) -> Spread | None:
    """Parse a margin or a standard deviation. Any other text is only a tooltip, and gives None."""
    found = RANGE.fullmatch(" ".join(str(stated)[:100].casefold().split())) if stated else None
    if not found or not value:
        return None
    size = float(found["size"].replace(",", ""))
    if found["unit"] == "%":
        size *= abs(value) / 100
    elif found["unit"]:
        theirs, ours = unit_of(found["unit"]), unit_of(unit)
        if theirs.name != ours.name:
            return None
        size = theirs.convert(size) / ours.convert(1)
    if not found["deviation"]:
        return Spread(size)
    if unit == "iter/sec":  # pytest's deviation stays in seconds, though its value is a rate.
        size *= value * value
    return Spread(size, size / abs(value))
