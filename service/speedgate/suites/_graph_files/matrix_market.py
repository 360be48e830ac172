"""Reads the pattern of a sparse matrix in Matrix Market format."""

import re
from array import array
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from speedgate.suites._graph_files.text import MAX_LINES, GraphFileError, line_error

MAX_NODES = 10_000_000
"""As many as the longest edge list can name."""

# The standard has two percent signs, and Network Repository's files have one.
_BANNER = re.compile(r"^[^\w%\n]*%+ ?MatrixMarket\b(.*)", re.IGNORECASE | re.MULTILINE)
_BANNER_WITHIN = 4096
_VALUES = {"pattern": 0, "real": 1, "double": 1, "integer": 1, "complex": 2}
_SYMMETRIES = ("general", "symmetric", "skew-symmetric", "hermitian")
_EXAMPLE = "%%MatrixMarket matrix coordinate real general"

_Row = tuple[int, str, list[str]]
"""A line's number, its text and its fields."""


def has_banner(text: str) -> bool:
    return _BANNER.search(text, 0, _BANNER_WITHIN) is not None


def parse_matrix_market(text: str) -> tuple[NDArray[np.int64], tuple[int, int]]:
    """Return the entries' rows and columns, from 0 and with symmetry written out; and the shape."""
    banner = _BANNER.search(text, 0, _BANNER_WITHIN)
    if banner is None:
        raise GraphFileError(f"has no Matrix Market banner: start it with a line like {_EXAMPLE!r}")
    start = text.count("\n", 0, banner.start()) + 1
    field, mirrored = _kind((start, banner[0], banner[1].lower().split()))
    rows = _rows(text[banner.end() :], start)
    sizes = next(rows, None)
    if sizes is None:
        raise GraphFileError("ends before its line of sizes")
    height, width, count = _sizes(sizes, mirrored)
    entries = _entries(rows, field, height, width)
    if entries.shape[1] != count:
        raise line_error(*sizes[:2], f"declares {count:,} entries, but {entries.shape[1]:,} follow")
    if count == 0:
        raise GraphFileError("holds no edges")
    return _with_mirror_images(entries, width) if mirrored else entries, (height, width)


def _kind(banner: _Row) -> tuple[str, bool]:
    """The type of the values, and whether the file leaves out one triangle."""
    number, line, words = banner
    if words[:2] == ["matrix", "array"]:
        raise line_error(number, line, "declares a dense array: save a sparse (coordinate) matrix")
    if len(words) != 4 or words[:2] != ["matrix", "coordinate"]:
        raise line_error(number, line, f"is not a banner like {_EXAMPLE!r}")
    for word, known in ((words[2], _VALUES), (words[3], _SYMMETRIES)):
        if word not in known:
            raise line_error(number, line, f"has {word!r} in place of one of: {', '.join(known)}")
    return words[2], words[3] != "general"


def _rows(text: str, start: int) -> Iterator[_Row]:
    for number, line in enumerate(text.rstrip("\x1a").split("\n"), start):
        if fields := line.partition("%")[0].partition("#")[0].split():
            yield number, line, fields


def _sizes(row: _Row, mirrored: bool) -> tuple[int, int, int]:
    number, line, fields = row
    if len(fields) != 3 or not all(map(_is_count, fields)):
        raise line_error(number, line, "must give the numbers of rows, columns and entries")
    height, width, count = map(int, fields)
    if max(height, width) > MAX_NODES or count > MAX_LINES:
        limits = f"{MAX_NODES:,} rows or columns and {MAX_LINES:,} entries"
        raise line_error(number, line, f"is over the limit of {limits}: use part of the graph")
    if mirrored and height != width:
        raise line_error(number, line, "is not square, but the banner declares a symmetry")
    return height, width, count


def _entries(rows: Iterator[_Row], field: str, height: int, width: int) -> NDArray[np.int64]:
    indices = array("q")
    least = 2 + _VALUES[field]
    for number, line, fields in rows:
        # Weights after the indices of a pattern are common, and no more needed than other values.
        if not least <= len(fields) <= max(least, 3):
            raise line_error(number, line, f"has {len(fields)} fields, but {field} needs {least}")
        for cell, name, size in ((fields[0], "row", height), (fields[1], "column", width)):
            if not (_is_count(cell) and 1 <= int(cell) <= size):
                problem = f"has the {name} {cell[:30]!r}, but {name}s run from 1 to {size}"
                raise line_error(number, line, problem)
            indices.append(int(cell) - 1)
    return np.array(indices, dtype=np.int64).reshape(-1, 2).T.copy()


def _is_count(cell: str) -> bool:
    return cell.isdecimal() and len(cell) < 100


def _with_mirror_images(entries: NDArray[np.int64], size: int) -> NDArray[np.int64]:
    images = entries[::-1, entries[0] != entries[1]]
    twice = np.isin(images[0] * size + images[1], entries[0] * size + entries[1])
    if twice.any():
        row, column = images[:, twice.argmax()] + 1
        raise GraphFileError(
            f"lists both ({row}, {column}) and ({column}, {row}), but its symmetry implies one "
            "from the other: keep one triangle, or write `general` in the banner"
        )
    return np.concatenate([entries, images], axis=1)
