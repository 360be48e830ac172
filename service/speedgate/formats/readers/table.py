"""A plain CSV or JSON table. github-action-benchmark's custom JSON is one."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from speedgate._benchmark import CANDIDATE
from speedgate.formats.readers import _dates
from speedgate.formats.readers._grid import Grid, Row, find_grid, key_of
from speedgate.formats.readers._numbers import ABSENT, Numbers, is_number
from speedgate.formats.readers._ranges import spread_of
from speedgate.formats.readers._records import Batch, Origin, Record, plain, scalar
from speedgate.formats.readers._source import Source, parse_json
from speedgate.formats.readers._units import split_unit, unit_of
from speedgate.model import TIME, Direction, Params, Refused, Status

SUITE = "benchmarks"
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
DIRECTIONS = dict.fromkeys(("lower", "low", "smaller", "less", "down", "min"), Direction.LOWER) | (
    dict.fromkeys(("higher", "high", "bigger", "larger", "more", "up", "max"), Direction.HIGHER)
)
STATUSES = (
    dict.fromkeys(("failed", "fail", "failure", "error", "crashed", "timeout"), Status.FAILED)
    | dict.fromkeys(("skipped", "skip"), Status.SKIPPED)
    | {"incorrect": Status.INCORRECT}
)
WITH_UNIT = re.compile(r"(.*\d)\s*([^\d\s.,].*)")


def read(source: Source) -> list[Batch] | None:
    grid = _from_json(source) or find_grid(source, lambda keys: bool(_columns(keys)))
    if grid is None:
        return None
    columns = _columns(list(grid.columns))
    heading = grid.columns[columns["value"]]
    unit = source.labels.unit or split_unit(heading)[1]
    rows = [_row(row, columns, unit) for row in grid.rows]
    grid = replace(grid, rows=rows)
    numbers = Numbers.of(source, grid, ("value", "baseline"))
    dates = _dates.column(
        ((row.where, row["date"]) for row in rows if row["date"]), source.labels.date_order
    )
    _check_columns(source, grid, columns)
    batches: dict[object, Batch] = {}
    for row in rows:
        date = dates.get(row["date"])
        # Rows that were stamped one by one, as they were measured, are still one run.
        when = date.date() if date and row["commit"] else date
        key = (row["commit"].lower(), when, row["branch"], row["testbed"])
        if key not in batches:
            batches[key] = Batch(_origin(row, date), [])
        batches[key].records.extend(_records(row, numbers))
    found = [_with_references(batch) for batch in batches.values()]
    return found or [Batch(Origin(tool="table"), [])]


def _columns(keys: list[str]) -> dict[str, str]:
    """The key of each column that we use. Nothing, unless there are names and values."""
    bare = {key_of(split_unit(key)[0]): key for key in keys} | {key: key for key in keys}
    found = {
        column: bare[spelling]
        for column, spellings in HEADINGS.items()
        for spelling in reversed(spellings)
        if spelling in bare
    }
    return found if {"name", "value"} <= found.keys() else {}


def _from_json(source: Source) -> Grid | None:
    items = source.items
    if isinstance(source.json, dict) and not _is_row(source.json):
        lists = [each for each in source.json.values() if isinstance(each, list)]
        items = next((each for each in lists if any(map(_is_row, each[:100]))), [])
    if source.json == []:
        return Grid({"name": "name", "value": "value"}, [])
    if not any(map(_is_row, items[:100])):
        return None
    headings: dict[str, str] = {}
    rows = []
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise Refused(f"entry {number}: it is not an object with a name, a value and a unit")
        for heading in item.keys() - headings.keys():
            headings[heading] = key_of(heading)
        cells = {headings[heading]: _text(value) for heading, value in item.items()}
        rows.append(Row(f"entry {number}", cells))
    return Grid({key: heading for heading, key in sorted(headings.items())}, rows)


def _is_row(item: object) -> bool:
    return isinstance(item, dict) and bool(_columns([key_of(key) for key in item]))


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    return "" if value is None else json.dumps(value)


def _row(row: Row, columns: dict[str, str], unit: str) -> Row:
    """With our own names for its columns, and its unit in place."""
    cells = {column: row[key] for column, key in columns.items()}
    if columns["value"] not in row.cells:
        raise Refused(f"{row.where}: it has no value: is it cut short?")
    value = cells["value"]
    if len(value) < 100 and not is_number(value) and (parts := WITH_UNIT.fullmatch(value)):
        own, stated = unit_of(parts[2]), cells.get("unit")
        if (own.known or own.name == "%") and (not stated or unit_of(stated).name == own.name):
            cells["value"], cells["unit"] = parts.groups()
    cells["unit"] = cells.get("unit") or unit
    return Row(row.where, cells)


def _check_columns(source: Source, grid: Grid, columns: dict[str, str]) -> None:
    """A gap may be a merged cell or a row that was cut short, and either would be misread."""
    valued = [row for row in grid.rows if is_number(row["value"])]
    in_json = source.json is not None and "unit" in columns
    for row in valued:
        if not (row["unit"] or in_json or row["metric"]):
            raise Refused(f"{row.where}: it has no unit: put one in a unit column, or give --unit")
    for column in ("commit", "date"):
        gaps = [row for row in valued if not row[column]]
        if gaps and len(gaps) < len(valued) and not getattr(source.labels, column):
            raise Refused(f"{gaps[0].where}: it has no {column}, as other rows do: fill it in")
    unused = grid.columns.keys() - {*columns.values(), "extra"}
    if unused:
        names = ", ".join(sorted(grid.columns[key] for key in unused)[:10])
        source.notes.append(f"these columns are ignored: {names}")


def _origin(row: Row, date: datetime | None) -> Origin:
    commit = row["commit"]
    if re.fullmatch(r"\d[.,]\d+E\+\d+", commit):
        raise Refused(
            f"{row.where}: a spreadsheet made the number {commit} of a commit: restore it"
        )
    return Origin(
        tool="table", commit=commit, date=date, branch=row["branch"], testbed=row["testbed"] or None
    )


def _records(row: Row, numbers: Numbers) -> Iterator[Record]:
    status = STATUSES.get(row["value"].casefold()) or STATUSES.get(row["status"].casefold())
    value = None if status else numbers.read(row.where, row["value"])
    metric, baseline = row["metric"], row["baseline"]
    record = Record(
        where=row.where,
        suite=row["suite"] or SUITE,
        name=row["name"],
        params=_params(row),
        metric=TIME if metric.casefold() == TIME else metric or None,
        unit=row["unit"] or (split_unit(metric)[1] if metric or value == value else "s"),
        value=value,
        spread=spread_of(row["range"], value or 0, row["unit"]),
        status=status or Status.OK,
        direction=_direction(row),
    )
    if baseline.casefold() in ABSENT or baseline.casefold() == CANDIDATE:
        yield record
    elif is_number(baseline):
        yield record
        value = numbers.read(row.where, baseline)
        yield replace(record, baseline="baseline", value=value, spread=None)
    else:
        yield replace(record, baseline=baseline)


def _with_references(batch: Batch) -> Batch:
    """Where `baseline` holds the name of another row, that row is the baseline's measurement."""
    if not any(record.baseline for record in batch.records):
        return batch
    by_name: dict[tuple[str, ...], list[Record]] = {}
    for record in batch.records:
        by_name.setdefault(_address(record, record.name), []).append(record)
    records = []
    for group in by_name.values():
        other = group[0].baseline
        theirs = by_name.get(_address(group[0], other or ""), [])
        if theirs and all(record.baseline == other for record in group):
            records += [replace(record, baseline=None) for record in group]
            if theirs is not group:
                records += [replace(each, name=group[0].name, baseline=other) for each in theirs]
        else:
            records += group
    return Batch(batch.origin, records)


def _address(record: Record, name: str) -> tuple[str, ...]:
    return record.suite, name, repr(record.params), record.metric or unit_of(record.unit).metric


def _direction(row: Row) -> Direction | None:
    if not (text := row["direction"].casefold()):
        return None
    word = re.sub(r"^custom|[ _-]?(is)?[ _-]?better$|imi[sz]e$", "", text[:50])
    if word not in DIRECTIONS:
        raise Refused(f"{row.where}: {text[:50]!r} is not a direction: write lower or higher")
    return DIRECTIONS[word]


def _params(row: Row) -> Params:
    if not (text := row["params"]):
        return {}
    if text.startswith("{"):
        try:
            params: Params = parse_json(text)
        except Refused as error:
            raise Refused(f"{row.where}: params: {error}") from None
        if all(map(plain, params.values())):
            return params
    else:
        pairs = [pair.partition("=") for pair in re.split("[,;]", text)]
        if all(key.strip() and sign for key, sign, _ in pairs):
            return {key.strip(): scalar(value.strip()) for key, _, value in pairs}
    raise Refused(f"{row.where}: {text[:50]!r} are not parameters: write them as n=10,kind=dense")
