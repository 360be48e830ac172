"""Write out all that a project holds, as it is at one moment."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from speedgate.alerts.service import find_alert
from speedgate.archive.lines import write_lines
from speedgate.archive.queries import project
from speedgate.archive.records import (
    AcceptanceRecord,
    AlertRecord,
    DecisionRecord,
    ExportRecord,
    OriginRecord,
    PendingRecord,
    PinRecord,
    ReportRecord,
    RunReference,
)
from speedgate.db import Connection, Database, schema
from speedgate.gate.queries import acceptances
from speedgate.model import Quantity, Report, Run
from speedgate.runs import serialization
from speedgate.runs.queries import decisions
from speedgate.runs.service import load

T = TypeVar("T")
R = TypeVar("R", bound=ExportRecord)

GROUP = 1_000
"""The most series, or pending runs, in one record."""


def export(database: Database) -> Generator[str, None, None]:
    """Yield the export's lines. Closing the generator releases its database connection."""
    with database.read() as connection, contextlib.ExitStack() as stack:
        walk = _Walk(connection)
        sections = {
            "runs": walk.runs(),
            "pins": walk.drift_origins(project.pins(connection)),
            "acceptances": walk.acceptances(),
            "alerts": walk.alerts(),
            "reports": walk.reports(),
            "origins": walk.drift_origins(project.origins(connection)),
            "due": walk.due(),
            "decisions": walk.decisions(),
        }
        for section in sections.values():  # Their cursors must close before the connection.
            stack.callback(section.close)
        yield from write_lines(sections)


class _Walk:
    """Reads a project section by section. Runs must be read first, since records refer to them."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._references: dict[int, RunReference] = {}

    def runs(self) -> Generator[Run, None, None]:
        for run_id in project.run_ids(self._connection):
            run = serialization.arrived(load(self._connection, run_id, samples=True))
            self._references[run_id] = RunReference.of(run)
            yield replace(run, id=run_id)

    def acceptances(self) -> Generator[ExportRecord, None, None]:
        for ids in _groups(project.ids(self._connection, schema.acceptance)):
            for each in reversed(acceptances.by_id(self._connection, ids)):
                yield self._tied(AcceptanceRecord(acceptance=each))

    def alerts(self) -> Generator[ExportRecord, None, None]:
        for alert_id in project.ids(self._connection, schema.alert):
            alert = find_alert(self._connection, alert_id)
            # A run that is under way is not exported, so neither is its investigation.
            if alert.investigation and not alert.investigation.state.over:
                alert = replace(alert, investigation=None)
            yield self._tied(AlertRecord(alert=alert))

    def reports(self) -> Generator[ExportRecord, None, None]:
        for created, document in project.reports(self._connection):
            yield self._tied(
                ReportRecord(created=created, report=serialization.from_json(Report, document))
            )

    def drift_origins(
        self, found: Iterable[project.Reference]
    ) -> Generator[ExportRecord, None, None]:
        """Series that are measured from the same runs share a record."""
        for some in _groups(found):
            alike: dict[tuple[str | None, str, tuple[int, ...]], list[Quantity]] = defaultdict(list)
            for branch, testbed, quantity, ids in some:
                alike[branch, testbed, ids].append(quantity)
            for (branch, testbed, ids), series in alike.items():
                references = tuple(self._references[each] for each in ids)
                pinned = PinRecord(runs=references, testbed=testbed, series=tuple(series))
                yield pinned if branch is None else OriginRecord(branch=branch, **vars(pinned))

    def due(self) -> Generator[ExportRecord, None, None]:
        for branch, rows in itertools.groupby(project.due_runs(self._connection), lambda r: r[0]):
            for some in _groups(rows):
                yield PendingRecord(
                    branch=branch, runs=tuple(self._references[run_id] for _, run_id in some)
                )

    def decisions(self) -> Generator[ExportRecord, None, None]:
        for each in decisions.of_runs_and_suites(self._connection):
            yield self._tied(DecisionRecord(decision=each))

    def _tied(self, record: R) -> R:
        """The record with its run ids replaced by references."""
        places: dict[RunReference, int] = {}
        numbered = record.renumbered(
            lambda id: places.setdefault(self._references[id], len(places))
        )
        return replace(numbered, runs=tuple(places))


def _groups(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    return iter(lambda: list(itertools.islice(rest, GROUP)), [])
