"""Write numbers with three significant digits, or with more for counted instructions."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from speedgate.model import BYTES, SECONDS
from speedgate.model.metrics import INSTRUCTIONS

MULTIPLES = {
    SECONDS: (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)),
    BYTES: (("GiB", 2.0**30), ("MiB", 2.0**20), ("KiB", 2.0**10), ("bytes", 1.0)),
    f"{BYTES}/s": (("GB/s", 1e9), ("MB/s", 1e6), ("kB/s", 1e3), ("bytes/s", 1.0)),
}
NAMED = 3
WIDEST = 100_000
"""A column has one unit as long as its figures stay under this."""


def counts_instructions(unit: str) -> bool:
    """Such a count resolves a change of 0.1%, so its figures are `fine`: they get more digits."""
    return unit.endswith(INSTRUCTIONS)


def digits(value: float | None, *, fine: bool = False) -> str:
    if value is None:
        return ""
    significant = 4 if fine else 3
    rounded = float(f"{value:.{significant}g}")
    if not 1e-4 <= abs(rounded) < 1e9:
        return f"{rounded:g}"
    decimals = significant - 1 - math.floor(math.log10(abs(rounded)))
    return f"{rounded:,.{max(0, decimals)}f}"


def times(ratio: float | None, *, fine: bool = False) -> str:
    return "" if ratio is None else f"{digits(ratio, fine=fine)}×"


def percent(fraction: float | None, sign: str = "", *, fine: bool = False) -> str:
    if fraction is None:
        return ""
    if fraction >= 100:
        return ">10,000%"
    decimals = 1 + fine if abs(fraction) < 0.9995 else 0
    return f"{fraction * 100:{sign}z,.{decimals}f}%"


def change(fraction: float | None, *, fine: bool = False) -> str:
    """A change between two known values. None means that the first was zero."""
    return "from 0" if fraction is None else percent(fraction, "+", fine=fine)


def reach(detectable: float | None, *, fine: bool = False) -> str:
    """Beyond a doubling, the figure itself says nothing."""
    return "over 100%" if detectable and detectable > 1 else percent(detectable, fine=fine)


def span(low: str, high: str) -> str:
    """An interval. It uses "to" when a dash could be misread as a minus sign."""
    return f"{low} to {high}" if low.startswith("-") else f"{low}–{high}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    more = f" and {len(names) - NAMED:,} more" if len(names) > NAMED else ""
    return ", ".join(names[:NAMED]) + more


@dataclass(frozen=True)
class Scale:
    """The multiple of a unit in which a column is written."""

    name: str
    size: float
    mixed: bool = False
    """No one multiple suits the column. `name` is the plain unit, and each value names its own."""

    @classmethod
    def for_column(cls, values: Iterable[float | None], unit: str = SECONDS) -> "Scale":
        known = [abs(value) for value in values if value]
        scale = cls.fitting(known, unit)
        too_wide = unit in MULTIPLES and max(known, default=0) >= WIDEST * scale.size
        return cls(unit, 1.0, mixed=True) if too_wide else scale

    @classmethod
    def fitting(cls, values: Iterable[float | None], unit: str = SECONDS) -> "Scale":
        """The largest multiple in which the smallest value is at least 0.1."""
        multiples = MULTIPLES.get(unit, ((unit, 1.0),))
        least = min((abs(value) for value in values if value), default=1.0)
        return cls(*next((each for each in multiples if least >= each[1] / 10), multiples[-1]))

    @property
    def fine(self) -> bool:
        return counts_instructions(self.name)

    def show(self, value: float | None, *, exact: bool = False) -> str:
        """An `exact` count keeps all its digits, unless it is written in a multiple."""
        if value is None:
            return ""
        if self.mixed and not exact:
            return amount(value, self.name)
        whole = exact and self.size == 1 and value == round(value) and abs(value) < 1e15
        if whole or (self.fine and 100 <= abs(value) < 1e15):
            return f"{value:,.0f}"
        return digits(value / self.size)

    def heading(self, title: str) -> str:
        return (
            f"{title} ({self.name})" if self.name not in ("", title) and not self.mixed else title
        )

    def short_heading(self, title: str) -> str:
        """For a table that names its metric, which for instructions is the unit too."""
        return title if self.fine else self.heading(title)


def scale_of(values: Iterable[float | None], unit: str) -> Scale:
    """The largest multiple in which the smallest value is at least 1."""
    return Scale.fitting((value and value / 10 for value in values), unit)


def amount(value: float, unit: str = SECONDS) -> str:
    """One value with its unit."""
    scale = scale_of([value], unit)
    return f"{scale.show(value)} {scale.name}".rstrip()
