"""Render for GitHub and GitLab."""

import html
import math
import re
from dataclasses import replace
from urllib.parse import quote

from speedgate.render.figures import count
from speedgate.render.tables import Cell, Document, Remark, Table, Tone
from speedgate.render.terms import legend
from speedgate.render.text import printable

MARKUP = re.compile(r"[\\`*\[\]<>|~$&]|(?<![^\W_])_|_(?![^\W_])|^[#+=/-](?!\d)|#$")
# GitHub turns these into mentions, references, links or emoji even when escaped. A word joiner
# stops it.
MAGIC = re.compile(r"[@#!](?=\w)|:(?=//|[\w+-]+:)|www(?=\.)")
COMMAND = re.compile(r'`?(speedgate \w+ \d+ [^`\n]*?--(?:reason "WHY"|confirm))`?')
"""A report's advice. As code it can be copied: escaping would alter the service's address."""
NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")
PLAIN = re.compile(r"([+-]?[0-9][0-9.,%×–]*( to [+-][0-9.,%]+)?|[a-z]+)?")
"""A figure, an interval or a word. Most cells are, and need no escaping."""


def markdown(document: Document, limit: float = math.inf) -> str:
    """Render at most `limit` bytes. Rows are dropped from the ends of the tables until it fits."""
    text = _whole(document)
    kept = max((len(table.rows) for table in document.tables), default=0)
    while len(text.encode()) > limit and kept:
        kept = max(0, int(kept * limit / len(text.encode())))
        text = _whole(_shortened(document, kept))
    return (
        text
        if len(text.encode()) <= limit
        else text.encode()[: max(int(limit), 0)].decode(errors="ignore")
    )


def _shortened(document: Document, kept: int) -> Document:
    tables = [
        replace(each, rows=each.rows[:kept], remarks=each.remarks[:kept])
        for each in document.tables
    ]
    dropped = sum(max(0, len(table.rows) - kept) for table in document.tables)
    note = (
        f"{count(dropped, 'row')} did not fit here. The job's log and report files have them all."
    )
    return replace(
        document, lead=(*document.lead, note), tables=tuple(each for each in tables if each.rows)
    )


def _whole(document: Document) -> str:
    blocks = [f"## {escape(document.title)}", *map(_paragraph, document.lead)]
    blocks += map(_section, document.tables)
    notes = (*document.notes, *legend(document, unfolded=True))
    blocks.append("\n".join(f"- {_block(note)}" for note in notes))
    if document.url:
        blocks.append(f"[Open it in speedgate](<{quote(document.url, safe='/:%[]')}>)")
    return "\n\n".join(filter(None, blocks)) + "\n"


def escape(text: str) -> str:
    """Escape a user's text, so that it shows exactly as written."""
    if PLAIN.fullmatch(text):
        return text
    return _disarmed(MARKUP.sub(lambda found: f"\\{found[0]}", _one_line(text)))


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _disarmed(text: str) -> str:
    return MAGIC.sub(lambda found: f"{found[0]}\N{WORD JOINER}", text)


def _block(text: str) -> str:
    """Escape a text that begins a line, where "1. " would begin a list."""
    return NUMBERED.sub(r"\1\\\2", escape(text))


def _paragraph(text: str) -> str:
    if not (found := COMMAND.search(text)):
        return _block(text)
    before, after = text[: found.start()], text[found.end() :].removeprefix(".")
    return "\n\n".join(filter(None, (_block(before), _code(found[1]), _block(after))))


def _section(table: Table) -> str:
    lines = [
        [escape(": ".join(filter(None, (each.group, each.title)))) for each in table.columns],
        ["---:" if column.numeric else "---" for column in table.columns],
        *([_cell(cell) for cell in row] for row in table.rows),
    ]
    grid = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    body = "\n\n".join(filter(None, [_block(table.caption), grid, *map(_remark, table.remarks)]))
    if table.folded:
        return f"<details><summary>{_in_html(table.title)}</summary>\n\n{body}\n\n</details>"
    return f"### {escape(table.title)}\n\n{body}" if table.title else body


def _in_html(text: str) -> str:
    """Inside an HTML block, Markdown's backslashes would show."""
    return _disarmed(html.escape(_one_line(text), quote=False))


def _cell(cell: Cell) -> str:
    text = escape(cell.text)
    return f"**{text}**" if text and cell.tone in (Tone.GOOD, Tone.BAD) else text


def _remark(remark: Remark) -> str:
    first, _, rest = remark.text.partition("\n")
    parts = [f"**{escape(remark.subject)}**: {escape(first)}"]
    parts += [_code(text) for text in (rest, remark.command) if text]
    return "\n\n".join(parts)


def _code(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{printable(text)}\n{fence}"
