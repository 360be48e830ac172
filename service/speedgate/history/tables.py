"""A series' history as a list of events, and as a flat table."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum

from speedgate.model import Baseline, Gap, Point, SeriesHistory, Status, Step
from speedgate.render.figures import change, scale_of
from speedgate.render.tables import Table, Tone, fields_of, flat_table
from speedgate.runs.flat import SPEEDUP_COLUMNS


class EventKind(StrEnum):
    STEP = "step"
    SOURCE = "source"
    VERSIONS = "versions"


@dataclass(frozen=True)
class SeriesEvent:
    """Something that changed between `previous` and `entry`."""

    kind: EventKind
    previous: Point | Gap
    entry: Point | Gap
    text: str
    tone: Tone = Tone.PLAIN


def changes(history: SeriesHistory) -> list[SeriesEvent]:
    """The steps, changes of source and changes of version, in commit order."""
    points = {point.run: point for point in history.points}
    found = [
        SeriesEvent(
            EventKind.STEP,
            points[step.previous],
            points[step.run],
            _step_text(step, history.unit, exact=points[step.run].exact),
            Tone.GOOD if step.better else Tone.BAD,
        )
        for step in history.steps
    ]
    found += [
        SeriesEvent(
            EventKind.SOURCE, *pair, "the benchmark changed: earlier values are not comparable"
        )
        for pair in itertools.pairwise(history.points)
        if pair[0].source != pair[1].source
    ]
    versions = version_changes(history)
    found += [
        SeriesEvent(EventKind.VERSIONS, previous, entry, versions[entry.run])
        for previous, entry in itertools.pairwise(history.entries)
        if entry.run in versions
    ]
    return sorted(found, key=lambda each: (each.entry.date, each.entry.run))


def baseline_names(history: SeriesHistory) -> list[str]:
    """The latest run's fastest baseline comes first."""
    return list({each.name: None for point in history.points[::-1] for each in point.baselines})


def baseline_of(entry: Point | Gap, name: str | None) -> Baseline | None:
    theirs = entry.baselines if isinstance(entry, Point) else ()
    return next((each for each in theirs if each.name == name), None)


def _step_text(step: Step, unit: str, *, exact: bool) -> str:
    scale = scale_of((step.before, step.after), unit)
    levels = " → ".join(scale.show(level, exact=exact) for level in (step.before, step.after))
    verdict = "better" if step.better else "worse"
    return f"{change(step.change)}, {verdict}: {levels} {scale.name}".rstrip()


def version_changes(history: SeriesHistory) -> dict[int, str]:
    """A description of the changed versions, by run id."""
    found = defaultdict(list)
    for each in history.versions:
        found[each.run].append(f"{each.name} {each.before} → {each.after}")
    return {run: ", ".join(texts) for run, texts in found.items()}


def flat_history(history: SeriesHistory) -> Table:
    """One row for each run and baseline."""
    own = ("value", "low", "high", "source")
    theirs = {"name": "baseline", "value": "baseline_value"} | SPEEDUP_COLUMNS
    place = ("run", "commit", "dirty", "date", "status", "unit")
    steps = {step.run: step.after - step.before for step in history.steps}
    versions = version_changes(history)
    rows = (
        (
            entry.run,
            entry.commit,
            str(entry.dirty).lower(),
            entry.date.isoformat(),
            getattr(entry, "status", Status.OK),
            history.unit,
            *fields_of(entry, own),
            *fields_of(baseline, theirs),
            steps.get(entry.run),
            versions.get(entry.run),
            getattr(entry, "message", None),
        )
        for entry in history.entries
        for baseline in (isinstance(entry, Point) and entry.baselines) or [None]
    )
    return flat_table((*place, *own, *theirs.values(), "step", "versions", "message"), rows)
