"""The table model that every renderer draws. Its text is plain, and the renderer escapes it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from speedgate.render.figures import listed


class Tone(StrEnum):
    """A cell's colour. The words must say the same without it."""

    PLAIN = "plain"
    GOOD = "good"
    BAD = "bad"
    WARN = "warn"
    MUTED = "muted"


@dataclass(frozen=True)
class Column:
    title: str
    numeric: bool = False
    sort: str | None = None
    """The value of a page's `sort` parameter that a first click on the title asks for."""
    group: str = ""
    """A heading above this column and its neighbours, such as "threads=2"."""
    parameter: bool = False
    """It holds one of the cases' parameters."""
    answer: bool = False
    """What a reader looks for first. On a phone it comes right after the row's name."""


@dataclass(frozen=True)
class Cell:
    text: str = ""
    tone: Tone = Tone.PLAIN
    link: str | None = None
    """A page's address within the project, such as /series/7. Only HTML shows it."""
    tags: tuple["Cell", ...] = ()
    """Small words that follow the text. Only HTML shows them."""


@dataclass(frozen=True)
class Remark:
    """Text about one row that is too long for a cell."""

    subject: str
    text: str
    """The first line is the message. Any others are a traceback or a process's last output."""
    tone: Tone = Tone.PLAIN
    command: str | None = None


@dataclass(frozen=True)
class Table:
    title: str
    columns: tuple[Column, ...]
    rows: tuple[tuple[Cell, ...], ...]
    remarks: tuple[Remark, ...] = ()
    folded: bool = False
    """Of little interest: shown only on request."""
    caption: str = ""
    """What holds for every row. It is written above them."""

    @property
    def group_starts(self) -> list[int]:
        """The place of the first column, and of each whose group is not that of the one before."""
        groups = [column.group for column in self.columns]
        return [at for at, group in enumerate(groups) if at == 0 or group != groups[at - 1]]


@dataclass(frozen=True)
class Document:
    title: str
    tone: Tone
    lead: tuple[str, ...]
    tables: tuple[Table, ...]
    notes: tuple[str, ...] = ()
    url: str | None = None
    """The address of a page that shows the same."""


def merged_remarks(remarks: Iterable[Remark]) -> tuple[Remark, ...]:
    """One remark for each distinct text, however many rows have it."""
    alike: dict[str, list[Remark]] = {}
    for remark in remarks:
        alike.setdefault(remark.text, []).append(remark)
    return tuple(
        replace(group[0], subject=listed([each.subject for each in group]))
        for group in alike.values()
    )


def fields_of(owner: object, names: Iterable[str]) -> list[object]:
    return [getattr(owner, name, None) for name in names]


def flat_table(titles: Iterable[str], rows: Iterable[Iterable[object]]) -> Table:
    """Every value unrounded, for spreadsheets."""
    return table_of(
        [*titles], (["" if value is None else str(value) for value in row] for row in rows)
    )


def table_of(
    titles: Sequence[str], rows: Iterable[Iterable[str | Cell]], numeric: Collection[str] = ()
) -> Table:
    """A table without a title. `numeric` names the columns that hold figures."""
    columns = tuple(Column(title, numeric=title in numeric) for title in titles)
    cells = tuple(tuple(c if isinstance(c, Cell) else Cell(c) for c in row) for row in rows)
    return Table("", columns, cells)


def list_document(
    title: str, titles: Sequence[str], rows: Sequence[Sequence[str | Cell]]
) -> Document:
    """A document that is one plain list, such as that of the runs."""
    table = table_of(titles, rows, numeric=("run", "cases", "size", "alert"))
    return Document(title, Tone.PLAIN, (), (table,) if rows else ())
