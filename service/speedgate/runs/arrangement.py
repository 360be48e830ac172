"""Arrange results in a table: a row for each case, and blocks of figures side by side."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from speedgate.model import Refused, Result, Run
from speedgate.model.errors import unknown
from speedgate.render.cases import (
    CaseColumns,
    by_parameters,
    metric_name,
    metric_order,
    parameter_names,
    parameter_text,
)
from speedgate.render.tables import Cell, Column, Remark, Table
from speedgate.runs.outline import Average


@dataclass(frozen=True)
class Arrangement:
    """What the reader asked of a run's tables."""

    across: str | None = None
    """A parameter whose values are spread across the columns."""
    links: Mapping[str, str] | None = None
    """On a page: the address of each of its results, by `quantity_key`. Other rows are left out."""
    told: Collection[str] = ()
    """The titles of the results whose messages are shown elsewhere."""
    averages: Mapping[str, Average] | None = None
    """Each suite's average speedup, if the tables are given only a part of its results."""

    def link(self, result: Result) -> str | None:
        return self.links.get(result.quantity_key) if self.links else None


@dataclass(frozen=True, kw_only=True)
class ResultTable(Table):
    results: tuple[tuple[Result, ...], ...]
    """What each row shows. A row that continues the one above it has none."""


class Block(Protocol):
    """The columns that hold the figures of some results, all of one metric and unit."""

    columns: Sequence[Column]

    def rows(self, result: Result) -> list[list[Cell]]:
        """One row, or more if the block is its table's only one. They may end early."""


MakeBlock = Callable[[Sequence[Result], int], Block]
"""Takes a block's results, and the number of blocks side by side: 0 if nothing is spread."""
Remarks = Callable[[Iterable[Result]], tuple[Remark, ...]]


def check_across(run: Run, across: str | None) -> None:
    """A run that is under way may yet measure a case with that parameter."""
    if across and run.status.over and across not in (names := parameter_names(run.results)):
        raise Refused(f"in run {run.id}, {unknown('parameter', across, names)}", "across")


def result_tables(
    title: str, results: Sequence[Result], block: MakeBlock, remarks: Remarks, view: Arrangement
) -> list[ResultTable]:
    """Tables of one suite, under one title. With `view.across`, they must have one metric."""
    spread = [each for each in results if view.across in each.params]
    others = [each for each in results if view.across not in each.params]
    tables = [_table(part, view.across, block, remarks, view) for part in by_parameters(spread)]
    tables += [_table(part, None, block, remarks, view) for part in by_parameters(others)]
    shown = [each for each in tables if each.rows]
    return [replace(each, title=title) for each in shown[:1]] + shown[1:]


def _table(
    results: Sequence[Result],
    across: str | None,
    make_block: MakeBlock,
    remarks: Remarks,
    view: Arrangement,
) -> ResultTable:
    members: dict[Hashable, list[Result]] = {}
    lines: dict[Hashable, dict[Hashable, Result]] = {}
    for result in results:
        place = repr(result.params[across]) if across else (result.metric, result.unit)
        rest = frozenset((name, repr(v)) for name, v in result.params.items() if name != across)
        members.setdefault(place, []).append(result)
        lines.setdefault((result.name, rest), {})[place] = result
    places = sorted(members, key=lambda place: _block_order(members[place][0], across))
    abreast = len(places) if across or len(places) > 1 else 0
    # The values of a parameter share a unit, so that they can be compared along a row.
    shared = make_block(results, abreast) if across else None
    blocks = {place: shared or make_block(members[place], abreast) for place in places}
    columns = [
        replace(column, group=_heading(members[place][0], across), sort=None) if abreast else column
        for place, block in blocks.items()
        for column in block.columns
    ]
    cases = CaseColumns(results, without=across)
    rows: list[tuple[Cell, ...]] = []
    shown: list[tuple[Result, ...]] = []
    for line in lines.values():
        link = next(filter(None, map(view.link, line.values())), None)
        if view.links is not None and link is None:
            continue
        first = next(iter(line.values()))
        names = [Cell(first.name, link=link), *cases.cells(first)]
        parts = [_figures(b, line.get(place), view, abreast) for place, b in blocks.items()]
        rows.append((*names, *(cell for part in parts for cell in part[0])))
        rows += [(*[Cell()] * len(names), *row) for row in parts[0][1:]]
        shown += [tuple(line.values()), *[()] * len(parts[0][1:])]
    return ResultTable(
        title="",
        columns=cases.columns(Column("case", sort="case"), columns),
        rows=tuple(rows),
        remarks=remarks(each for line in shown for each in line if each.title not in view.told),
        caption=cases.caption,
        results=tuple(shown),
    )


def _figures(
    block: Block, result: Result | None, view: Arrangement, abreast: int
) -> list[list[Cell]]:
    rows = block.rows(result) if result else [[]]
    rows = [row + [Cell()] * (len(block.columns) - len(row)) for row in rows]
    if result and abreast:  # The row's name can lead to only one of its results.
        at = next((at for at, cell in enumerate(rows[0]) if cell.text), 0)
        rows[0][at] = replace(rows[0][at], link=view.link(result))
    return rows


def _block_order(first: Result, across: str | None) -> float:
    """Numbers ascend. Other values of a parameter follow them, in the order that they came in."""
    if across is None:
        return metric_order(first) or 0
    value = first.params[across]
    return value if isinstance(value, int | float) else float("inf")


def _heading(first: Result, across: str | None) -> str:
    return f"{across}={parameter_text(first, across)}" if across else metric_name(first)
