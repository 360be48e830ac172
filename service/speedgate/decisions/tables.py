"""The record of decisions as a table."""

from collections.abc import Sequence

from speedgate.model import LoggedDecision
from speedgate.render.figures import count
from speedgate.render.tables import Document, list_document


def decisions_document(found: Sequence[LoggedDecision]) -> Document:
    rows = [
        (f"{each.created:%Y-%m-%d %H:%M}", each.by or "", each.deed, each.reason or "")
        for each in found
    ]
    return list_document(count(len(found), "decision"), ("when (UTC)", "who", "what", "why"), rows)
