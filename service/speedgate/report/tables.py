"""What every rendering draws. All text here is plain; a renderer escapes it."""

from dataclasses import dataclass
from enum import StrEnum


class Tone(StrEnum):
    """What a colour may add to words that say the same."""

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
    """Its first line stands alone; any others are a traceback or a process's last output."""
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


@dataclass(frozen=True)
class Document:
    title: str
    tone: Tone
    lead: tuple[str, ...]
    tables: tuple[Table, ...]
    notes: tuple[str, ...] = ()
