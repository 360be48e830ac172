"""What this process measures calls by: the time, the CPU time or a count of instructions.

Every kind of suite reads `now()` before and after a call, so each works with every clock.
"""

from __future__ import annotations

import math
import subprocess
import time
from collections.abc import Mapping, Sequence
from typing import Callable


class Clock:
    """The wall clock, in seconds."""

    counts = False
    """It counts instructions, so the same call gives the same figure again."""
    follows_programs = True
    """`now` includes the programs that this process runs. If not, `of_program` must run them."""
    most_single_calls: float = math.inf
    """How many calls of a turn are worth reading one by one."""
    now: Callable[[], float] = time.perf_counter

    def start(self) -> None:
        """A turn is about to begin."""

    def stop(self) -> None:
        """The case has had its last turn."""

    def of_program(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> float:
        start = self.now()
        run_program(command, env)
        return self.now() - start


class CpuClock(Clock):
    """The CPU time of all our threads, and of the programs that we have waited for."""

    def now(self) -> float:
        import resource  # Windows lacks it, and commands that measure nothing load this module.

        programs = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + programs.ru_utime + programs.ru_stime


current = Clock()


def use(name: str, scratch: str) -> None:
    """Choose the clock, before the suite is imported. `measure/processes/meters.py` names them."""
    global current
    if name == "cpu-time":
        current = CpuClock()
    elif name == "counters":
        from speedgate.child.counters import CpuCounter

        current = CpuCounter()
    elif name == "valgrind":
        from speedgate.child.valgrind import ValgrindCounter

        current = ValgrindCounter(scratch)


def is_wall() -> bool:
    return type(current) is Clock


def now() -> float:
    return current.now()


def mean_of_calls(measure_once: Callable[[], float], loops: int) -> float:
    """For calls that must be measured one by one, because each has a set-up of its own."""
    calls = int(min(loops, current.most_single_calls))
    return sum(measure_once() for _ in range(calls)) / calls


def run_program(command: Sequence[str], env: Mapping[str, str] | None = None) -> bytes:
    """A program's standard output. If it fails, the error has the end of what it printed."""
    done = subprocess.run(command, env=env, capture_output=True)
    if done.returncode:
        errors = (done.stderr or done.stdout)[-2000:].decode(errors="replace")
        raise ChildProcessError(f"exited with code {done.returncode}\n{errors}".rstrip())
    return done.stdout
