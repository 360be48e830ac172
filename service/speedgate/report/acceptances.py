"""Accepted regressions."""

from collections.abc import Sequence

from speedgate.model import Acceptance
from speedgate.report.figures import amount, count, percent, times
from speedgate.report.tables import Cell, Column, Document, Table, Tone


def acceptances_document(found: Sequence[Acceptance], done: str = "") -> Document:
    titles = ("run", "branch", "case", "size", "accepted (UTC)", "reason")
    columns = tuple(Column(name, numeric=name in ("run", "size")) for name in titles)
    texts = [
        (str(a.run), a.branch, a.title, size(a), f"{a.created:%Y-%m-%d %H:%M}", a.reason)
        for a in found
    ]
    table = Table("", columns, tuple(tuple(map(Cell, row)) for row in texts))
    title = done + count(len(found), "acceptance")
    return Document(title, Tone.PLAIN, (), (table,) if found else ())


def excuse(accepted: Acceptance) -> str:
    """What was accepted, and why."""
    reason = " ".join(accepted.reason.split())
    return f"{size(accepted)} was accepted for run {accepted.run}: {reason}"


def size(accepted: Acceptance) -> str:
    if accepted.speedup is not None:
        return f"a speedup of {times(accepted.speedup)}"
    if accepted.change is None:
        return amount(accepted.head, accepted.unit)
    return percent(accepted.change, "+")
