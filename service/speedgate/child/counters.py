"""Count instructions with the CPU's own counters, through Linux's perf_event_open."""

from __future__ import annotations

import ctypes
import os
import platform
import struct
import sys

from speedgate.child.clock import Clock

SYSTEM_CALLS = {"x86_64": 298, "aarch64": 241}
INSTRUCTIONS = (0, 1)
"""The event's type and number."""
INHERIT, EXCLUDE_KERNEL, EXCLUDE_HYPERVISOR = 1 << 1, 1 << 5, 1 << 6
WITH_TIMES = 3
"""A reading also says for how long the counter was enabled, and for how long it really ran."""
CLOSE_ON_EXEC = 8


class CpuCounter(Clock):
    """Counts outside the kernel: in this thread, and in the threads and programs that it starts."""

    counts = True

    def __init__(self, event: tuple[int, int] = INSTRUCTIONS) -> None:
        """Raise OSError if the machine has no such counter, or does not allow its use."""
        number = SYSTEM_CALLS.get(platform.machine())
        if sys.platform != "linux" or number is None:
            raise OSError("they are read only on Linux, for x86-64 and Arm")
        flags = INHERIT | EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR
        attributes = struct.pack("IIQ16xQQ16x", event[0], 64, event[1], WITH_TIMES, flags)
        this_process, any_cpu, no_group = 0, -1, -1
        where = map(ctypes.c_long, (this_process, any_cpu, no_group, CLOSE_ON_EXEC))
        libc = ctypes.CDLL(None, use_errno=True)
        self._file: int = libc.syscall(ctypes.c_long(number), attributes, *where)
        if self._file < 0:
            raise OSError(os.strerror(ctypes.get_errno()))

    def now(self) -> float:
        count, enabled, running = struct.unpack("3Q", os.read(self._file, 24))
        if running < 0.999 * enabled:
            raise OSError(
                "the CPU's counter missed a part of the work, because another program uses it or "
                "the cores are of two kinds: set SPEEDGATE_COUNTER=valgrind"
            )
        return float(count)

    def close(self) -> None:
        os.close(self._file)
