"""Write numbers with three significant digits."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

TIME_UNITS = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))


def digits(value: float | None) -> str:
    if value is None:
        return ""
    rounded = float(f"{value:.3g}")
    if not 1e-4 <= abs(rounded) < 1e9:
        return f"{rounded:g}"
    return f"{rounded:,.{max(0, 2 - math.floor(math.log10(abs(rounded))))}f}"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{digits(ratio)}×"


def percent(fraction: float | None, sign: str = "") -> str:
    if fraction is None:
        return ""
    if fraction >= 100:
        return ">10,000%"
    decimals = 1 if abs(fraction) < 0.9995 else 0
    return f"{fraction * 100:{sign}z,.{decimals}f}%"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@dataclass(frozen=True)
class TimeUnit:
    name: str
    seconds: float

    @classmethod
    def fitting(cls, values: Iterable[float | None]) -> "TimeUnit":
        """The largest unit in which the smallest value is at least 0.1."""
        least = min((value for value in values if value), default=1.0)
        return cls(*next((unit for unit in TIME_UNITS if least >= unit[1] / 10), TIME_UNITS[-1]))

    def show(self, value: float | None) -> str:
        return "" if value is None else digits(value / self.seconds)


def duration(seconds: float) -> str:
    """One time with its unit."""
    unit = TimeUnit.fitting([seconds / 10])
    return f"{unit.show(seconds)} {unit.name}"
