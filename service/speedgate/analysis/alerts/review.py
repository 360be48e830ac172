"""Decide which of a series' changes deserve an alert. docs/alerts.md states the rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from speedgate.analysis.alerts.drift import Drift
from speedgate.analysis.alerts.series import ScaledSeries, SeriesValue, level
from speedgate.analysis.alerts.steps import Levels, Worsening, recoveries
from speedgate.analysis.changes.levels import NEAR
from speedgate.analysis.changes.steps import SHORTEST
from speedgate.model import AlertKind, AlertState, Ending, Series, Shift

RECENT = 30
"""A step that is older than this many values raises no alert if a later step does."""


@dataclass(frozen=True)
class TrackedShift:
    """A shift, and the alert that holds it, if one does yet."""

    kind: AlertKind
    shift: Shift
    alert: int | None = None
    triage: AlertState = AlertState.OPEN


@dataclass(frozen=True, kw_only=True)
class SeriesState:
    """What is known about a series on a branch. Its values and shifts are oldest first."""

    series: Series
    points: Sequence[SeriesValue]
    whole: bool
    """`points` goes back to the start of the series."""
    origin: Sequence[SeriesValue] = ()
    """Its first level, as the last review found it."""
    pinned: Sequence[SeriesValue] = ()
    parts: Sequence[TrackedShift] = ()
    muted: bool = False


@dataclass(frozen=True)
class Review:
    parts: list[TrackedShift]
    """The shifts that are new or have changed."""
    origin: Sequence[SeriesValue]


def review(state: SeriesState, threshold: float) -> Review:
    others = [each.value for each in (*state.origin, *state.pinned)]
    others += [value for each in state.parts for value in (each.shift.before, each.shift.after)]
    before_step = state.points[-1].value - state.series.floor
    threshold = max(threshold, state.series.resolution(before_step))
    scaled = ScaledSeries(state.series, state.points, others, threshold)
    # Values from before a change of source are not comparable, so those alerts stay as they are.
    known = [each for each in state.parts if each.shift.source == scaled.latest.source]
    parts = [_ended(each, Ending.VANISHED) for each in known if scaled.size(each.shift) <= 0]
    known = [each for each in known if scaled.size(each.shift) > 0]

    steps, unreported = _steps(scaled, known, 0 if state.whole else NEAR)
    origin = _origin(scaled, state, unreported)
    pinned = [each for each in state.pinned if each.source == scaled.latest.source]
    explained = [each.shift for each in steps if not each.shift.ended]
    explained += [_shift(scaled, each) for each in unreported if not (pinned and each.blamed)]
    parts += steps + _drifts(scaled, known, pinned or origin, explained)
    changed = [each for each in parts if each not in state.parts]
    return Review([each for each in changed if each.alert or not state.muted], origin)


def _steps(
    scaled: ScaledSeries, known: list[TrackedShift], edge: int
) -> tuple[list[TrackedShift], list[Worsening]]:
    """Return the known and new steps, and the lasting steps that raise no alert.

    Steps before the index `edge` are not judged, since too few values precede them.
    """
    known = [each for each in known if each.kind is AlertKind.STEP]
    if not (known or scaled.may_step()):
        return [], []
    fixed = recoveries(scaled, (each.shift for each in known))
    levels = Levels(scaled, fixed.values())
    rises = [each for each in levels.rises() if each.cut >= edge]
    pairs = [
        (distance, part_at, rise_at)
        for part_at, part in enumerate(known)
        for rise_at, rise in enumerate(rises)
        if (distance := _distance(scaled, part.shift, rise)) is not None
    ]
    matched: dict[int, int] = {}
    for _, part_at, rise_at in sorted(pairs):
        if part_at not in matched and rise_at not in matched.values():
            matched[part_at] = rise_at
    parts = [
        _matched(scaled, part, rises[matched[at]])
        if at in matched and not (part.shift.ended and part.shift.bad.run in fixed)
        else _unmatched(scaled, levels, part, edge)
        for at, part in enumerate(known)
    ]
    standing = {
        at: each
        for at, each in enumerate(rises)
        if each.abrupt and not each.undone and each.after - each.before >= scaled.least(each.before)
    }
    latest = max((at for at, each in standing.items() if each.blamed), default=None)
    unreported = []
    reported = {at for at in matched.values() if rises[at].blamed}
    for at in sorted(standing.keys() - reported):
        if rises[at].blamed and (at == latest or len(scaled) - rises[at].cut <= RECENT):
            parts.append(TrackedShift(AlertKind.STEP, _shift(scaled, rises[at])))
        else:
            unreported.append(rises[at])
    return parts, unreported


def _distance(scaled: ScaledSeries, known: Shift, rise: Worsening) -> int | None:
    """How many values lie between a known and a detected step. None if they are different steps."""
    good, bad = scaled.index.get(known.good.run), scaled.index.get(known.bad.run)
    if good is None or bad is None:
        return None
    distance = max(rise.good - bad + 1, good - rise.bad + 1, 0)
    middle = (scaled.height(known.before) + scaled.height(known.after)) / 2
    moved = distance <= NEAR and not known.ended and rise.before < middle < rise.after
    return distance if distance <= 1 or moved else None


def _matched(scaled: ScaledSeries, part: TrackedShift, rise: Worsening) -> TrackedShift:
    if part.shift.paired:
        return _ended(part, Ending.RECOVERED) if rise.undone else part
    if not rise.blamed:
        return _ended(part, Ending.VANISHED)
    return replace(part, shift=_shift(scaled, rise))


def _unmatched(scaled: ScaledSeries, levels: Levels, part: TrackedShift, edge: int) -> TrackedShift:
    """Update a known step that was not detected again. It stays unless the values contradict it."""
    shift = part.shift
    if shift.ended:
        return part
    before, after = scaled.height(shift.before), scaled.height(shift.after)
    good, bad = scaled.index.get(shift.good.run, -1), scaled.index.get(shift.bad.run, -1)
    earlier = level(scaled.heights[: good + 1][-NEAR:])
    if shift.paired:  # The history can end it only if it has shown the step itself.
        first = level(scaled.heights[bad:][:SHORTEST])
        shown = bad >= 0 and first - earlier > (after - before) / 2
        over = shown and levels.is_undone(bad, earlier, first)
        return _ended(part, Ending.RECOVERED) if over else part
    undone = levels.is_undone(bad, before, after)
    if good >= edge:
        later = level(scaled.heights[bad:][: SHORTEST if undone else NEAR])
        if later - earlier < scaled.slack(before, after) / 2:
            return _ended(part, Ending.VANISHED)
    return _ended(part, Ending.RECOVERED) if undone else part


def _origin(
    scaled: ScaledSeries, state: SeriesState, unreported: list[Worsening]
) -> Sequence[SeriesValue]:
    """The values that drift is measured from.

    They are the first level, or the level after an old step that raised no alert. Otherwise that
    step would be reported as drift.
    """
    starts = [each.bad for each in unreported if len(scaled) - each.cut > RECENT]
    if state.origin and not state.whole and state.origin[0].source == scaled.latest.source:
        kept = scaled.index.get(state.origin[0].run, -1)
        if all(start <= kept for start in starts):
            return state.origin
    start = max(starts, default=0)
    count = scaled.enough(start, scaled.least(float(scaled.heights[start])))
    return scaled.points[start : start + min(count, max((len(scaled) - start) // 3, SHORTEST))]


def _drifts(
    scaled: ScaledSeries,
    known: list[TrackedShift],
    reference: Sequence[SeriesValue],
    steps: list[Shift],
) -> list[TrackedShift]:
    live = [each for each in known if each.kind is AlertKind.DRIFT and not each.shift.ended]
    growing = live.pop() if live and live[-1].triage is AlertState.OPEN else None
    drift = Drift(scaled, reference, steps, [each.shift for each in live])
    if undone := [each for each in live if drift.is_undone(each.shift)]:
        drift = Drift(scaled, reference, steps, [each.shift for each in live if each not in undone])
    parts = [_ended(each, Ending.RECOVERED) for each in undone]
    if growing:
        parts.append(replace(growing, shift=drift.updated(growing.shift)))
    elif shift := drift.new():
        parts.append(TrackedShift(AlertKind.DRIFT, shift))
    return parts


def _shift(scaled: ScaledSeries, rise: Worsening) -> Shift:
    good, bad = scaled.points[rise.good].landmark, scaled.points[rise.bad].landmark
    shift = scaled.shift(rise.before, rise.after, good, bad)
    return replace(shift, ended=Ending.RECOVERED if rise.undone else None)


def _ended(part: TrackedShift, ending: Ending) -> TrackedShift:
    return replace(part, shift=replace(part.shift, ended=part.shift.ended or ending))
