"""Gather shifts into alerts: one for each commit range."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from speedgate.analysis.alerts.review import TrackedShift
from speedgate.model import Alert, AlertKind, AlertState, Ending, Landmark, Shift

LEEWAY = 1.1
"""Two series that one commit slowed down alike still differ by this factor in their steps."""

Places = Mapping[int, tuple[datetime, int]]
"""Where each run stands in its branch's history. The runs of one commit share their place."""


def regroup(
    alerts: Iterable[Alert],
    parts: Sequence[TrackedShift],
    branch: str,
    places: Places,
    measured_inside: Callable[[Shift], bool],
) -> tuple[list[Alert], list[Alert]]:
    """Put shifts into alerts. Return the existing alerts that changed, and the new ones.

    If an alert's shifts no longer share a commit range, it is split. The part that leaves is
    returned among the changed alerts, with id 0 and the same triage. `measured_inside` says
    whether a shift's series has a value between the two ends of its range.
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
    changed = [
        alert for group in groups if (alert := group.result(measured_inside)) != known.get(alert.id)
    ]
    return changed, [group.result(measured_inside) for group in fresh]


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
        # Triage covers only what somebody has seen: no new drift, and no step that is larger.
        # Ruling out covers only the series that were measured.
        if kind is AlertKind.DRIFT:
            welcoming = self.alert.state is AlertState.OPEN
        else:
            triaged = max(map(_size, self.alert.shifts), default=0)
            welcoming = self.alert.triage is AlertState.OPEN or _size(shift) <= LEEWAY * triaged
        fits = kind is self.alert.kind and shift.series not in self.shifts
        return welcoming and not self.alert.ruled_out and fits and self.overlaps(shift)

    def add(self, shift: Shift) -> None:
        self.shifts[shift.series] = shift
        if shift.ended is not Ending.VANISHED:
            start, end = (max, min) if self.alert.kind is AlertKind.STEP else (min, max)
            self._good = start(self._good, shift.good, key=self._order)
            self._bad = end(self._bad, shift.bad, key=self._order)

    def result(self, measured_inside: Callable[[Shift], bool]) -> Alert:
        shifts = tuple(sorted(self.shifts.values(), key=rank))
        good, bad, worst = self._good, self._bad, shifts[0]
        # Others may narrow the worst series' range over its gaps, but not against its own values.
        narrowed = (good, bad) != (worst.good, worst.bad)
        if self.alert.kind is AlertKind.STEP and narrowed and measured_inside(worst):
            good, bad = worst.good, worst.bad
        return replace(
            self.alert, good=good, bad=bad, shifts=shifts, series_count=len(shifts)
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
        group.alert = replace(alert, id=0, investigation=None)
    return groups


def _size(shift: Shift) -> float:
    least = min(abs(shift.before), abs(shift.after))
    return abs(shift.after - shift.before) / least if least else math.inf


def rank(shift: Shift) -> tuple[bool, float, int]:
    """The order of an alert's shifts: ongoing ones first, then the worst."""
    return shift.ended is not None, -_size(shift), shift.series
