"""Count instructions in a process that runs under valgrind's tool callgrind, on x86-64."""

from __future__ import annotations

import ctypes
import mmap
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Callable

from speedgate.child.clock import Clock, run_program

CALLGRIND = ("valgrind", "--quiet", "--tool=callgrind", "--vgdb=no", "--read-inline-info=no")
# A program talks to valgrind through instructions that do nothing on a real CPU. These are the ones
# that valgrind.h documents, so that no compiler is needed.
SEND_REQUEST = bytes.fromhex(
    "48 89 f8"  # mov rax, rdi: the address of the request
    "48 c1 c7 03  48 c1 c7 0d  48 c1 c7 3d  48 c1 c7 33"  # rol rdi, by 3, 13, 61 and 51
    "48 87 db"  # xchg rbx, rbx
    "c3"  # ret
)
FIRST_REQUEST = 0x43540000
DUMP, ZERO, START, STOP = 0, 1, 4, 5
OUTPUT = "counted"
SUMMARY = re.compile(rb"\nsummary: (\d+)")
HEADER_BYTES = 1 << 14
"""The summary follows the command line, and that of a measuring process is short."""


def wrapper(scratch: str) -> list[str]:
    """The command that runs a measuring process. Until START, it is only 5 times as slow."""
    return [*CALLGRIND, "--instr-atstart=no", _output_option(scratch, OUTPUT)]


class ValgrindCounter(Clock):
    counts = True
    follows_programs = False
    most_single_calls = 4  # A reading takes some 10 ms.

    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._started = False
        self._total = self._overhead = 0.0
        self._dump, self._zero, self._start, self._stop = map(_request, (DUMP, ZERO, START, STOP))

    def start(self) -> None:
        if not self._started:
            self._started = True
            self._start()
            self._zero()  # Or callgrind subtracts the last case's count, and wraps around.
        if not self._overhead:
            self._overhead = min(-self.now() + self.now() for _ in range(2))

    def stop(self) -> None:
        if self._started:
            self._started = False
            self._stop()

    def now(self) -> float:
        if self._started:
            self._dump()
            self._total += _take_counts(self._scratch, HEADER_BYTES) - self._overhead
            self._zero()
        return self._total

    def of_program(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> float:
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder:
            options = ["--trace-children=yes", _output_option(folder, f"{OUTPUT}.%p")]
            run_program([*CALLGRIND, *options, *command], env)
            return _take_counts(folder)


def _output_option(folder: str, name: str) -> str:
    return f"--callgrind-out-file={folder.replace('%', '%%')}/{name}"


def _take_counts(folder: str, most_bytes: int = -1) -> int:
    """Add up and delete the files that callgrind has written.

    This runs at valgrind's speed, so it does without pathlib.
    """
    total = 0
    for entry in os.scandir(folder):
        if entry.name.startswith(f"{OUTPUT}."):
            with open(entry, "rb", buffering=0) as file:  # noqa: PTH123
                summary = SUMMARY.search(file.read(most_bytes))
            total += int(summary[1]) if summary else 0
            os.unlink(entry)  # noqa: PTH108
    return total


def _request(number: int) -> Callable[[], None]:
    code = mmap.mmap(-1, mmap.PAGESIZE, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    code.write(SEND_REQUEST)
    # Unlike CFUNCTYPE, this keeps the GIL, so no other Python thread runs in a reading.
    send = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(
        ctypes.addressof(ctypes.c_char.from_buffer(code))
    )
    call = partial(send, (ctypes.c_ulong * 6)(FIRST_REQUEST + number))
    vars(call)["code"] = code  # It must stay mapped.
    return call
