"""The CSV of PyTorch's pr_time benchmarks: name, metric, value and perhaps a tolerance."""

from speedgate.importing.parsing.grid import Grid, openings, read_rows
from speedgate.importing.parsing.numbers import Numbers, is_number
from speedgate.importing.parsing.source import Source
from speedgate.importing.records import Batch, Provenance, Record
from speedgate.model import Refused
from speedgate.model.units import split_unit, unit_of

COLUMNS = ("name", "metric", "value", "tolerance")


def read(source: Source) -> list[Batch] | None:
    # It has no header, so it must begin with a result, or with a title that has no columns.
    wide = None
    for start, delimiter, cells in openings(source):
        filled = [cell for cell in cells if cell]
        if wide is not None and start > wide:
            break
        if len(filled) in (3, 4) and [*map(is_number, filled[1:])] in ([0, 1], [0, 1, 1]):
            if unit_of(filled[1]).known:
                break  # A table that has lost its header.
            margin = [""] * cells.index(filled[0])
            rows = read_rows(source, start, delimiter, [*margin, *COLUMNS[: len(filled)]])
            return [_batch(source, Grid({}, rows, delimiter))]
        if len(filled) > 2:
            wide = start
    return None


def _batch(source: Source, grid: Grid) -> Batch:
    numbers = Numbers.of(source, grid, COLUMNS[2:])
    records = []
    for row in grid.rows:
        if not (row["metric"] and "value" in row.cells):
            raise Refused(f"{row.where}: it needs a name, a metric and a value")
        metric, unit = split_unit(row["metric"])
        records.append(
            Record(
                where=row.where,
                suite="pr_time_benchmarks",
                name=row["name"],
                metric=metric,
                unit=source.labels.unit or unit,
                value=numbers.read(row.where, row["value"]),
            )
        )
    return Batch(Provenance(tool="pytorch-pr-time"), records, timings=False)
