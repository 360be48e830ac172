"""Reads edge lists as people save them, and refuses those that it would have to guess at."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from speedgate.suites._graph_files.text import GraphFileError, line_error

_SAMPLE_LINES = 200
_MAX_TITLE_LINES = 10
_SEPARATORS = ("\t", ";", "|", ",", " ")
_SHEET_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!")
_COMMENT_MARKS = ("#", "%", "//", "```")
# A trailing comment, or the attribute dictionary that NetworkX writes.
_TRAILER = re.compile(r"\s(#\s.*|#$|\{.*\}\s*$)")
_BLANKS = re.compile(r"[ \t]+")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d*)?([eE][+-]?\d+)?")
_MISSING = {"", "NA", "N/A", "NaN", "nan", "NULL", "null", "None", "\\N", *_SHEET_ERRORS}
_COLUMN_PAIRS = (
    ("source", "target"),
    ("source", "destination"),
    ("source", "dest"),
    ("src", "dst"),
    ("src", "dest"),
    ("from", "to"),
    ("start", "end"),
    ("citing", "cited"),
    ("1", "2"),
)
_NAME_THE_COLUMNS = "add a header line that names the columns `source` and `target`"


@dataclass(frozen=True)
class _Line:
    number: int
    text: str

    def error(self, problem: str) -> GraphFileError:
        return line_error(self.number, self.text, problem)

    def fields(self, separator: str) -> list[str]:
        """Split the line, leaving out the empty cells that spreadsheets pad rows with."""
        text = self.text
        if separator == " ":
            # Beside a tab or a space, a no-break space groups the digits of one id.
            text = _BLANKS.sub(" ", text.strip())
            text = text if " " in text else " ".join(text.split())
        if '"' in text:
            try:
                cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
            except csv.Error as error:
                raise self.error(f"cannot be split into fields: {error}") from None
        else:
            cells = text.split(separator)
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        return cells


@dataclass(frozen=True)
class _Layout:
    separator: str
    start: int
    """How many lines of title and header come before the first edge."""
    columns: tuple[int, int]
    numeric: bool
    width: int | None
    """The number of fields on every line; None when a header says which ones matter."""


def parse_edge_list(text: str) -> NDArray[np.int64]:
    """Return the sources and the targets as two rows, with nodes numbered from 0 in order of id."""
    lines = _content_lines(text)
    sample = list(islice(lines, _SAMPLE_LINES))
    layout = _find_layout(sample)
    ids = list(_ids(chain(sample[layout.start :], lines), layout))
    if not ids:
        raise GraphFileError("holds no edges")
    if layout.start == 0:
        _check_first_line(sample[0], ids, layout)
    numbers = {node: number for number, node in enumerate(sorted(set(ids)))}
    return np.array([numbers[node] for node in ids], dtype=np.int64).reshape(-1, 2).T.copy()


def _content_lines(text: str) -> Iterator[_Line]:
    for number, line in enumerate(text.split("\n"), start=1):
        content = line.lstrip(' \t,;|"\x1a\ufeff')
        is_comment = content.startswith(_COMMENT_MARKS) and not content.startswith(_SHEET_ERRORS)
        if content.strip() and not is_comment:
            yield _Line(number, _TRAILER.sub("", line))


def _find_layout(sample: Sequence[_Line]) -> _Layout:
    if not sample:
        raise GraphFileError("holds no edges")
    separator = max(_SEPARATORS, key=lambda separator: _fit(sample, separator))
    rows = [line.fields(separator) for line in sample]
    for position, row in enumerate(rows[: _MAX_TITLE_LINES + 1]):
        if columns := _named_columns(row):
            numeric = _mostly_numeric(rows[position + 1 :], columns)
            return _Layout(separator, position + 1, columns, numeric, None)
        if _is_numeric(row, (0, 1)):
            break

    start = next((i for i, row in enumerate(rows) if _is_numeric(row, (0, 1))), len(rows))
    numeric = start <= min(_MAX_TITLE_LINES, len(rows) - start + 1) and _mostly_numeric(
        rows[start:], (0, 1)
    )
    if not numeric:
        start = next((i for i, row in enumerate(rows) if len(row) > 1), 0)
    elif start and len(header := rows[start - 1]) == len(rows[start]):
        if not header[0]:
            raise sample[start - 1].error(f"has an empty first field: {_NAME_THE_COLUMNS}")
        if any(_NUMBER.fullmatch(cell) for cell in header[:2]):
            raise sample[start - 1].error("is neither a header nor an edge: correct or remove it")
    return _Layout(separator, start, (0, 1), numeric, len(rows[start]))


def _fit(sample: Sequence[_Line], separator: str) -> tuple[bool, int]:
    """Rank a separator: first by whether it gives numeric ids, then by the lines that it splits."""
    rows = [line.fields(separator) for line in sample[len(sample) // 2 :]]
    return _mostly_numeric(rows, (0, 1)), round(sum(len(row) > 1 for row in rows) / len(rows))


def _named_columns(row: Sequence[str]) -> tuple[int, int] | None:
    """Find the two ends in a header such as `weight,Source,Target` or `FromNodeId ToNodeId`."""
    names = [
        "" if _NUMBER.fullmatch(cell) else re.sub(r"[\W_]|node|vertex|id", "", cell.lower())
        for cell in row
    ]
    for source, target in _COLUMN_PAIRS:
        if source in names and target in names:
            return names.index(source), names.index(target)
    return None


def _is_numeric(row: Sequence[str], columns: tuple[int, int]) -> bool:
    return all(column < len(row) and _NUMBER.fullmatch(row[column]) for column in columns)


def _mostly_numeric(rows: Sequence[Sequence[str]], columns: tuple[int, int]) -> bool:
    # Not "all": a damaged line among numbers must be reported, not turn every id into text.
    return sum(_is_numeric(row, columns) for row in rows) > 0.7 * len(rows)


def _ids(lines: Iterable[_Line], layout: _Layout) -> Iterator[int | str]:
    """Yield each edge's source, then its target."""
    for line in lines:
        row = line.fields(layout.separator)
        for column in layout.columns:
            if column >= len(row) or row[column] in _MISSING:
                raise line.error(f"has no node id in field {column + 1}: an edge needs two")
            yield _integer(row[column], line) if layout.numeric else row[column]
        if layout.width not in (None, len(row)):
            raise line.error(
                f"has {len(row)} fields, but the first edge has {layout.width}: put one edge on "
                f"each line, or {_NAME_THE_COLUMNS}"
            )


def _integer(cell: str, line: _Line) -> int:
    if cell.isdecimal() and len(cell) < 100:
        return int(cell)
    # NumPy and spreadsheets write whole numbers as 3.0 or 3.000e+00, but 3.000 may be 3000.
    if _NUMBER.fullmatch(cell) and not re.fullmatch(r"\d{1,3}[.,]\d{3}", cell):
        value = float(cell.replace(",", "."))
        if value.is_integer() and abs(value) < 2**53:
            return int(value)
    raise line.error(f"has the node id {cell[:30]!r} among ids that are plain whole numbers")


def _check_first_line(line: _Line, ids: Sequence[int | str], layout: _Layout) -> None:
    """Refuse a first line that reads as an edge but may be a header."""
    first, second, *rest = ids
    if not rest:
        return
    if layout.numeric:
        looks_like = "the counts of nodes and edges"
        ambiguous = second == len(rest) // 2 and first == len(set(rest))
    else:
        looks_like = "a header"
        ambiguous = first not in rest and second not in rest
    if ambiguous:
        raise line.error(
            f"may be an edge or {looks_like}: if it is an edge, {_NAME_THE_COLUMNS}; "
            "if not, start it with #"
        )
