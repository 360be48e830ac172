"""Gather shifts into alerts: one for each commit range."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from speedgate.analysis.alerts.review import TrackedShift
from speedgate.model import Alert, AlertKind, AlertState, Ending, Landmark, Shift

Places = Mapping[int, tuple[datetime, int]]
"""Where each run stands in its branch's history. The runs of one commit share their place."""


def regroup(
    alerts: Iterable[Alert], parts: Sequence[TrackedShift], branch: str, places: Places
) -> tuple[list[Alert], list[Alert]]:
    """Put shifts into alerts. Return the existing alerts that changed, and the new ones.

    If an alert's shifts no longer share a commit range, it is split. The part that leaves is
    returned among the changed alerts, with id 0 and the same triage.
    """
    updates = {(each.alert, each.shift.series): each.shift for each in parts if each.alert}
    known, groups = {each.id: each for each in alerts}, []
    for alert in known.values():
        shifts = [updates.get((alert.id, each.series), each) for each in alert.shifts]
        groups += _split(alert, shifts, places)
    groups.sort(key=lambda group: group.alert.state is AlertState.CLOSED)
    fresh: list[_Group] = []
    for part in sorted(parts, key=lambda each: places[each.shift.bad.run]):
        if part.alert is not None:
            continue
        homes = (each for each in (*groups, *fresh) if each.takes(part.kind, part.shift))
        if home := next(homes, None):
            home.add(part.shift)
        else:
            good, bad = part.shift.good, part.shift.bad
            blank = Alert(
                kind=part.kind, branch=branch, good=good, bad=bad, shifts=(), series_count=0
            )
            fresh.append(_Group(blank, part.shift, places))
    changed = [alert for group in groups if (alert := group.result()) != known.get(alert.id)]
    return changed, [group.result() for group in fresh]


class _Group:
    """An alert being assembled.

    Its range is the intersection of its shifts' ranges for a step, and their union for a drift.
    """

    def __init__(self, alert: Alert, first: Shift, places: Places) -> None:
        self.alert, self.shifts, self._places = alert, {first.series: first}, places
        self._good, self._bad = first.good, first.bad

    def overlaps(self, shift: Shift) -> bool:
        good, bad, start, end = map(self._place, (self._good, self._bad, shift.good, shift.bad))
        return (start < bad and good < end) or bad == end

    def takes(self, kind: AlertKind, shift: Shift) -> bool:
        # A drift that was acknowledged takes no new series: nobody has looked at those.
        welcoming = kind is AlertKind.STEP or self.alert.state is AlertState.OPEN
        fits = kind is self.alert.kind and shift.series not in self.shifts
        return welcoming and fits and self.overlaps(shift)

    def add(self, shift: Shift) -> None:
        self.shifts[shift.series] = shift
        if shift.ended is not Ending.VANISHED:
            start, end = (max, min) if self.alert.kind is AlertKind.STEP else (min, max)
            self._good = start(self._good, shift.good, key=self._order)
            self._bad = end(self._bad, shift.bad, key=self._order)

    def result(self) -> Alert:
        shifts = tuple(sorted(self.shifts.values(), key=_rank))
        return replace(
            self.alert, good=self._good, bad=self._bad, shifts=shifts, series_count=len(shifts)
        ).settled()

    def _place(self, landmark: Landmark) -> tuple[datetime, int]:
        return self._places[landmark.run]

    def _order(self, landmark: Landmark) -> tuple[datetime, int, int]:
        return *self._place(landmark), landmark.run


def _split(alert: Alert, shifts: list[Shift], places: Places) -> list[_Group]:
    groups: list[_Group] = []
    shifts.sort(key=lambda each: (each.ended is Ending.VANISHED, places[each.bad.run]))
    for shift in shifts:
        stays = alert.kind is AlertKind.DRIFT or shift.ended is Ending.VANISHED
        if home := next((each for each in groups if stays or each.overlaps(shift)), None):
            home.add(shift)
        else:
            groups.append(_Group(alert, shift, places))
    for group in sorted(groups, key=lambda each: -len(each.shifts))[1:]:
        group.alert = replace(alert, id=0)
    return groups


def _rank(shift: Shift) -> tuple[bool, float, int]:
    least = min(abs(shift.before), abs(shift.after))
    size = abs(shift.after - shift.before) / least if least else math.inf
    return shift.ended is not None, -size, shift.series
