"""Render as CSV."""

import csv
import io
import re

from speedgate.render.tables import Table
from speedgate.render.text import printable

NEGATIVE = re.compile(r"-[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?")


def spreadsheet(table: Table) -> str:
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(_inert(column.title) for column in table.columns)
    writer.writerows([_inert(cell.text) for cell in row] for row in table.rows)
    return output.getvalue()


def _inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = printable(text)  # CSV is printed to terminals too.
    formula = text.lstrip().startswith(("=", "+", "-", "@")) and not NEGATIVE.fullmatch(text)
    return f"'{text}" if formula else text
