"""Render for a terminal, or as plain text for a pipe."""

import io
import textwrap

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from speedgate.render.tables import Document, Table, Tone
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
    if document.notes:
        console.print()
    for note in document.notes:
        console.print(_text(note))
    return "".join(f"{line.rstrip()}\n" for line in output.getvalue().splitlines())


def _text(text: str, tone: Tone = Tone.PLAIN) -> Text:
    return Text(printable(text), STYLES[tone])


def _print_table(console: Console, table: Table) -> None:
    if table.title:
        console.print(Text(printable(table.title), "bold"))
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    widths = [max(len(cell.text) for cell in cells) for cells in zip(*table.rows, strict=True)]
    titles = [column.title for column in table.columns]
    if sum(map(max, widths, map(len, titles))) + 2 * (len(titles) - 1) > console.width:
        titles = [title.replace(" ", "\n") for title in titles]
    for column, title, widest in zip(table.columns, titles, widths, strict=True):
        # On a narrow screen names and headings fold, and figures stay whole.
        grid.add_column(
            _text(title),
            justify="right" if column.numeric else "left",
            overflow="fold",
            no_wrap=column.numeric,
            min_width=widest if column.numeric else min(widest, 9),
        )
    for row in table.rows:
        grid.add_row(*(_text(cell.text, cell.tone) for cell in row))
    console.print(grid, soft_wrap=False, crop=False)
    for remark in table.remarks:
        first, _, rest = remark.text.partition("\n")
        console.print(_text(f"{remark.subject}: {first}", remark.tone))
        for detail in filter(None, (rest, remark.command and f"$ {remark.command}")):
            console.print(_text(textwrap.indent(detail, "    "), Tone.MUTED))
