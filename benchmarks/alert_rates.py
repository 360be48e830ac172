"""How often alerts are raised on real noise, without and with a planted change.

    python benchmarks/alert_rates.py HISTORIES.json

The file is a list of objects with `name` and `values`. Each history loses its own level changes to
a running median; its spikes and flapping stay. Its values are then reviewed one by one, as if each
were a new run.
"""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from speedgate.alerts.detection import WINDOW
from speedgate.analysis.alerts.review import SeriesState, TrackedShift, review
from speedgate.analysis.alerts.series import SeriesValue
from speedgate.analysis.changes.steps import Values
from speedgate.model import Direction, Series

SMOOTH, LEAD, FOLLOW = 31, 50, 20
SERIES = Series(id=1, testbed="box", suite="suite", name="case")
PLANTED = {
    "step of 10%": np.full(FOLLOW, np.log(1.1)),
    "step of 30%": np.full(FOLLOW, np.log(1.3)),
    "ten commits of 1.2%": np.minimum(np.arange(1, FOLLOW + 1), 10) * np.log(1.012),
}


def raised(logs: Values, first: int = 1) -> Iterator[tuple[int, str]]:
    """Each new alert's kind, and how many runs there were at the time."""
    start = datetime(2030, 1, 1, tzinfo=UTC)
    points = [
        SeriesValue(run, None, start + timedelta(hours=run), value, Direction.LOWER, None, {})
        for run, value in enumerate(np.exp(logs).tolist())
    ]
    parts: dict[int, TrackedShift] = {}
    origin: Sequence[SeriesValue] = ()
    for count in range(first, len(points) + 1):
        state = SeriesState(
            series=SERIES,
            points=points[:count][-WINDOW:],
            whole=count < WINDOW,
            origin=origin,
            parts=list(parts.values()),
        )
        found = review(state, 0.05)
        origin = found.origin
        for part in found.parts:
            if part.alert is None:
                yield count, part.kind
            number = part.alert or len(parts) + 1
            parts[number] = replace(part, alert=number)


def noise_of(values: Sequence[float]) -> Values:
    logs = np.log(values)
    windows = sliding_window_view(np.pad(logs, SMOOTH // 2, mode="reflect"), SMOOTH)
    return logs - np.median(windows, axis=1)


def main(path: str) -> None:
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for history in json.loads(Path(path).read_text()):
        noise, tally = noise_of(history["values"]), tallies[history["name"].split("/")[0]]
        tally["runs"] += len(noise)
        tally.update(f"false {kind}" for _, kind in raised(noise))
        for start in range(0, len(noise) - LEAD - FOLLOW, 2 * LEAD):
            tally["trials"] += 1
            for name, change in PLANTED.items():
                logs = noise[start : start + LEAD + FOLLOW] + np.pad(change, (LEAD, 0))
                count, kind = next(raised(logs, LEAD + 1), (0, "nothing"))
                tally[f"{name}: {kind}"] += 1
                tally[f"{name}: within three runs"] += 0 < count - LEAD <= 3
    for source, tally in {**tallies, "all": sum(tallies.values(), Counter())}.items():
        print(source, *(f"  {name}: {number}" for name, number in sorted(tally.items())), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1])
