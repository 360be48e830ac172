"""A series' history as words and tables."""

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from speedgate.model import Baseline, Gap, Point, SeriesHistory, Status, Step
from speedgate.report.figures import Scale, percent
from speedgate.report.tables import Cell, Column, Table, Tone


class Kind(StrEnum):
    STEP = "step"
    SOURCE = "source"
    VERSIONS = "versions"


@dataclass(frozen=True)
class Change:
    """Something that happened after `previous`, and shows first in `entry`."""

    kind: Kind
    previous: Point | Gap
    entry: Point | Gap
    text: str
    tone: Tone = Tone.PLAIN


def changes(history: SeriesHistory) -> list[Change]:
    """In commit order."""
    points = {point.run: point for point in history.points}
    found = [
        Change(
            Kind.STEP,
            points[step.previous],
            points[step.run],
            _step_text(step, history.unit, exact=points[step.run].exact),
            Tone.GOOD if step.better else Tone.BAD,
        )
        for step in history.steps
    ]
    found += [
        Change(Kind.SOURCE, *pair, "the benchmark changed: earlier values are not comparable")
        for pair in itertools.pairwise(history.points)
        if pair[0].source != pair[1].source
    ]
    versions = _version_changes(history)
    found += [
        Change(Kind.VERSIONS, previous, entry, versions[entry.run])
        for previous, entry in itertools.pairwise(history.entries)
        if entry.run in versions
    ]
    return sorted(found, key=lambda change: (change.entry.date, change.entry.run))


def scale_of(values: Iterable[float | None], unit: str) -> Scale:
    """The largest multiple in which the smallest value is at least 1."""
    return Scale.fitting((value and value / 10 for value in values), unit)


def step_size(step: Step) -> str:
    return "from 0" if step.change is None else percent(step.change, "+")


def baseline_names(history: SeriesHistory) -> list[str]:
    """The latest run's fastest baseline comes first."""
    return list({each.name: None for point in history.points[::-1] for each in point.baselines})


def baseline_of(entry: Point | Gap, name: str | None) -> Baseline | None:
    theirs = entry.baselines if isinstance(entry, Point) else ()
    return next((each for each in theirs if each.name == name), None)


def flat_history(history: SeriesHistory) -> Table:
    """Every figure unrounded, one row for each run and baseline: for spreadsheets."""
    own = ("value", "low", "high", "source")
    theirs = {"name": "baseline", "value": "baseline_value"}
    theirs |= {"speedup": "speedup", "low": "speedup_low", "high": "speedup_high"}
    place = ("run", "commit", "dirty", "date", "status", "unit")
    titles = (*place, *own, *theirs.values(), "step", "versions", "message")
    steps = {step.run: step.after - step.before for step in history.steps}
    versions = _version_changes(history)
    rows = [
        (
            entry.run,
            entry.commit,
            str(entry.dirty).lower(),
            entry.date.isoformat(),
            getattr(entry, "status", Status.OK),
            history.unit,
            *(getattr(entry, name, None) for name in own),
            *(getattr(baseline, name, None) for name in theirs),
            steps.get(entry.run),
            versions.get(entry.run),
            getattr(entry, "message", None),
        )
        for entry in history.entries
        for baseline in (isinstance(entry, Point) and entry.baselines) or [None]
    ]
    cells = tuple(tuple(Cell("" if value is None else str(value)) for value in row) for row in rows)
    return Table(history.title, tuple(map(Column, titles)), cells)


def _step_text(step: Step, unit: str, *, exact: bool) -> str:
    scale = scale_of((step.before, step.after), unit)
    levels = " → ".join(scale.show(level, exact=exact) for level in (step.before, step.after))
    verdict = "better" if step.better else "worse"
    return f"{step_size(step)}, {verdict}: {levels} {scale.name}".rstrip()


def _version_changes(history: SeriesHistory) -> dict[int, str]:
    """By run."""
    found = defaultdict(list)
    for each in history.versions:
        found[each.run].append(f"{each.name} {each.before} → {each.after}")
    return {run: ", ".join(texts) for run, texts in found.items()}
