"""Find a plain table in CSV or JSON, and map its columns to our names."""

import json
import re
from dataclasses import replace
from typing import Any

from speedgate.importing.parsing.grid import Grid, GridRow, find_grid, key_of, openings
from speedgate.importing.parsing.numbers import ABSENT, is_number
from speedgate.importing.parsing.source import MAX_LINES, Source, limit
from speedgate.model import Refused, Status
from speedgate.model.units import split_unit, unit_of

HEADINGS = {
    "name": ("name", "benchmark", "benchmark_name", "test", "test_name", "case"),
    "value": ("value", "median", "mean", "result", "time", "duration"),
    "unit": ("unit", "units"),
    "commit": ("commit", "sha", "commit_id", "commit_sha", "commit_hash", "revision"),
    "date": ("date", "timestamp", "datetime", "commit_date"),
    "params": ("params", "parameters"),
} | {
    name: (name,)
    for name in ("suite", "metric", "baseline", "direction", "branch", "testbed", "status", "range")
}
NEEDED = ("name", "value")
STATUSES = (
    dict.fromkeys(("failed", "fail", "failure", "error", "errored", "crash"), Status.FAILED)
    | dict.fromkeys(("crashed", "timeout", "timed out", "killed", "oom"), Status.FAILED)
    | dict.fromkeys(("skipped", "skip", "not run", "cancelled", "canceled"), Status.SKIPPED)
    | dict.fromkeys(("xfail", "xfailed", "disabled"), Status.SKIPPED)
    | {"incorrect": Status.INCORRECT}
)
THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
WITH_UNIT = re.compile(r"(.*\d)\s*([^\d\s.,].*)")


def find_table(source: Source) -> Grid | None:
    grid = _from_json(source) or find_grid(source, lambda keys: bool(_columns(keys)))
    if grid is None:
        return None
    columns = _columns(list(grid.columns))
    unit = split_unit(grid.columns[columns["value"]])[1] or source.labels.unit or ""
    if source.json is None:
        _check_shifts(grid, columns["value"])
    grid = replace(grid, rows=[_row(row, columns, unit) for row in grid.rows])
    _check_columns(source, grid, columns)
    return grid


def why_not(source: Source) -> str | None:
    """If a file is almost a table, say which column it lacks."""
    headers = [(f"line {index + 1}", cells) for index, _, cells in openings(source)]
    headers += [("entry 1", list(item)) for item in source.items[:1] if isinstance(item, dict)]
    for where, cells in headers:
        known = _known_columns([key_of(cell) for cell in cells])
        if len(known) > 1 and (lacking := [key for key in NEEDED if key not in known]):
            return f"{where}: the table has no column {lacking[0]!r}: rename one, or add it"
    return None


def _columns(keys: list[str]) -> dict[str, str]:
    """Map our column names to the table's keys. Empty unless it has both names and values."""
    found = _known_columns(keys)
    return found if all(key in found for key in NEEDED) else {}


def _known_columns(keys: list[str]) -> dict[str, str]:
    bare = {key_of(split_unit(key)[0]): key for key in keys} | {key: key for key in keys}
    return {
        column: bare[spelling]
        for column, spellings in HEADINGS.items()
        for spelling in reversed(spellings)
        if spelling in bare
    }


def _from_json(source: Source) -> Grid | None:
    items = source.items
    if isinstance(source.json, dict) and not _is_row(source.json):
        lists = [each for each in source.json.values() if isinstance(each, list)]
        items = next((each for each in lists if any(map(_is_row, each[:100]))), [])
    if source.json == []:
        return Grid({"name": "name", "value": "value"}, [])
    if not any(map(_is_row, items[:100])):
        return None
    limit(len(items), MAX_LINES, "rows")
    headings: dict[str, str] = {}
    rows = []
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise Refused(f"entry {number}: it is not an object with a name, a value and a unit")
        for heading in item.keys() - headings.keys():
            headings[heading] = key_of(heading)
        cells = {
            headings[heading]: _text(value, headings[heading]) for heading, value in item.items()
        }
        rows.append(GridRow(f"entry {number}", cells))
    return Grid({key: heading for heading, key in sorted(headings.items())}, rows)


def _is_row(item: object) -> bool:
    return isinstance(item, dict) and bool(_columns([key_of(key) for key in item]))


def _text(value: Any, key: str) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float) and key not in HEADINGS["name"] and THOUSANDS.fullmatch(f"{value}"):
        # Write 1.234 as 1.2340, which cannot be mistaken for a thousand and more.
        return f"{value}0"
    return "" if value is None else json.dumps(value)


def _row(row: GridRow, columns: dict[str, str], unit: str) -> GridRow:
    """The row with our column names, and with its unit filled in."""
    cells = {column: row[key] for column, key in columns.items()}
    if columns["value"] not in row.cells:
        raise Refused(f"{row.where}: it has no value: is it cut short?")
    value = cells["value"]
    if len(value) < 100 and not is_number(value) and (parts := WITH_UNIT.fullmatch(value)):
        own, stated = unit_of(parts[2]), cells.get("unit")
        if (own.known or own.name == "%") and (not stated or unit_of(stated).name == own.name):
            cells["value"], cells["unit"] = parts.groups()
    cells["unit"] = cells.get("unit") or unit
    return GridRow(row.where, cells)


def _check_shifts(grid: Grid, value: str) -> None:
    """Refuse a row whose value is no number because its cells are in the wrong columns."""
    sound = [row for row in grid.rows if is_number(row[value])]
    odd = [row for row in grid.rows if row[value] and not is_number(row[value])]
    if not (sound and odd):
        return
    wordy = [key for key in grid.columns if not any(is_number(row[key]) for row in sound)]
    width = min(len(row.cells) for row in sound)
    for row in odd:
        known = row[value].casefold() in ABSENT or row[value].casefold() in STATUSES
        if known or WITH_UNIT.fullmatch(row[value][:100]):
            continue
        if len(row.cells) < width or any(is_number(row[key]) for key in wordy):
            raise Refused(
                f"{row.where}: {row[value][:50]!r} is not a number: are the row's cells shifted?"
            )


def _check_columns(source: Source, grid: Grid, columns: dict[str, str]) -> None:
    """Refuse empty cells that could be misread: a merged cell, or a row that was cut short."""
    valued = [row for row in grid.rows if is_number(row["value"])]
    words = (row for row in grid.rows if row["value"].casefold() not in {*ABSENT, *STATUSES})
    if not valued and (row := next(words, None)):
        raise Refused(f"{row.where}: {row['value'][:50]!r} is not a number, and no other value is")
    in_json = source.json is not None and "unit" in columns
    for row in valued:
        if not (row["unit"] or in_json or row["metric"]):
            raise Refused(f"{row.where}: it has no unit: put one in a unit column, or give --unit")
        if row["unit"] != "1" and is_number(row["unit"]):
            raise Refused(
                f"{row.where}: its unit is the number {row['unit'][:50]}: are its cells shifted? "
                "Put quotes around a value that holds a comma"
            )
    for column in ("commit", "date"):
        gaps = [row for row in valued if not row[column]]
        if gaps and len(gaps) < len(valued) and not getattr(source.labels, column):
            raise Refused(f"{gaps[0].where}: it has no {column}, as other rows do: fill it in")
    unused = grid.columns.keys() - {*columns.values(), "extra"}
    if unused:
        names = ", ".join(sorted(grid.columns[key] for key in unused)[:10])
        source.notes.append(f"these columns are ignored: {names}")
