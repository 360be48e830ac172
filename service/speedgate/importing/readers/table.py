"""A plain CSV or JSON table. github-action-benchmark's custom JSON is one."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from speedgate._benchmark import CANDIDATE
from speedgate.child.naming import plain, scalar
from speedgate.importing.parsing.columns import STATUSES, find_table
from speedgate.importing.parsing.dates import date_column
from speedgate.importing.parsing.grid import GridRow
from speedgate.importing.parsing.numbers import ABSENT, Numbers, is_number
from speedgate.importing.parsing.ranges import spread_of
from speedgate.importing.parsing.source import MAX_LINES, Source, limit, parse_json
from speedgate.importing.records import Batch, Provenance, Record
from speedgate.model import SECONDS, TIME, Direction, Params, Refused, Status
from speedgate.model.units import split_unit, unit_of

SUITE = "benchmarks"
DIRECTIONS = dict.fromkeys(("lower", "low", "smaller", "less", "down", "min"), Direction.LOWER) | (
    dict.fromkeys(("higher", "high", "bigger", "larger", "more", "up", "max"), Direction.HIGHER)
)
FINE = {
    "ok",
    "pass",
    "passed",
    "success",
    "successful",
    "succeeded",
    "done",
    "completed",
    "finished",
}


def read(source: Source) -> list[Batch] | None:
    grid = find_table(source)
    if grid is None:
        return None
    rows = grid.rows
    numbers = Numbers.of(source, grid, ("value", "baseline"))
    dates = date_column(
        ((row.where, row["date"]) for row in rows if row["date"]), source.labels.date_order
    )
    batches: dict[object, Batch] = {}
    for row in rows:
        date = dates.get(row["date"])
        # Rows that each have their own timestamp still belong to one run.
        when = date.date() if date and row["commit"] else date
        key = (row["commit"].lower(), when, row["branch"], row["testbed"])
        if key not in batches:
            batches[key] = Batch(_origin(row, date), [], timings=False)
        batches[key].records.extend(_records(row, numbers))
    found = [_with_references(batch) for batch in batches.values()]
    return found or [Batch(Provenance(tool="table"), [])]


def _origin(row: GridRow, date: datetime | None) -> Provenance:
    commit = row["commit"]
    if re.fullmatch(r"\d[.,]\d+E\+\d+", commit):
        raise Refused(
            f"{row.where}: a spreadsheet made the number {commit} of a commit: restore it"
        )
    return Provenance(
        tool="table", commit=commit, date=date, branch=row["branch"], testbed=row["testbed"] or None
    )


def _records(row: GridRow, numbers: Numbers) -> Iterator[Record]:
    status = STATUSES.get(row["value"].casefold()) or _status(row)
    value = None if status else numbers.read(row.where, row["value"])
    metric, baseline = row["metric"], row["baseline"]
    record = Record(
        where=row.where,
        suite=row["suite"] or SUITE,
        name=row["name"],
        params=_params(row),
        metric=TIME if metric.casefold() == TIME else metric or None,
        unit=row["unit"]
        or (split_unit(metric)[1] if metric or is_number(row["value"]) else SECONDS),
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
    """If `baseline` names another row, use that row as the baseline's measurement."""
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
        limit(len(records), 2 * MAX_LINES, "values")
    return replace(batch, records=records)


def _address(record: Record, name: str) -> tuple[str, ...]:
    return record.suite, name, repr(record.params), record.metric or unit_of(record.unit).metric


def _status(row: GridRow) -> Status | None:
    """An unknown word may mean a failure, so it is not read as a success."""
    text = row["status"].casefold()
    status = STATUSES.get(re.sub("[_-]", " ", text))
    if not (status or text in FINE or text in ABSENT):
        raise Refused(
            f"{row.where}: {row['status'][:50]!r} is not a status: "
            "write ok, failed, skipped or incorrect"
        )
    return status


def _direction(row: GridRow) -> Direction | None:
    if not (text := row["direction"].casefold()):
        return None
    word = re.sub(r"^custom|[ _-]?(is)?[ _-]?better$|imi[sz]e$", "", text[:50])
    if word not in DIRECTIONS:
        raise Refused(f"{row.where}: {text[:50]!r} is not a direction: write lower or higher")
    return DIRECTIONS[word]


def _params(row: GridRow) -> Params:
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
