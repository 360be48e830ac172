"""A series' history in words."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum

from speedgate.model import Baseline, Gap, Point, SeriesHistory, Step
from speedgate.report.figures import change, scale_of
from speedgate.report.tables import Tone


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
    versions = version_changes(history)
    found += [
        Change(Kind.VERSIONS, previous, entry, versions[entry.run])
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
    """By run."""
    found = defaultdict(list)
    for each in history.versions:
        found[each.run].append(f"{each.name} {each.before} → {each.after}")
    return {run: ", ".join(texts) for run, texts in found.items()}
