"""How long threads have waited for a CPU, as Linux reports it. Elsewhere nothing is known."""

from __future__ import annotations

import contextlib
import os
from time import perf_counter
from typing import NamedTuple


class MachineTimes(NamedTuple):
    """Seconds since the machine started."""

    busy: float
    """Summed over its CPUs. It includes the stolen time."""
    stolen: float
    """For the average CPU: the time for which a hypervisor ran something else on it."""


class Wait:
    """Begins to watch this process's threads when it is made."""

    def __init__(self) -> None:
        self._stolen = machine_times().stolen
        self._start, self._threads = perf_counter(), thread_times("self")

    def end(self) -> tuple[float, bool]:
        """The share of the time that was lost to waiting, and whether several threads ran.

        The threads' waits are added up, since any one of them can hold up all the others.
        """
        threads, seconds = thread_times("self"), perf_counter() - self._start
        waits = [
            now[1] - self._threads.get(thread, (0, 0))[1]
            for thread, now in threads.items()
            if now != self._threads.get(thread) or thread == str(os.getpid())
        ]
        lost = sum(waits) + machine_times().stolen - self._stolen
        return min(lost / seconds, 1.0), len(waits) > 1


def thread_times(process: str) -> dict[str, tuple[float, float]]:
    """For each thread, the seconds that it has run, and that it was ready but had no CPU."""
    found = {}
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{process}/task"):  # noqa: PTH208 - as below
            with contextlib.suppress(OSError, ValueError):  # It has just ended.
                ran, waited, _ = _first_line(f"/proc/{process}/task/{thread}/schedstat")
                found[thread] = int(ran) / 1e9, int(waited) / 1e9
    return found


def machine_times() -> MachineTimes:
    try:
        user, nice, system, _, _, irq, softirq, steal = map(int, _first_line("/proc/stat")[1:9])
    except (OSError, ValueError):
        return MachineTimes(0.0, 0.0)
    tick = 1 / os.sysconf("SC_CLK_TCK")
    busy = user + nice + system + irq + softirq + steal
    return MachineTimes(busy * tick, steal * tick / (os.cpu_count() or 1))


def _first_line(path: str) -> list[bytes]:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 - this runs twice in every turn
        return file.read(256).partition(b"\n")[0].split()
