"""Reads edge lists as people save them, and refuses those that it would have to guess at."""

import codecs
import csv
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MAX_BYTES = 256 << 20
MAX_LINES = 5_000_000

_SAMPLE_LINES = 200
_MAX_TITLE_LINES = 10
_SEPARATORS = ("\t", ";", "|", ",", " ")
_SHEET_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!")
_COMMENT_MARKS = ("#", "%", "//", "```")
# A trailing comment, or the attribute dictionary that NetworkX writes.
_TRAILER = re.compile(r"\s(#\s.*|#$|\{.*\}\s*$)")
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


class EdgeListError(ValueError):
    """The file is not an edge list, or can be read in more than one way."""


@dataclass(frozen=True)
class _Line:
    number: int
    text: str

    def error(self, problem: str) -> EdgeListError:
        return EdgeListError(f"line {self.number} ({self.text.strip()[:60]!r}) {problem}")

    def fields(self, separator: str) -> list[str]:
        """Split the line, leaving out the empty cells that spreadsheets pad rows with."""
        text = " ".join(self.text.split()) if separator == " " else self.text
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


def read_edges(path: Path) -> NDArray[np.int64]:
    """Return the sources and the targets as two rows, with nodes numbered from 0 in order of id."""
    try:
        lines = _content_lines(_read_text(path))
        sample = list(islice(lines, _SAMPLE_LINES))
        layout = _find_layout(sample)
        ids = list(_ids(chain(sample[layout.start :], lines), layout))
        if not ids:
            raise EdgeListError("holds no edges")
        if layout.start == 0:
            _check_first_line(sample[0], ids, layout)
    except EdgeListError as error:
        raise EdgeListError(f"{path}: {error}") from None
    numbers = {node: number for number, node in enumerate(sorted(set(ids)))}
    return np.array([numbers[node] for node in ids], dtype=np.int64).reshape(-1, 2).T.copy()


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            compressed = file.peek(2).startswith(b"\x1f\x8b")
            data = (gzip.GzipFile(fileobj=file) if compressed else file).read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise EdgeListError(f"cannot be read: {error}") from None
    if len(data) > MAX_BYTES:
        raise EdgeListError(f"is over the limit of {MAX_BYTES >> 20} MiB: use part of the graph")
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Ids are only compared with each other, so bytes of another encoding can stay undecoded.
    text = (
        data.decode("utf-16", "replace")
        if is_utf16
        else data.decode("utf-8-sig", "backslashreplace")
    )
    if "\0" in text:
        raise EdgeListError("is not text: save it as UTF-8, plain or compressed with gzip")
    if text.startswith("%%MatrixMarket"):
        raise EdgeListError("is in Matrix Market format: remove its banner and its line of sizes")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.count("\n") > MAX_LINES:
        raise EdgeListError(f"is over the limit of {MAX_LINES:,} lines: use part of the graph")
    return text


def _content_lines(text: str) -> Iterator[_Line]:
    for number, line in enumerate(text.split("\n"), start=1):
        content = line.lstrip(' \t,;|"\x1a\ufeff')
        is_comment = content.startswith(_COMMENT_MARKS) and not content.startswith(_SHEET_ERRORS)
        if content.strip() and not is_comment:
            yield _Line(number, _TRAILER.sub("", line))


def _find_layout(sample: Sequence[_Line]) -> _Layout:
    if not sample:
        raise EdgeListError("holds no edges")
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
