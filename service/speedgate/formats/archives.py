"""What a project's export holds beside its runs. docs/formats.md describes the records.

No record holds an id. It lists the runs that it concerns by their content, and wherever it would
give a run's id, it gives that run's place in this list.
"""

import contextlib
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from speedgate.formats import native
from speedgate.model import Acceptance, Alert, Landmark, Quantity, Report, Row, Run

Numbering = Callable[[int], int]
"""Gives a run's new number, or raises KeyError."""

# The two places where a report's words name a run.
ADVICE = re.compile(r'(?<=speedgate accept )\d{1,18}(?= --reason "WHY"$)')
OUTGROWN = re.compile(r"(?<=it is worse than what was accepted for run )\d{1,18}$")


@dataclass(frozen=True, kw_only=True)
class Mark:
    """A run, by its content. The moment and the commit find it where its digest is not stored."""

    digest: str
    created: datetime
    commit: str | None

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(
            digest=native.digest(native.arrived(run)), created=run.created, commit=run.commit
        )


@dataclass(frozen=True, kw_only=True)
class Record:
    runs: tuple[Mark, ...] = ()

    def renumbered(self, number: Numbering) -> Self:
        """With other numbers for its runs, and no other ids."""
        return self

    def series_named(self) -> Iterable[tuple[Quantity, str]]:
        """The series that must be stored before it, each with its testbed."""
        return ()


@dataclass(frozen=True, kw_only=True)
class Pinned(Record):
    """These series' drift is measured from these runs."""

    testbed: str
    series: tuple[Quantity, ...]

    def series_named(self) -> Iterable[tuple[Quantity, str]]:
        return ((each, self.testbed) for each in self.series)


@dataclass(frozen=True, kw_only=True)
class FirstLevel(Pinned):
    """The same on one branch, for series that have no pin."""

    branch: str


@dataclass(frozen=True, kw_only=True)
class Due(Record):
    """These runs have yet to be examined for alerts on this branch."""

    branch: str


@dataclass(frozen=True, kw_only=True)
class KeptAcceptance(Record):
    acceptance: Acceptance

    def renumbered(self, number: Numbering) -> Self:
        return replace(self, acceptance=_acceptance(self.acceptance, number))

    def series_named(self) -> Iterable[tuple[Quantity, str]]:
        return [(self.acceptance, self.acceptance.testbed)]


@dataclass(frozen=True, kw_only=True)
class KeptAlert(Record):
    alert: Alert

    def renumbered(self, number: Numbering) -> Self:
        def moved(end: Landmark) -> Landmark:
            return replace(end, run=number(end.run))

        alert = replace(self.alert, id=0, good=moved(self.alert.good), bad=moved(self.alert.bad))
        shifts = (replace(s, series=0, good=moved(s.good), bad=moved(s.bad)) for s in alert.shifts)
        return replace(self, alert=replace(alert, shifts=tuple(shifts)))

    def series_named(self) -> Iterable[tuple[Quantity, str]]:
        return ((each, each.testbed) for each in self.alert.shifts)


@dataclass(frozen=True, kw_only=True)
class KeptReport(Record):
    created: datetime
    report: Report

    def renumbered(self, number: Numbering) -> Self:
        report = replace(
            self.report,
            id=None,
            run=number(self.report.run),
            next_step=_reworded(ADVICE, self.report.next_step, number),
            rows=tuple(_row(row, number) for row in self.report.rows),
        )
        return replace(self, report=report)


SECTIONS: dict[str, type[Record]] = {
    "pins": Pinned,
    "acceptances": KeptAcceptance,
    "alerts": KeptAlert,
    "reports": KeptReport,
    "origins": FirstLevel,
    "due": Due,
}
"""In the order in which they are written and stored. A series with a first level counts as
examined, and a run that is due is examined at once, so those two come last."""

OVERRULING = (Pinned, KeptAcceptance, KeptAlert)
"""What only an admin may store."""


@dataclass(frozen=True)
class Archive:
    """A project's export, or one part of it."""

    runs: tuple[Run, ...]
    records: tuple[Record, ...] | None
    """None for bare runs, of whose alerts nothing is known."""
    needs_admin: bool = False
    """This part or another holds a record that is OVERRULING."""


def write_archive(archive: Archive) -> bytes:
    document = native.to_json(native.Export("speedgate", 1, archive.runs))
    if archive.records is not None:
        document["needs_admin"] = archive.needs_admin
        for name, kind in SECTIONS.items():
            document[name] = [native.to_json(r) for r in archive.records if type(r) is kind]
    return json.dumps(document).encode()


def _acceptance(acceptance: Acceptance, number: Numbering) -> Acceptance:
    return replace(acceptance, id=0, run=number(acceptance.run))


def _row(row: Row, number: Numbering) -> Row:
    if not (row.accepted or row.message):
        return row
    accepted = row.accepted and _acceptance(row.accepted, number)
    message = row.message and _reworded(OUTGROWN, row.message, number)
    return replace(row, accepted=accepted, message=message)


def _reworded(place: re.Pattern[str], text: str, number: Numbering) -> str:
    with contextlib.suppress(KeyError):  # A benchmark's own message may read like ours.
        return place.sub(lambda found: str(number(int(found[0]))), text)
    return text
