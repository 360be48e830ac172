"""Write out all that a project holds, as it is at one moment."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

import sqlalchemy as sa

from speedgate.formats import native
from speedgate.formats.archives import (
    Due,
    FirstLevel,
    KeptAcceptance,
    KeptAlert,
    KeptReport,
    Mark,
    Pinned,
    Record,
)
from speedgate.formats.lines import write_lines
from speedgate.model import Quantity, Report, Run
from speedgate.store import Database, acceptances, alerts, archives
from speedgate.usecases.runs import load

T = TypeVar("T")
R = TypeVar("R", bound=Record)

GROUP = 1_000
"""The most series, or runs that are due, in one record."""


def export(database: Database) -> Generator[str, None, None]:
    """The lines of the export. Closing this gives its connection back."""
    with database.read() as connection, contextlib.ExitStack() as stack:
        walk = _Walk(connection)
        sections = {
            "runs": walk.runs(),
            "pins": walk.references(archives.pins(connection)),
            "acceptances": walk.acceptances(),
            "alerts": walk.alerts(),
            "reports": walk.reports(),
            "origins": walk.references(archives.origins(connection)),
            "due": walk.due(),
        }
        for section in sections.values():  # Their cursors must close before the connection.
            stack.callback(section.close)
        yield from write_lines(sections)


class _Walk:
    """The runs come first: the records need their marks."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection
        self._marks: dict[int, Mark] = {}

    def runs(self) -> Generator[Run, None, None]:
        for run_id in archives.run_ids(self._connection):
            run = native.arrived(load(self._connection, run_id, samples=True))
            self._marks[run_id] = Mark.of(run)
            yield replace(run, id=run_id)

    def acceptances(self) -> Generator[Record, None, None]:
        for ids in _groups(archives.acceptance_ids(self._connection)):
            for each in reversed(acceptances.by_id(self._connection, ids)):
                yield self._tied(KeptAcceptance(acceptance=each))

    def alerts(self) -> Generator[Record, None, None]:
        for alert_id in archives.alert_ids(self._connection):
            (alert,) = alerts.by_id(self._connection, [alert_id])
            yield self._tied(KeptAlert(alert=alert))

    def reports(self) -> Generator[Record, None, None]:
        for created, document in archives.reports(self._connection):
            yield self._tied(KeptReport(created=created, report=native.from_json(Report, document)))

    def references(self, found: Iterable[archives.Reference]) -> Generator[Record, None, None]:
        """Series that are measured from the same runs share a record."""
        for some in _groups(found):
            alike: dict[tuple[str | None, str, tuple[int, ...]], list[Quantity]] = defaultdict(list)
            for branch, testbed, quantity, ids in some:
                alike[branch, testbed, ids].append(quantity)
            for (branch, testbed, ids), series in alike.items():
                marks = tuple(self._marks[each] for each in ids)
                pinned = Pinned(runs=marks, testbed=testbed, series=tuple(series))
                yield pinned if branch is None else FirstLevel(branch=branch, **vars(pinned))

    def due(self) -> Generator[Record, None, None]:
        for branch, rows in itertools.groupby(archives.due_runs(self._connection), lambda r: r[0]):
            for some in _groups(rows):
                yield Due(branch=branch, runs=tuple(self._marks[run_id] for _, run_id in some))

    def _tied(self, record: R) -> R:
        """With marks for the ids of its runs."""
        places: dict[Mark, int] = {}
        numbered = record.renumbered(lambda id: places.setdefault(self._marks[id], len(places)))
        return replace(numbered, runs=tuple(places))


def _groups(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    return iter(lambda: list(itertools.islice(rest, GROUP)), [])
