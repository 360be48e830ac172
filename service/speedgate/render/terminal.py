"""Render for a terminal, or as plain text for a pipe."""

import io
import itertools
import textwrap
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from speedgate.render.tables import Document, Table, Tone
from speedgate.render.terms import legend
from speedgate.render.text import printable

STYLES = {
    Tone.PLAIN: "",
    Tone.GOOD: "green",
    Tone.BAD: "red",
    Tone.WARN: "yellow",
    Tone.MUTED: "dim",
}
UNLIMITED = 10_000


def terminal(
    document: Document, *, width: int | None = None, colour: bool = False, unfold: bool = False
) -> str:
    output = io.StringIO()
    console = Console(file=output, width=width or UNLIMITED, force_terminal=colour, soft_wrap=True)
    console.print(Text(printable(document.title), f"bold {STYLES[document.tone]}"))
    for line in document.lead:
        console.print(_text(line))
    for table in document.tables:
        console.print()
        if table.folded and not unfold:
            console.print(_text(f"{table.title} (--all lists them)", Tone.MUTED))
        else:
            _print_table(console, table)
    notes = [*document.notes, *legend(document, unfolded=unfold), *filter(None, [document.url])]
    if notes:
        console.print()
    for note in notes:
        console.print(_text(note))
    return "".join(f"{line.rstrip()}\n" for line in output.getvalue().splitlines())


def _text(text: str, tone: Tone = Tone.PLAIN) -> Text:
    return Text(printable(text), STYLES[tone])


def _print_table(console: Console, table: Table) -> None:
    if table.title:
        console.print(Text(printable(table.title), "bold"))
    if table.caption:
        console.print(_text(table.caption))
    for number, part in enumerate(_parts(table, console.width)):
        if number:
            console.print()
        console.print(_grid(table, part, console.width), soft_wrap=False, crop=False)
    for remark in table.remarks:
        first, _, rest = remark.text.partition("\n")
        console.print(_text(f"{remark.subject}: {first}", remark.tone))
        for detail in filter(None, (rest, remark.command and f"$ {remark.command}")):
            console.print(_text(textwrap.indent(detail, "    "), Tone.MUTED))


def _parts(table: Table, width: int) -> list[list[int]]:
    """The columns to print together. Groups that do not fit side by side go below one another."""
    bounds = itertools.pairwise([*table.group_starts, len(table.columns)])
    names, *groups = (list(range(start, end)) for start, end in bounds)
    parts = [names]
    for group in groups:
        if parts[-1] != names and _width(table, parts[-1] + group) > width:
            parts.append(names)
        parts[-1] = parts[-1] + group
    return parts


def _group_above(table: Table, at: int) -> str:
    """A group's heading stands above its first column."""
    return table.columns[at].group if at in table.group_starts else ""


def _widest(table: Table, at: int) -> int:
    return max((len(row[at].text) for row in table.rows), default=0)


def _width(table: Table, part: Sequence[int]) -> int:
    """What these columns take if nothing folds."""
    return 2 * (len(part) - 1) + sum(
        max(_widest(table, at), len(table.columns[at].title), len(_group_above(table, at)))
        for at in part
    )


def _grid(table: Table, part: Sequence[int], width: int) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    narrow = _width(table, part) > width
    for at in part:
        column, widest = table.columns[at], _widest(table, at)
        title = column.title.replace(" ", "\n") if narrow else column.title
        # On a narrow screen names and headings fold, and figures stay whole.
        grid.add_column(
            _text("\n".join(filter(None, (_group_above(table, at), title)))),
            justify="right" if column.numeric else "left",
            overflow="fold",
            no_wrap=column.numeric,
            min_width=widest if column.numeric else min(widest, 9),
        )
    for row in table.rows:
        grid.add_row(*(_text(row[at].text, row[at].tone) for at in part))
    return grid
