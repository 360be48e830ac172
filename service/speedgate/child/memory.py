"""Measure the most memory that a call holds at once, beyond what was held before it.

No single method sees everything. The resident set counts what any library touches, but not what an
allocator serves from its cache. tracemalloc and torch see cached allocations, but only their own.
None of them overcounts, so the largest reading is used.
"""

from __future__ import annotations

import contextlib
import ctypes
import gc
import re
import statistics
import sys
import tracemalloc
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from time import perf_counter
from typing import Callable

from speedgate.child.trial import Call

READINGS = 5
BUDGET = 0.2
"""The seconds after which the resident set is not read again."""
MAX_FILLINGS = 2_000
PR_SET_THP_DISABLE = 41


def peak(prepare: Callable[[], Call]) -> int:
    _use_small_pages()
    # Call once first, so that imports, thread pools and compilation are not counted.
    prepare().run()
    readings: list[int] = []
    start = perf_counter()
    while len(readings) < READINGS and (not readings or perf_counter() - start < BUDGET):
        readings.append(_resident(prepare()))
    return max(statistics.median_low(readings), _allocated(prepare()))


def _use_small_pages() -> None:
    """Turn off huge pages, with which the resident set grows in unpredictable steps of 2 MiB."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def _resident(call: Call) -> int:
    """How far the call raises the resident set; 0 where the system does not tell."""
    gc.collect()
    try:
        filling = _fill_pools()
        getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)(0)
        Path("/proc/self/clear_refs").write_text("5")  # Resets the high-water mark.
        before = process_status("VmRSS")
    except OSError:
        return 0
    output = call.run()
    risen = process_status("VmHWM") - before
    del output, filling
    return risen


def _fill_pools() -> object:
    """Use up the free space in Python's allocator, so that new objects show in the resident set."""
    filling: list[list[bytes]] = []
    start = process_status("VmRSS")
    while process_status("VmRSS") - start < 2**20 and len(filling) < MAX_FILLINGS:
        filling.append([bytes(400) for _ in range(1000)])
    return filling


def process_status(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text("latin-1"))
    if found is None:
        raise OSError(f"the kernel does not report {field}")
    return int(found[1]) * 1024


def _allocated(call: Call) -> int:
    """The peak according to tracemalloc, which sees NumPy's arrays too, or to torch."""
    gc.collect()
    with _tensor_changes() as changes:
        tracemalloc.stop()
        tracemalloc.start()
        try:
            call.run()
            _, traced = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    return max([traced, *accumulate(changes)])


@contextlib.contextmanager
def _tensor_changes() -> Iterator[list[int]]:
    """Afterwards, the list holds the bytes that torch took and gave back on the CPU, in order."""
    changes: list[int] = []
    torch = sys.modules.get("torch")
    if torch is None:
        yield changes
        return
    with torch.autograd.profiler.profile(profile_memory=True) as recording:
        yield changes
    changes += [
        event.nbytes()
        for event in sorted(recording.kineto_results.events(), key=lambda each: each.start_ns())
        if event.name() == "[memory]" and event.device_type() == torch.autograd.DeviceType.CPU
    ]
