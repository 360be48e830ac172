"""How a measuring process is started, for each cost of a call: time, CPU time or instructions."""

import contextlib
import functools
import platform
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from speedgate.child import valgrind
from speedgate.child.counters import CpuCounter
from speedgate.model import Refused
from speedgate.model.metrics import CPU_TIME, INSTRUCTIONS, SECONDS, TIME
from speedgate.settings import load_settings

NO_SPINNING = {
    "OMP_WAIT_POLICY": "passive",
    "GOMP_SPINCOUNT": "0",
    "KMP_BLOCKTIME": "0",
    "OPENBLAS_THREAD_TIMEOUT": "4",
}
"""An idle thread that spins uses CPU time and instructions for as long as it happens to wait."""
THREAD_COUNTS = (
    *("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"),
    *("NUMEXPR_NUM_THREADS", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS", "GOMAXPROCS"),
    "SPEEDGATE_THREADS",
)


@functools.cache
def _fixed_addresses() -> list[str]:
    """Docker forbids it. The layout then differs between processes, which shows as noise."""
    command = ["setarch", platform.machine(), "--addr-no-randomize"]
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        subprocess.run([*command, "true"], capture_output=True, check=True)
        return command
    return []


@dataclass(frozen=True, kw_only=True)
class Meter:
    metric: str
    unit: str
    clock: str
    """Its name for `speedgate.child.clock.use`."""
    environment: Mapping[str, str] = field(default_factory=dict)
    wrapper: Callable[[str], Sequence[str]] = lambda scratch: ()
    """The words to put before the interpreter, given the process's own folder."""
    slowdown: float = 1
    """Timeouts are this many times as long."""

    @property
    def counts(self) -> bool:
        return self.metric == INSTRUCTIONS


WALL_CLOCK = Meter(metric=TIME, unit=SECONDS, clock=TIME)
CPU_CLOCK = Meter(metric=CPU_TIME, unit=SECONDS, clock=CPU_TIME, environment=NO_SPINNING)
# The two counters see different instructions, so their units keep their series apart.
CPU_COUNTER = Meter(
    metric=INSTRUCTIONS,
    unit="instructions",
    clock="counters",
    environment=NO_SPINNING,
    wrapper=lambda scratch: _fixed_addresses(),
)
VALGRIND = Meter(
    metric=INSTRUCTIONS,
    unit="valgrind instructions",
    clock="valgrind",
    environment=NO_SPINNING,
    wrapper=valgrind.wrapper,
    slowdown=50,
)


def meter_for(metric: str) -> Meter:
    if metric != INSTRUCTIONS:
        return WALL_CLOCK if metric == TIME else CPU_CLOCK
    chosen, lacks = load_settings().counter, []
    if chosen != "valgrind":
        if (why := _why_no_counters()) is None:
            return CPU_COUNTER
        lacks.append(
            f"the CPU's counters cannot be read ({why}). Most virtual machines have none, and "
            "elsewhere the sysctl kernel.perf_event_paranoid must be 2 or lower"
            + ". Without SPEEDGATE_COUNTER=cpu, valgrind is used"
            * (chosen == "cpu")
        )
    if chosen != "cpu":
        if platform.machine() != "x86_64":
            lacks.append("speedgate uses valgrind only on x86-64")
        elif shutil.which("valgrind") is None:
            lacks.append("valgrind is not installed: `apt-get install valgrind` adds it")
        else:
            return VALGRIND
    raise Refused(f"cannot count instructions: {'. Also, '.join(lacks)}", "metrics")


def thread_environment(threads: int | None) -> dict[str, str]:
    return dict.fromkeys(THREAD_COUNTS, str(threads)) if threads else {}


def _why_no_counters() -> str | None:
    try:
        with contextlib.closing(CpuCounter()) as counter:
            return None if counter.now() else "they stay at 0"
    except OSError as error:
        return str(error)
