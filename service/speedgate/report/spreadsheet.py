"""Render as CSV."""

import csv
import io

from speedgate.report.tables import Table


def spreadsheet(table: Table) -> str:
    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(column.title for column in table.columns)
    writer.writerows([_inert(cell.text) for cell in row] for row in table.rows)
    return output.getvalue()


def _inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
