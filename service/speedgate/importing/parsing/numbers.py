"""Numbers as people write them. The decimal mark is decided once, from all of a table's cells."""

import re
from collections.abc import Iterable, Sequence

from speedgate.importing.parsing.grid import Grid
from speedgate.importing.parsing.source import Source
from speedgate.model import Refused
from speedgate.model.units import unit_of

ABSENT = {"", "-", "--", "–", "—", "n/a", "n.a.", "na", "#n/a", "nan", "-nan", "null", "none"}
MARKS = {"point": (".", ","), "comma": (",", ".")}
"""The decimal mark, and the thousands separator that goes with it."""
MOST_NOTES = 5
GAPS = " '\u2019_\u00a0\u2009\u202f"


def _pattern(mark: str, separator: str) -> re.Pattern[str]:
    group = f"[{separator}{GAPS}]"
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+"
    if separator == ",":
        whole += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # Lakhs and crores.
    return re.compile(rf"[-+−]?(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?", re.A)


PATTERNS = {name: _pattern(*marks) for name, marks in MARKS.items()}
PLAIN = {
    name: str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(separator + GAPS))
    for name, (mark, separator) in MARKS.items()
}


def is_number(text: str) -> bool:
    return any(pattern.fullmatch(text) for pattern in PATTERNS.values())


class Numbers:
    def __init__(self, source: Source, cells: Iterable[tuple[str, str]], delimiter: str) -> None:
        """`cells` are pairs of a place and a text. `delimiter` hints at the writer's locale."""
        self._notes, self._odd = source.notes, 0
        self._because = f"--decimal is {source.labels.decimal}"
        self._mark: str = source.labels.decimal or self._decide(source, cells, delimiter)

    @classmethod
    def of(cls, source: Source, grid: Grid, columns: Sequence[str]) -> "Numbers":
        cells = ((row.where, row[column]) for row in grid.rows for column in columns)
        return cls(source, cells, grid.delimiter)

    def _decide(self, source: Source, cells: Iterable[tuple[str, str]], delimiter: str) -> str:
        doubt = None
        for where, text in cells:
            if "." in text or "," in text:
                fits = [mark for mark, pattern in PATTERNS.items() if pattern.fullmatch(text)]
                if len(fits) == 1:
                    self._because = f"{where} has {text!r}"
                    return fits[0]
                if fits and not (doubt and "," in doubt[1]):
                    doubt = where, text
        if doubt is None or ("." in doubt[1] and delimiter != ";"):
            return "point"
        where, text = doubt
        if "," in text and delimiter == ";":
            source.notes.append(
                f"{text} is taken to have a decimal comma; --decimal says otherwise"
            )
            return "comma"
        raise Refused(
            f"{where}: {text!r} may have a decimal mark or a thousands separator: "
            "say which is the decimal mark, with --decimal point or --decimal comma"
        )

    def read(self, where: str, text: str) -> float | None:
        """None where the cell says that there is no value, or holds something odd."""
        if PATTERNS[self._mark].fullmatch(text):
            return float(text.translate(PLAIN[self._mark]))
        if text.casefold() in ABSENT:
            return None
        if is_number(text):
            raise Refused(
                f"{where}: {text[:50]!r} is not written with a decimal {self._mark}, and "
                f"{self._because}: write all numbers one way"
            )
        if unit_of(text).known:
            raise Refused(f"{where}: {text[:50]!r} is not a number: are the row's cells shifted?")
        self._odd += 1
        if self._odd <= MOST_NOTES:
            self._notes.append(f"{where}: {text[:50]!r} is not a number, so it is left out")
        elif self._odd == MOST_NOTES + 1:
            self._notes.append(f"{where}: from here on, more values are left out")
        return None
