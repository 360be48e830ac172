"""Let two processes take their turns on the same core, on Linux.

Cores can differ in speed for seconds: one may share its hardware with a busy core, or be an
efficiency core. If each process stayed on its own core, that difference would bias their ratio.
"""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path
from typing import Callable


def watch(turn: Callable[[], float]) -> tuple[float, int | None]:
    """The turn's result, and the core that it ended on; None if other threads worked too."""
    own, whole = time.thread_time(), time.process_time()
    result = turn()
    own, whole = time.thread_time() - own, time.process_time() - whole
    # Moving one thread of a pool could put it on the core of another.
    return result, _current() if whole < 1.1 * own else None


def _current() -> int | None:
    try:
        return int(Path("/proc/thread-self/stat").read_bytes().rpartition(b")")[2].split()[36])
    except OSError:
        return None


def move_to(core: int | None) -> None:
    """Move this thread without pinning it, so that it and the threads it starts stay free."""
    if core is not None and hasattr(os, "sched_setaffinity"):
        allowed = os.sched_getaffinity(0)
        if core in allowed:
            with contextlib.suppress(OSError):
                os.sched_setaffinity(0, {core})
                os.sched_setaffinity(0, allowed)
