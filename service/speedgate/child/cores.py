"""Let two processes take their turns on the same core, on Linux.

Cores differ in speed for seconds on end: one shares its silicon with a busy neighbour, or is an
efficiency core. A process that keeps returning to its own would carry that into the pair's ratio.
"""

from __future__ import annotations

import contextlib
import os
from pathlib import Path


def current() -> int | None:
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
