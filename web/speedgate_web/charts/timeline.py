"""The horizontal axis that several histories share."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import Any

from speedgate.model import Gap, Point, SeriesHistory, abbreviated
from speedgate.model.commits import SHORTEST_ID
from speedgate_web.charts import literal

Entry = Point | Gap


class Axis(StrEnum):
    COMMIT = "commit"
    DATE = "date"


class Timeline:
    """Each run's position on the axis. In commit order, the runs of one commit share a position."""

    def __init__(self, histories: Sequence[SeriesHistory], axis: Axis) -> None:
        self.axis = axis
        slots: dict[tuple[datetime, str | int, int], list[Entry]] = {}
        for history in histories:
            seen: Counter[str | int] = Counter()
            for entry in history.entries:
                name = entry.commit or entry.run
                seen[name] += 1
                slots.setdefault((entry.date, name, seen[name]), []).append(entry)
        ordered = sorted(slots.values(), key=lambda slot: (slot[0].date, slot[0].run))
        self._entries = [entry for slot in ordered for entry in slot]
        self._places = {
            entry.run: at if axis is Axis.COMMIT else _moment(entry.date, "seconds")
            for at, slot in enumerate(ordered)
            for entry in slot
        }

    def __getitem__(self, run: int) -> int | str:
        return self._places[run]

    def runs(self) -> list[list[Any]]:
        """For the script, left to right: each run's id, place, tick label and commit."""
        return [
            [each.run, self[each.run], literal((each.commit or "")[:SHORTEST_ID]), each.commit]
            for each in self._entries
        ]


def origin(entry: Entry) -> str:
    """The last line of a tooltip."""
    commit = f" · {literal(abbreviated(entry.commit))}" if entry.commit else ""
    return f"run {entry.run}{commit}{' · dirty' * entry.dirty} · {_moment(entry.date, 'minutes')}"


def _moment(date: datetime, precision: str) -> str:
    return date.isoformat(" ", precision).removesuffix("+00:00")
