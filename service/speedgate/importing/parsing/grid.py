"""Rows and cells of delimited text, as people, spreadsheets and shells save it."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from speedgate.importing.parsing.source import MAX_VALUES, Source, limit
from speedgate.model import Refused

DELIMITERS = ",;\t|"
PREAMBLE = 200
"""How many lines may precede the header, not counting blank ones."""
MAX_COLUMNS = 1000
FIGURE = re.compile(r"[-+]?\d[\d.,]*")
TOTAL = re.compile(r"(grand )?(total|sum|average|geomean)s?:?", re.I)


@dataclass(frozen=True, slots=True)
class GridRow:
    where: str
    cells: dict[str, str]
    """By the keys of their headings."""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")


@dataclass(frozen=True)
class Grid:
    columns: dict[str, str]
    """Maps each heading's normalised key to its spelling in the file."""
    rows: list[GridRow]
    delimiter: str = ","
    preamble: str = ""


def key_of(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.strip(" \t#*:").casefold())


def find_grid(source: Source, is_header: Callable[[list[str]], bool]) -> Grid | None:
    """The table under the first line whose keys pass the test."""
    for start, delimiter, cells in openings(source):
        keys = [key_of(cell) for cell in cells]
        if is_header(keys):
            for key in filter(None, keys):
                if keys.count(key) > 1:
                    raise Refused(f"line {start + 1}: there are two columns {key!r}: rename one")
            columns = {key: cell for key, cell in zip(keys, cells, strict=True) if key}
            rows = read_rows(source, start + 1, delimiter, keys)
            return Grid(columns, rows, delimiter, "\n".join(source.lines[:start]))
    return None


def openings(source: Source) -> Iterator[tuple[int, str, list[str]]]:
    """Yield the candidate headers: each early line's index, delimiter and cells."""
    filled = (pair for pair in enumerate(source.lines) if pair[1].strip(f" {DELIMITERS}"))
    delimiters = DELIMITERS
    for _, (index, line) in zip(range(PREAMBLE), filled, strict=False):
        if declared := re.fullmatch(r'"?sep=(.)"?[,;\t]*', line.strip(" "), re.I):
            delimiters = declared[1].strip('" ') or DELIMITERS
        for delimiter in delimiters:
            if 0 < line.count(delimiter) < MAX_COLUMNS and len(line) < csv.field_size_limit():
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
                yield index, delimiter, [cell.strip() for cell in cells]


def read_rows(source: Source, start: int, delimiter: str, keys: Sequence[str]) -> list[GridRow]:
    """Read the rows, skipping blank rows, rules, comments, repeated headers and closing remarks."""
    limit(source.text.count(delimiter), MAX_VALUES, "cells")
    rows: list[GridRow] = []
    remarks: list[GridRow] = []
    apart = False
    for number, cells in _split(source.lines, start, delimiter):
        filled = [cell for cell in cells if cell]
        if not "".join(filled).strip("-=:") or _is_comment(cells, filled):
            apart = bool(rows)
            continue
        if key_of(cells[0]) == keys[0] and _is_header(cells, keys):
            continue
        row = GridRow(f"line {number}", dict(zip(keys, cells, strict=False)))
        if len(filled) == 1 and (other := _other_delimiter(filled[0], len(keys))):
            raise Refused(
                f"{row.where}: its cells are divided by {other!r}, and the table's by "
                f"{delimiter!r}: use one throughout"
            )
        # A last line without a line end may be a truncated row, so it is not taken for a remark.
        if len(filled) == 1 and (apart or (" " in filled[0] and number < len(source.lines))):
            remarks.append(row)
        elif any(cells[len(keys) :]):
            raise Refused(
                f"{row.where}: it has {len(cells)} cells and the table has {len(keys)} columns: "
                f"put quotes around any cell that holds {delimiter!r}"
            )
        else:
            rows += [*remarks, row]
            remarks, apart = [], False
    if len(rows) > 1 and _is_total(rows):
        remarks.insert(0, rows.pop())
    source.notes.extend(f"{row.where} is taken for a remark, not a result" for row in remarks[:3])
    return rows


def _split(lines: Sequence[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line number, and its cells."""
    # Append an empty line. An unclosed quote swallows it, which reveals the fault.
    ended = (f"{line}\n" for line in (*lines[start:], ""))
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True)
    number = start + 1
    try:
        for cells in reader:
            if cells and start + reader.line_num > len(lines):
                raise Refused(f"line {number}: a quote is never closed")
            yield number, [cell.strip() for cell in cells]
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise Refused(f"line {number}: {error}. Is a quote left open?") from None


def _other_delimiter(text: str, columns: int) -> str | None:
    """Another delimiter that would split this apparent remark into a full row, if there is one."""
    for delimiter in DELIMITERS:
        cells = text.split(delimiter)
        if len(cells) == columns > 1 and any(FIGURE.fullmatch(cell.strip()) for cell in cells):
            return delimiter
    return None


def _is_total(rows: Sequence[GridRow]) -> bool:
    """Whether the last row is a total. Unlike a benchmark called `total`, it has empty cells."""
    last = rows[-1]
    first = next((cell for cell in last.cells.values() if cell), "")
    always = (key for key in rows[0].cells if all(row[key] for row in rows[:-1]))
    return bool(TOTAL.fullmatch(first)) and not all(last[key] for key in always)


def _is_comment(cells: Sequence[str], filled: Sequence[str]) -> bool:
    return cells[0].startswith("# ") or (cells[0].startswith(("#", "```")) and len(filled) == 1)


def _is_header(cells: Sequence[str], keys: Sequence[str]) -> bool:
    return [key_of(cell) for cell in cells if cell] == [key for key in keys if key]
