"""Weigh a case's peak memory, once it has been checked and timed.

That takes processes of its own, with an allocator that keeps nothing and is therefore slow.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from speedgate.analysis.summary import summarise
from speedgate.measure.process import CaseError, Child
from speedgate.measure.turns import describe
from speedgate.model import BYTES, MEMORY_FLOOR, PEAK_MEMORY, Result, Status

THRIFTY = {
    "MALLOC_MMAP_THRESHOLD_": "65536",
    "MALLOC_TRIM_THRESHOLD_": "65536",
    "MALLOC_TOP_PAD_": "0",
}
"""Has glibc give freed blocks back at once, so that the resident set follows what is in use."""


def weigh(child: Child, case: Result, variants: Sequence[str]) -> dict[str, float]:
    """Each variant's peak memory in one process."""
    with child.releasing():
        child.call("the set-up", "set_up", label=case.label)
        peaks = {
            variant: child.call(f"weighing {describe(variant)}", "peak_memory", variant=variant)
            for variant in variants
        }
    return {variant: float(max(peak, MEMORY_FLOOR)) for variant, peak in peaks.items()}


def weighed(case: Result, peaks: Sequence[Mapping[str, float]]) -> Result:
    """The case's peak memory, from that of each process."""
    samples = {variant: tuple((each[variant],) for each in peaks) for variant in peaks[0]}
    return summarise(_memory_of(case), samples, {variant: {} for variant in samples})


def unweighed(case: Result, error: CaseError) -> Result:
    """Skipped and not failed, since the case has run and is right."""
    return replace(_memory_of(case), status=Status.SKIPPED, message=str(error))


def _memory_of(case: Result) -> Result:
    return Result(
        suite=case.suite,
        name=case.name,
        params=case.params,
        source=case.source,
        metric=PEAK_MEMORY,
        unit=BYTES,
        status=Status.OK,
    )
