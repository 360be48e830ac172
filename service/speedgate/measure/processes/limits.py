"""Limit a case's memory, so that it cannot bring down the worker or the machine."""

import contextlib
import re
import resource
from pathlib import Path

from speedgate.settings import load_settings

EXHAUSTED = re.compile(r"MemoryError|bad_alloc|allocat|out of memory|SIGKILL|SIGABRT", re.I)


def confine(pid: int) -> None:
    """Apply the limits, on Linux only. Call this before the process runs any user code."""
    with contextlib.suppress(OSError):
        # When memory runs out, the kernel kills this process first.
        Path(f"/proc/{pid}/oom_score_adj").write_text("1000")
    if (limit := load_settings().memory_limit) and hasattr(resource, "prlimit"):
        # Not RLIMIT_AS, which also counts libraries and address space that is only reserved.
        # The process already has a lower limit.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            resource.prlimit(pid, resource.RLIMIT_DATA, (limit, limit))


def explained(failure: str) -> str:
    """Add the memory limit to an error message, if that may be the cause."""
    limit = load_settings().memory_limit if EXHAUSTED.search(failure) else None
    if limit is None:
        return failure
    first, newline, rest = failure.partition("\n")
    size = limit.human_readable(separator=" ")
    return f"{first} (the memory limit is {size}: SPEEDGATE_MEMORY_LIMIT){newline}{rest}"
