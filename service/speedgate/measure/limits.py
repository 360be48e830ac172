"""Keep a case that eats memory from taking the machine, or the worker, with it."""

import contextlib
import re
import resource
from pathlib import Path

from speedgate.settings import load_settings

EXHAUSTED = re.compile(r"MemoryError|bad_alloc|allocat|out of memory|SIGKILL|SIGABRT", re.I)


def confine(pid: int) -> None:
    """Call it before the process runs any of the user's code. Both measures are Linux's."""
    with contextlib.suppress(OSError):
        Path(f"/proc/{pid}/oom_score_adj").write_text("1000")  # The kernel kills it first.
    if (limit := load_settings().memory_limit) and hasattr(resource, "prlimit"):
        # Not RLIMIT_AS, which also counts libraries and address space that is only reserved.
        with contextlib.suppress(ProcessLookupError, PermissionError):  # It has a lower one.
            resource.prlimit(pid, resource.RLIMIT_DATA, (limit, limit))


def explained(failure: str) -> str:
    """Name the limit where it may be why a process failed."""
    limit = load_settings().memory_limit if EXHAUSTED.search(failure) else None
    if limit is None:
        return failure
    first, newline, rest = failure.partition("\n")
    size = limit.human_readable(separator=" ")
    return f"{first} (the memory limit is {size}: SPEEDGATE_MEMORY_LIMIT){newline}{rest}"
