"""The records that a project's export holds beside its runs. docs/formats.md describes them.

Ids differ between databases, so a record holds none. It lists its runs by their content, and refers
to a run by its position in that list.
"""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from speedgate.gate.commands import with_accept_command
from speedgate.model import Acceptance, Alert, Landmark, LoggedDecision, Quantity, Report, Row, Run
from speedgate.runs import serialization

BATCH_RESULTS = 5_000
"""About half a second of storing."""

Numbering = Callable[[int], int]
"""Gives a run's new number, or raises KeyError."""

# A stored report may predate `Cause`, so only its words tell where a row names a run.
OUTGROWN = re.compile(r"(?<=it is worse than what was accepted for run )\d{1,18}$")


@dataclass(frozen=True, kw_only=True)
class RunReference:
    """Identifies a run by its digest. If that is not stored, `created` and `commit` find it."""

    digest: str
    created: datetime
    commit: str | None

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(
            digest=serialization.digest(serialization.arrived(run)),
            created=run.created,
            commit=run.commit,
        )


@dataclass(frozen=True, kw_only=True)
class ExportRecord:
    runs: tuple[RunReference, ...] = ()

    def renumbered(self, number: Numbering) -> Self:
        """A copy with its runs renumbered, and every other id cleared."""
        return self

    def series_named(self) -> Iterable[tuple[Quantity, str]]:
        """The series that must be stored before it, each with its testbed."""
        return ()


@dataclass(frozen=True, kw_only=True)
class PinRecord(ExportRecord):
    """These series' drift is measured from these runs."""

    testbed: str
    series: tuple[Quantity, ...]

    def series_named(self) -> Iterable[tuple[Quantity, str]]:
        return ((each, self.testbed) for each in self.series)


@dataclass(frozen=True, kw_only=True)
class OriginRecord(PinRecord):
    """Like a pin, but on one branch: the first level of series that have no pin."""

    branch: str


@dataclass(frozen=True, kw_only=True)
class PendingRecord(ExportRecord):
    """These runs have yet to be examined for alerts on this branch."""

    branch: str


@dataclass(frozen=True, kw_only=True)
class AcceptanceRecord(ExportRecord):
    acceptance: Acceptance

    def renumbered(self, number: Numbering) -> Self:
        return replace(self, acceptance=_acceptance(self.acceptance, number))

    def series_named(self) -> Iterable[tuple[Quantity, str]]:
        return [(self.acceptance, self.acceptance.testbed)]


@dataclass(frozen=True, kw_only=True)
class AlertRecord(ExportRecord):
    alert: Alert

    def renumbered(self, number: Numbering) -> Self:
        def moved(end: Landmark) -> Landmark:
            return replace(end, run=number(end.run))

        alert = replace(self.alert, id=0, good=moved(self.alert.good), bad=moved(self.alert.bad))
        shifts = (replace(s, series=0, good=moved(s.good), bad=moved(s.bad)) for s in alert.shifts)
        made = tuple(replace(each, id=0, alert=None) for each in alert.decisions)
        alert, search = replace(alert, decisions=made), alert.investigation
        search = search and replace(search, run=number(search.run))
        return replace(self, alert=replace(alert, shifts=tuple(shifts), investigation=search))

    def series_named(self) -> Iterable[tuple[Quantity, str]]:
        return ((each, each.testbed) for each in self.alert.shifts)


@dataclass(frozen=True, kw_only=True)
class ReportRecord(ExportRecord):
    created: datetime
    report: Report

    def renumbered(self, number: Numbering) -> Self:
        report = replace(
            self.report,
            id=None,
            url=None,
            run=number(self.report.run),
            rows=tuple(_row(row, number) for row in self.report.rows),
        )
        return replace(self, report=with_accept_command(report))


@dataclass(frozen=True, kw_only=True)
class DecisionRecord(ExportRecord):
    """A decision on a run or a suite. An alert holds its own."""

    decision: LoggedDecision

    def renumbered(self, number: Numbering) -> Self:
        run = None if self.decision.run is None else number(self.decision.run)
        return replace(self, decision=replace(self.decision, id=0, alert=None, run=run))


SECTIONS: dict[str, type[ExportRecord]] = {
    "pins": PinRecord,
    "acceptances": AcceptanceRecord,
    "alerts": AlertRecord,
    "reports": ReportRecord,
    "origins": OriginRecord,
    "due": PendingRecord,
    "decisions": DecisionRecord,
}
"""In the order in which they are stored.

Origins and pending runs follow the alerts: an origin marks its series as examined, and a pending
run may be examined at once.
"""

ADMIN_ONLY = (PinRecord, AcceptanceRecord, AlertRecord, DecisionRecord)
"""What only an admin may store."""


@dataclass(frozen=True)
class Archive:
    """A project's export, or one part of it."""

    runs: tuple[Run, ...]
    records: tuple[ExportRecord, ...] | None = None
    """None for plain runs, which have not been examined for alerts anywhere."""
    needs_admin: bool = False
    """This part or another one holds a record that only an admin may store."""

    def in_batches(self) -> Iterator["Archive"]:
        """Groups of whole runs, which each take a short transaction.

        An archive with records stays whole, since a faulty record must undo its runs too.
        """
        start = size = 0
        for at, run in enumerate(() if self.records else self.runs):
            if size and size + len(run.results) > BATCH_RESULTS:
                yield replace(self, runs=self.runs[start:at])
                start, size = at, 0
            size += 1 + len(run.results)
        yield replace(self, runs=self.runs[start:])

    def sections(self) -> dict[str, object]:
        """What the export's JSON holds beside the runs."""
        if self.records is None:
            return {}
        return {"needs_admin": self.needs_admin} | {
            name: [each for each in self.records if type(each) is kind]
            for name, kind in SECTIONS.items()
        }


def _acceptance(acceptance: Acceptance, number: Numbering) -> Acceptance:
    return replace(acceptance, id=0, run=number(acceptance.run))


def _row(row: Row, number: Numbering) -> Row:
    if not (row.accepted or row.message):
        return row
    accepted = row.accepted and _acceptance(row.accepted, number)
    message = row.message
    with contextlib.suppress(KeyError):  # A benchmark's own message may read like ours.
        message = message and OUTGROWN.sub(lambda found: str(number(int(found[0]))), message)
    return replace(row, accepted=accepted, message=message)
