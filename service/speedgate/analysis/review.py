"""Decide which of a series' changes deserve an alert. docs/alerts.md states the rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from speedgate.analysis.drift import Drift
from speedgate.analysis.rises import Levels, Rise, recoveries
from speedgate.analysis.steps import SHORTEST
from speedgate.analysis.track import NEAR, Reading, Track, level
from speedgate.model import MEMORY_FLOOR, AlertKind, AlertState, Ending, Series, Shift

RECENT = 30
"""A step with more values than this after it is superseded by a later one that stands."""


@dataclass(frozen=True)
class Part:
    """A shift, and the alert that holds it, if one does yet."""

    kind: AlertKind
    shift: Shift
    alert: int | None = None
    triage: AlertState = AlertState.OPEN


@dataclass(frozen=True, kw_only=True)
class Dossier:
    """What is known about a series on a branch. Readings and parts are oldest first."""

    series: Series
    readings: Sequence[Reading]
    whole: bool
    """No reading precedes these."""
    origin: Sequence[Reading] = ()
    """Its first level, as the last review found it."""
    pinned: Sequence[Reading] = ()
    parts: Sequence[Part] = ()
    muted: bool = False


@dataclass(frozen=True)
class Review:
    parts: list[Part]
    """Those that are new or have changed."""
    origin: Sequence[Reading]


def review(dossier: Dossier, threshold: float) -> Review:
    others = [each.value for each in (*dossier.origin, *dossier.pinned)]
    others += [value for each in dossier.parts for value in (each.shift.before, each.shift.after)]
    threshold = max(threshold, dossier.series.resolution(dossier.readings[-1].value - MEMORY_FLOOR))
    track = Track(dossier.series, dossier.readings, others, threshold)
    # Across a change of source nothing can be told, so those alerts wait for a person.
    known = [each for each in dossier.parts if each.shift.source == track.latest.source]
    parts = [_ended(each, Ending.VANISHED) for each in known if track.size(each.shift) <= 0]
    known = [each for each in known if track.size(each.shift) > 0]

    steps, unreported = _steps(track, known, 0 if dossier.whole else NEAR)
    origin = _origin(track, dossier, unreported)
    pinned = [each for each in dossier.pinned if each.source == track.latest.source]
    explained = [each.shift for each in steps if not each.shift.ended]
    explained += [_shift(track, each) for each in unreported if not (pinned and each.blamed)]
    parts += steps + _drifts(track, known, pinned or origin, explained)
    changed = [each for each in parts if each not in dossier.parts]
    return Review([each for each in changed if each.alert or not dossier.muted], origin)


def _steps(track: Track, known: list[Part], edge: int) -> tuple[list[Part], list[Rise]]:
    """The known and the new steps; and those that stand but raise nothing.

    Before the index `edge`, too little of a step's earlier level is left to judge it by.
    """
    known = [each for each in known if each.kind is AlertKind.STEP]
    if not (known or track.may_step()):
        return [], []
    fixed = recoveries(track, (each.shift for each in known))
    levels = Levels(track, fixed.values())
    rises = [each for each in levels.rises() if each.cut >= edge]
    pairs = [
        (distance, part_at, rise_at)
        for part_at, part in enumerate(known)
        for rise_at, rise in enumerate(rises)
        if (distance := _distance(track, part.shift, rise)) is not None
    ]
    matched: dict[int, int] = {}
    for _, part_at, rise_at in sorted(pairs):
        if part_at not in matched and rise_at not in matched.values():
            matched[part_at] = rise_at
    parts = [
        _matched(track, part, rises[matched[at]])
        if at in matched and not (part.shift.ended and part.shift.bad.run in fixed)
        else _unmatched(track, levels, part, edge)
        for at, part in enumerate(known)
    ]
    standing = {
        at: each
        for at, each in enumerate(rises)
        if each.abrupt and not each.undone and each.after - each.before >= track.least(each.before)
    }
    latest = max((at for at, each in standing.items() if each.blamed), default=None)
    unreported = []
    reported = {at for at in matched.values() if rises[at].blamed}
    for at in sorted(standing.keys() - reported):
        if rises[at].blamed and (at == latest or len(track) - rises[at].cut <= RECENT):
            parts.append(Part(AlertKind.STEP, _shift(track, rises[at])))
        else:
            unreported.append(rises[at])
    return parts, unreported


def _distance(track: Track, known: Shift, rise: Rise) -> int | None:
    """How many values lie between the two, if they can be one and the same step."""
    good, bad = track.index.get(known.good.run), track.index.get(known.bad.run)
    if good is None or bad is None:
        return None
    distance = max(rise.good - bad + 1, good - rise.bad + 1, 0)
    middle = (track.height(known.before) + track.height(known.after)) / 2
    moved = distance <= NEAR and not known.ended and rise.before < middle < rise.after
    return distance if distance <= 1 or moved else None


def _matched(track: Track, part: Part, rise: Rise) -> Part:
    if not rise.blamed:
        return _ended(part, Ending.VANISHED)
    return replace(part, shift=_shift(track, rise))


def _unmatched(track: Track, levels: Levels, part: Part, edge: int) -> Part:
    """A known step that is no change point now stays, unless the values speak against it."""
    shift = part.shift
    if shift.ended:
        return part
    before, after = track.height(shift.before), track.height(shift.after)
    good, bad = track.index.get(shift.good.run, -1), track.index.get(shift.bad.run, -1)
    undone = levels.is_undone(bad, before, after)
    if good >= edge:
        earlier = level(track.heights[: good + 1][-NEAR:])
        later = level(track.heights[bad:][: SHORTEST if undone else NEAR])
        if later - earlier < track.slack(before, after) / 2:
            return _ended(part, Ending.VANISHED)
    return _ended(part, Ending.RECOVERED) if undone else part


def _origin(track: Track, dossier: Dossier, unreported: list[Rise]) -> Sequence[Reading]:
    """The first level; or that after a step that raised nothing, lest it come back as drift."""
    starts = [each.bad for each in unreported if len(track) - each.cut > RECENT]
    if dossier.origin and not dossier.whole and dossier.origin[0].source == track.latest.source:
        kept = track.index.get(dossier.origin[0].run, -1)
        if all(start <= kept for start in starts):
            return dossier.origin
    start = max(starts, default=0)
    count = track.enough(start, track.least(float(track.heights[start])))
    return track.readings[start : start + min(count, max((len(track) - start) // 3, SHORTEST))]


def _drifts(
    track: Track, known: list[Part], reference: Sequence[Reading], steps: list[Shift]
) -> list[Part]:
    live = [each for each in known if each.kind is AlertKind.DRIFT and not each.shift.ended]
    growing = live.pop() if live and live[-1].triage is AlertState.OPEN else None
    drift = Drift(track, reference, steps, [each.shift for each in live])
    if undone := [each for each in live if drift.is_undone(each.shift)]:
        drift = Drift(track, reference, steps, [each.shift for each in live if each not in undone])
    parts = [_ended(each, Ending.RECOVERED) for each in undone]
    if growing:
        parts.append(replace(growing, shift=drift.updated(growing.shift)))
    elif shift := drift.new():
        parts.append(Part(AlertKind.DRIFT, shift))
    return parts


def _shift(track: Track, rise: Rise) -> Shift:
    good, bad = track.readings[rise.good].landmark, track.readings[rise.bad].landmark
    shift = track.shift(rise.before, rise.after, good, bad)
    return replace(shift, ended=Ending.RECOVERED if rise.undone else None)


def _ended(part: Part, ending: Ending) -> Part:
    return replace(part, shift=replace(part.shift, ended=part.shift.ended or ending))
