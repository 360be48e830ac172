"""The rows of a table as HTML. A template takes three times as long over so many cells."""

import re

from markupsafe import Markup, escape

from speedgate.render.tables import Cell, Table
from speedgate.render.text import printable
from speedgate_web.links import link
from speedgate_web.terms import with_terms

JOINTS = re.compile(r"(?<=,)|(?=\[)|(?<=::)|(?<=[^\W\d_][._/])")


def foldable(name: str) -> Markup:
    """Mark where a narrow column may break an id or an operator's name, which has few spaces."""
    return Markup("<wbr>".join(map(escape, JOINTS.split(printable(name)))))


def table_rows(table: Table) -> Markup:
    sides = table.group_starts[1:]
    classes = [
        " numeric" * column.numeric
        + " answer" * column.answer
        + (" parameter" if column.parameter else " side" * (at in sides))
        for at, column in enumerate(table.columns)
    ]
    verdicts = [column.title == "verdict" and not column.parameter for column in table.columns]
    parts = []
    for row in table.rows:
        first = row[0]
        key = f' data-key="{escape(first.link)}"' if first.link else ""
        parts.append(f"<tr{key}>" if first.text else '<tr class="continued">')
        for at, cell in enumerate(row):
            text = _text(cell, explained=verdicts[at]) if at else foldable(cell.text)
            parts.append(f'<td class="{cell.tone}{classes[at]}">{_linked(text, cell)}')
            for tag in cell.tags:
                words = _linked(_text(tag, explained=True), tag)
                parts.append(f' <small class="whole {tag.tone}">{words}</small>')
            parts.append("</td>")
        parts.append("</tr>\n")
    return Markup("".join(parts))


def _text(cell: Cell, *, explained: bool) -> Markup:
    text = printable(cell.text)
    return with_terms(text) if explained and not cell.link else escape(text)


def _linked(text: Markup, cell: Cell) -> str:
    return f'<a href="{escape(link(cell.link))}">{text}</a>' if cell.link else text
