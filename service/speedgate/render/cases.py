"""The columns that say which case a row is about: its benchmark, and one for each parameter."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from speedgate.model import Case, Direction, Quantity
from speedgate.model.metrics import METRIC_NAMES
from speedgate.render.figures import counts_instructions, listed
from speedgate.render.tables import Cell, Column, Table, flat_table

C = TypeVar("C", bound=Case)

MOST_MIXED = 3
"""Benchmarks with different parameters share a table if they have at most so many between them."""
MOST_COLUMNS = 6
"""With more parameters than this, those that never vary are written once, above the table."""


def by_parameters(cases: Iterable[C]) -> list[list[C]]:
    """Split cases into tables, so that no table is wide and mostly empty. The order is kept."""
    names: list[frozenset[str]] = []
    tables: list[list[C]] = []
    homes: dict[frozenset[str], list[C]] = {}
    for case in cases:
        own = frozenset(case.params)
        if own not in homes:
            roomy = (at for at, theirs in enumerate(names) if len(theirs | own) <= MOST_MIXED)
            if (at := next(roomy, len(names))) == len(names):
                names.append(own)
                tables.append([])
            names[at] |= own
            homes[own] = tables[at]
        homes[own].append(case)
    return tables


def parameter_names(cases: Iterable[Case]) -> list[str]:
    return list(dict.fromkeys(name for case in cases for name in case.params))


def parameter_text(case: Case, name: str) -> str:
    """Blank only if the case lacks the parameter."""
    return (str(case.params[name]) or '""') if name in case.params else ""


def benchmark_names(cases: Iterable[Case]) -> str:
    """Tells apart the tables that `by_parameters` made."""
    return listed(list(dict.fromkeys(case.name for case in cases)))


def metric_name(quantity: Quantity) -> str:
    """Instructions go by their unit, which says how they were counted."""
    if quantity.metric in quantity.unit and counts_instructions(quantity.unit):
        return quantity.unit
    if counts_instructions(quantity.unit):
        return f"{quantity.metric} ({quantity.unit})"
    return quantity.metric


def with_direction(title: str, direction: Direction) -> str:
    return f"{title} (higher is better)".lstrip() if direction is Direction.HIGHER else title


def metric_order(quantity: Quantity) -> int | None:
    """The metric's place among those that are shown side by side. None for any other metric."""
    return list(METRIC_NAMES).index(quantity.metric) if quantity.metric in METRIC_NAMES else None


class CaseColumns:
    """The first columns of a table of these cases. The parameter `without` gets none."""

    def __init__(self, cases: Sequence[Case], without: str | None = None) -> None:
        names = [name for name in parameter_names(cases) if name != without]
        fixed = []
        if len(names) > MOST_COLUMNS:
            fixed = [n for n in names if len({parameter_text(case, n) for case in cases}) == 1]
        settings = ", ".join(f"{name}={parameter_text(cases[0], name)}" for name in fixed)
        self.caption = f"In every row: {settings}." if fixed else ""
        self._columns = [
            Column(name, numeric=_all_numbers(cases, name), parameter=True)
            for name in names
            if name not in fixed
        ]

    def columns(self, first: Column, rest: Sequence[Column]) -> tuple[Column, ...]:
        """All of the table's columns. A parameter that is named like another column says so."""
        taken = {each.title.casefold() for each in (first, *rest)}
        own = (
            replace(each, title=f"{each.title} (parameter)")
            if each.title.casefold() in taken
            else each
            for each in self._columns
        )
        return (first, *own, *rest)

    def cells(self, case: Case) -> list[Cell]:
        """The cells that follow the benchmark's name."""
        return [Cell(parameter_text(case, column.title)) for column in self._columns]


def _all_numbers(cases: Iterable[Case], name: str) -> bool:
    return all(type(case.params.get(name, 0)) in (int, float) for case in cases)


def flat_cases(titles: Iterable[str], rows: Sequence[tuple[Case, Iterable[object]]]) -> Table:
    """A table for spreadsheets. The parameters come last, so that the other columns never move."""
    names = parameter_names(case for case, _ in rows)
    return flat_table(
        (*titles, *(f"param:{name}" for name in names)),
        ((*own, *(case.params.get(name) for name in names)) for case, own in rows),
    )
