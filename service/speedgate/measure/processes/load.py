"""Tell when other work on the machine has kept a measuring process from a CPU."""

import contextlib
import os
import time
from pathlib import Path

from speedgate.child.waiting import machine_times, thread_times

DISTURBED = 0.1
"""A turn that waited for this share of its time is taken again."""
OTHER_WORK = 0.2
"""Below this many cores' worth of other work, a process waits only for its own threads."""


def load_average() -> float:
    return round(os.getloadavg()[0], 2)


class OtherWork:
    """Begins to watch the machine when it is made."""

    def __init__(self) -> None:
        self._start, self._own = time.monotonic(), time.process_time()
        self._busy = machine_times().busy

    def is_there(self, measured: float) -> bool:
        """`measured` is the CPU time that the measuring processes have used since."""
        ours = measured + time.process_time() - self._own
        others = machine_times().busy - self._busy - ours
        return others > OTHER_WORK * (time.monotonic() - self._start)


class Delay:
    """Begins to watch a process and its descendants when it is made, to explain a timeout."""

    def __init__(self, process: int) -> None:
        self._process, self._start, self._waits = process, time.monotonic(), _waits(process)

    def explanation(self) -> str:
        waits = _waits(self._process).items()
        longest = max((wait - self._waits.get(thread, 0) for thread, wait in waits), default=0)
        share = min(longest / (time.monotonic() - self._start), 1)
        if share < 0.25:
            return ""
        return (
            f". It waited for a CPU for {share:.0%} of that time, "
            f"and the machine's load is {load_average():.1f}"
        )


def _waits(process: int | str) -> dict[str, float]:
    waits = {thread: waited for thread, (_, waited) in thread_times(str(process)).items()}
    for thread in list(waits):
        with contextlib.suppress(OSError):
            for child in Path(f"/proc/{process}/task/{thread}/children").read_text().split():
                waits |= _waits(child)
    return waits
